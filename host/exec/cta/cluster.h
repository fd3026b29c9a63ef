// A cluster is run as one unit, so where a launch has clusters, a `Cta`, a template and an instance are each a whole
// cluster, and `ClusterShape::grid` counts those. Without clusters there is one rank, 0, and none of this costs
// anything.
//
// How an instruction finds what belongs to one CTA:
// - Threads are numbered through the cluster, rank by rank, and each rank starts a new warpgroup. The rank of a strand
//   is `cta.rank_of(strand)`. State for each CTA is an array of `cta.cluster.size`, indexed by that.
// - Each rank has its own allocation for each shared array: `layout.in_rank(id, rank)`, and `layout[id].rank` back.
//   `in_rank(cta, pointee, rank)` moves a `Pointee`, and an mbarrier's key is an allocation and an offset too.
// - A shared address holds its rank from bit 24 up, as on the GPU; CUTLASS clears that bit to reach the first CTA of a
//   pair. An `Address` that `spans_cluster` resolves to that rank, and any other must be in the strand's own.
// - `Memory` checks that another rank has started, and cannot have exited (`lifetimes.h`), and so does `mbarrier_at`.
#pragma once

#include <cstdint>

#include "exec/cta/clock.h"
#include "ptx/kernel.h"

namespace kerneq::exec {

/// The position of item `number` in a box whose first axis runs fastest.
[[nodiscard]] inline Dim3 position_in(const Dim3& box, std::uint64_t number) {
  return {static_cast<std::uint32_t>(number % box[0]), static_cast<std::uint32_t>(number / box[0] % box[1]),
          static_cast<std::uint32_t>(number / box[0] / box[1])};
}
[[nodiscard]] inline std::uint64_t volume(const Dim3& box) { return std::uint64_t{box[0]} * box[1] * box[2]; }

/// Of the rank in a shared address.
inline constexpr unsigned kRankShift = 24;
inline constexpr unsigned kRankBits = 5;

struct ClusterShape {
  /// Throws `InputError` if the launch is impossible.
  ClusterShape(const Launch& launch, const ptx::Kernel& kernel);

  [[nodiscard]] unsigned rank_of(Agent thread) const { return size == 1 ? 0 : thread / stride; }
  /// Its number in its own CTA.
  [[nodiscard]] Agent within_cta(Agent thread) const { return size == 1 ? thread : thread % stride; }
  /// With the numbers between one CTA and the next, whose threads have exited from the start.
  [[nodiscard]] Agent threads() const { return size * stride; }

  /// `%ctaid` of a thread of the unit with this number in `grid`.
  [[nodiscard]] Dim3 cta_of(std::uint64_t unit, Agent thread) const;
  /// The reverse.
  [[nodiscard]] std::uint64_t unit_of(const Dim3& cta) const;
  /// How many other clusters the unit at this position along `batch_axis` is to cancel.
  [[nodiscard]] std::uint32_t to_cancel(std::uint64_t position) const;

  Dim3 extents{1, 1, 1};
  unsigned size = 1;      ///< in CTAs
  Agent cta_threads = 0;  ///< of one CTA
  Agent stride = 0;       ///< from the first thread of one rank to that of the next
  bool is_explicit = false;
  Dim3 clusters{};  ///< of the launch
  /// In a kernel that cancels clusters, a unit does the work of up to `batch` of them: see launch_control.cpp.
  std::uint32_t batch = 1;
  unsigned batch_axis = 0;
  Dim3 grid{};  ///< of units
};

}  // namespace kerneq::exec
