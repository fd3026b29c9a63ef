#include "exec/instructions/placement.h"

#include <bit>

namespace kerneq::exec {
namespace {

using term::Op;

/// No GPU has more shared memory than these bits can address.
constexpr unsigned kSharedAddressBits = 18;
constexpr unsigned kWholeAddress = 1U << kSharedAddressBits;

bool is_shared_array(const Layout& layout, AllocationId id) {
  return id != kAnyAllocation && layout[id].space == Space::shared;
}

void rely_on_array_of(Cta& cta, const Value& address, unsigned period) {
  const Layout& layout = cta.plan.layout;
  if (address.tag.allocation != kAnyAllocation) {
    if (is_shared_array(layout, address.tag.allocation))
      cta.addressing.rely_on_alignment(address.tag.allocation, period);
    return;
  }
  // It was chosen among several arrays, or made of several. Or it is no longer an address, and whatever made it so has
  // been noted.
  const std::uint64_t bits = address.bits & low_mask(32);
  for (const AllocationId id : layout.shared_arrays()) {
    if (!address.is_concrete() || bits - layout[id].base <= layout[id].bytes)
      cta.addressing.rely_on_alignment(id, std::min(period, kSharedPeriod));
  }
}

/// The size of the blocks within which the place of an address shows in `address op other`.
unsigned period_of(Op op, Strands strands, View other, unsigned width) {
  const bool is_mask = op == Op::word_and || op == Op::word_or || op == Op::word_xor;
  if (!is_mask || other.tag(strands.front()) != Tag{}) return kSharedPeriod;
  std::uint64_t touched = 0;
  for (const Strand strand : strands) {
    const std::uint64_t mask = other.bits(strand);
    touched |= (mask >> (width - 1) != 0 ? ~mask : mask) & low_mask(std::min(width, kSharedAddressBits));
  }
  // A matrix descriptor keeps all the bits of an address, to use them as one.
  if (op == Op::word_and && touched >= kWholeAddress / 2) return kSharedPeriod;
  return 1U << std::bit_width(touched);
}

}  // namespace

void note_use_of_addresses(Cta& cta, Strands strands, Op op, View x, View y, unsigned width) {
  const Value a = x[strands.front()];
  const Value b = y[strands.front()];
  if (op == Op::word_equal) return;
  if (op == Op::less_signed || op == Op::less_unsigned) {
    const AllocationId left = a.tag.allocation;
    const AllocationId right = b.tag.allocation;
    if (left == right || left == kAnyAllocation || right == kAnyAllocation) return;
    for (const Value& address : {a, b}) rely_on_array_of(cta, address, kWholeAddress);
    return;
  }
  const auto lies_elsewhere = [&](const Value& value) {
    return value.tag.allocation != kAnyAllocation && !is_shared_array(cta.plan.layout, value.tag.allocation);
  };
  if (!lies_elsewhere(a)) rely_on_array_of(cta, a, period_of(op, strands, y, width));
  if (!lies_elsewhere(b)) rely_on_array_of(cta, b, period_of(op, strands, x, width));
}

void note_use_of_low_bits(Cta& cta, const Value& x) { rely_on_array_of(cta, x, kSharedPeriod); }

}  // namespace kerneq::exec
