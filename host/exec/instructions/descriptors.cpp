#include "exec/instructions/descriptors.h"

#include <utility>

namespace kerneq::exec {
namespace {

/// A descriptor has only the low bits of an address.
constexpr std::uint64_t kDescribedBytes = 1U << 18U;

struct Descriptor {
  explicit Descriptor(std::uint64_t bits)
      : start(field(bits, 0)),
        leading(field(bits, 16)),
        stride(field(bits, 32)),
        base_offset(bits >> 49U & 7U),
        span(bits >> 62U == 0 ? 16 : 256U >> (bits >> 62U)) {}

  static std::uint64_t field(std::uint64_t bits, unsigned first) { return (bits >> first << 4U) % kDescribedBytes; }

  /// Memory is made of blocks of 8 rows, each of `span` bytes. `across` is in bytes along a row.
  [[nodiscard]] std::uint64_t address(unsigned row, unsigned across, bool is_transposed) const {
    const bool swaps = is_transposed && span == 16;
    const std::uint64_t block = row / 8 * (swaps ? leading : stride) + across / span * (swaps ? stride : leading);
    return swizzled(start + block + std::uint64_t{row % 8} * span + across % span, span);
  }

  std::uint64_t start;
  std::uint64_t leading;
  std::uint64_t stride;
  unsigned base_offset;
  unsigned span;  ///< of the swizzle; 16 for none
};

/// The array that the start is in, with the offset of the address 0.
Pointee array_of(const AsyncAccess& access, std::uint64_t start) {
  const Layout& layout = access.cta.plan.layout;
  Pointee found;
  for (std::size_t i = layout.first_own(); i < layout.size(); ++i) {
    const Allocation& array = layout[AllocationId(i)];
    const std::uint64_t within = (start - array.base) % kDescribedBytes;
    if (array.space != Space::shared || array.rank != access.cta.rank_of(access.strand) || within >= array.bytes)
      continue;
    if (found.allocation != AllocationId{})
      access.cta.give_up(access.strand, "a matrix descriptor that may mean either of two shared arrays");
    found = {AllocationId(i), static_cast<std::int64_t>(within - start)};
  }
  if (found.allocation == AllocationId{}) {
    Fault fault = access.cta.fault(FaultCategory::out_of_bounds, access.strand, access.access_kind);
    fault.place = {{}, static_cast<std::int64_t>(start), 16};
    access.cta.fail(Path::always, std::move(fault));
  }
  return found;
}

}  // namespace

std::vector<Value> SharedMatrix::load(const AsyncAccess& access, std::uint64_t descriptor, unsigned first_line) const {
  const Descriptor fields(descriptor);
  if (fields.base_offset != 0) access.cta.give_up(access.strand, "a matrix descriptor with a base offset");
  const Pointee array = array_of(access, fields.start);
  if (fields.span > 16) access.cta.addressing.rely_on_alignment(array.allocation, 8 * fields.span);
  std::vector<std::int64_t> addresses;
  addresses.reserve(std::size_t{lines} * depth);
  for (unsigned line = first_line; line < first_line + lines; ++line) {
    for (unsigned k = 0; k < depth; ++k) {
      const auto [row, place] = is_transposed ? std::pair(k, line) : std::pair(line, k);
      addresses.push_back(static_cast<std::int64_t>(fields.address(row, place * element_bytes, is_transposed)));
    }
  }
  return access.load(array, addresses, element_bytes);
}

}  // namespace kerneq::exec
