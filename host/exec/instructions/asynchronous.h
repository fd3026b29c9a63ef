// What the asynchronous instructions share.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "exec/cta/cta.h"
#include "exec/instructions/decoder.h"

namespace kerneq::exec {

/// Where a concrete address points. `drift` is in bytes.
struct Pointee {
  AllocationId allocation{};
  std::int64_t offset = 0;
  Drift drift = Drift::none;
};
/// Checks the bounds and the alignment of `address.bytes` there.
[[nodiscard]] Pointee pointee_of(Cta& cta, Strand strand, const Address& address);
/// The same place in the shared memory of the CTA with this rank.
[[nodiscard]] inline Pointee in_rank(const Cta& cta, const Pointee& pointee, unsigned rank) {
  return {cta.plan.layout.in_rank(pointee.allocation, rank), pointee.offset, pointee.drift};
}
/// The strand is about to use it, so if it is in another CTA, that must be running.
[[nodiscard]] Mbarriers::Key mbarrier_at(Cta& cta, Strand strand, const Pointee& pointee);
[[nodiscard]] Mbarriers::Key mbarrier_at(Cta& cta, Strand strand, const Address& address);
/// The ranks in the mask of a multicast. Fails if the cluster lacks one.
[[nodiscard]] std::vector<unsigned> ranks_in(Cta& cta, Strand strand, Slot mask);

/// The accesses that an agent makes in the asynchronous proxy, at a strand's request. Each checks its bounds.
struct AsyncAccess {
  Cta& cta;
  Strand strand;
  Agent agent;
  const Clock& clock;
  AccessKind access_kind;

  /// Reads `bytes` at each of `offsets` from `start`.
  [[nodiscard]] std::vector<Value> load(const Pointee& start, std::span<const std::int64_t> offsets,
                                        unsigned bytes) const;
  void store(const Pointee& start, std::span<const std::int64_t> offsets, unsigned bytes, std::span<const Value> values,
             const Update& update) const;
};

/// Where a byte of shared memory goes when the 16-byte chunks in each `span` bytes are permuted; `span` is 16 for no
/// swizzle. The pattern follows the address, not the start of the tile.
[[nodiscard]] constexpr std::uint64_t swizzled(std::uint64_t address, unsigned span) {
  return address ^ (address >> 3U & (span - 16));
}

// Each goes on from the modifiers that chose it.
void decode_bulk_copy(Decoder& d);
void decode_proxy_fence(Decoder& d);

void decode_mbarrier(Decoder& d);
void decode_tensor_map(Decoder& d);

}  // namespace kerneq::exec
