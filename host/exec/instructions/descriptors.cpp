#include "exec/instructions/descriptors.h"

#include <utility>

namespace kerneq::exec {
namespace {

/// A descriptor has only the low bits of an address.
constexpr std::uint64_t kDescribedBytes = 1U << 18U;

/// What both formats have in the same bits.
MatrixDescriptor common_fields(Cta& cta, Strand strand, std::uint64_t bits) {
  if ((bits >> 49U & 7U) != 0) cta.give_up(strand, "a matrix descriptor with a base offset");
  const auto field = [&](unsigned first) { return (bits >> first << 4U) % kDescribedBytes; };
  return {field(0), field(16), field(32)};
}

/// The array that the start is in, with the offset of the address 0.
Pointee array_of(const AsyncAccess& access, unsigned rank, std::uint64_t start) {
  const Layout& layout = access.cta.plan.layout;
  Pointee found;
  for (std::size_t i = layout.first_own(); i < layout.size(); ++i) {
    const Allocation& array = layout[AllocationId(i)];
    const std::uint64_t within = (start - array.base) % kDescribedBytes;
    if (array.space != Space::shared || array.rank != rank || within >= array.bytes) continue;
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

MatrixDescriptor MatrixDescriptor::of_wgmma(Cta& cta, Strand strand, std::uint64_t bits) {
  MatrixDescriptor descriptor = common_fields(cta, strand, bits);
  if (bits >> 62U != 0) descriptor.span = 256U >> (bits >> 62U);
  return descriptor;
}

MatrixDescriptor MatrixDescriptor::of_tcgen05(Cta& cta, Strand strand, Slot slot) {
  const std::uint64_t bits = cta.number_in(strand, slot, "a matrix descriptor");
  const std::uint64_t swizzle = bits >> 61U;
  if ((bits >> 46U & 7U) != 1 || (swizzle % 2 != 0 && swizzle != 1))
    cta.give_up(strand, "a matrix descriptor whose version or swizzle tcgen05 does not have");
  if ((bits >> 52U & 1U) != 0) cta.give_up(strand, "a matrix descriptor with an absolute leading address");
  MatrixDescriptor descriptor = of_wgmma(cta, strand, bits);
  descriptor.has_wide_chunks = swizzle == 1;
  if (descriptor.has_wide_chunks) descriptor.span = 128;
  return descriptor;
}

std::uint64_t MatrixDescriptor::address(unsigned row, unsigned across, bool is_transposed) const {
  const unsigned rows = has_wide_chunks ? 4 : 8;
  const bool swaps = is_transposed && span == 16;
  const std::uint64_t block = row / rows * (swaps ? leading : stride) + across / span * (swaps ? stride : leading);
  const std::uint64_t plain = start + block + std::uint64_t{row % rows} * span + across % span;
  return has_wide_chunks ? plain ^ (plain >> 2U & 0x60U) : swizzled(plain, span);
}

std::vector<Value> SharedMatrix::load(const AsyncAccess& access, unsigned rank, const MatrixDescriptor& descriptor,
                                      unsigned first_line) const {
  const Pointee array = array_of(access, rank, descriptor.start);
  if (descriptor.span > 16) access.cta.addressing.rely_on_alignment(array.allocation, 8 * descriptor.span);
  std::vector<std::int64_t> addresses;
  addresses.reserve(std::size_t{lines} * depth);
  for (unsigned line = first_line; line < first_line + lines; ++line) {
    for (unsigned k = 0; k < depth; ++k) {
      const auto [row, place] = is_transposed ? std::pair(k, line) : std::pair(line, k);
      addresses.push_back(static_cast<std::int64_t>(descriptor.address(row, place * element_bytes, is_transposed)));
    }
  }
  return access.load(array, addresses, element_bytes);
}

}  // namespace kerneq::exec
