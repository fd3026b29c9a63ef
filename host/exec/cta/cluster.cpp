#include "exec/cta/cluster.h"

#include <fmt/format.h>

#include <algorithm>

#include "exec/cta/agents.h"

namespace kerneq::exec {
namespace {

/// Enough for a kernel with two accumulators to use the first again.
constexpr std::uint32_t kClustersInBatch = 3;

/// Over 8 needs `cudaFuncAttributeNonPortableClusterSizeAllowed`.
unsigned most_ctas_in_cluster(unsigned target) { return target >= 120 ? 8 : 16; }

Dim3 checked_extents(const Launch& launch, const ptx::Kernel& kernel) {
  const auto impossible = [&](const std::string& key, const std::string& why) {
    return InputError(launch.where_is(key), "the launch is impossible: " + why);
  };
  const auto listed = [](const Dim3& box) { return fmt::format("[{}]", fmt::join(box, ", ")); };
  if (!launch.cluster && !kernel.cluster) {
    if (!kernel.needs_cluster) return {1, 1, 1};
    throw impossible("kernel", fmt::format("{} needs the size of its cluster; give it as cluster = [x, y, z], in a "
                                           "launch attribute, or in __cluster_dims__",
                                           kernel.name));
  }
  const Dim3 extents = launch.cluster ? *launch.cluster : *kernel.cluster;
  const std::string key = launch.cluster ? "cluster" : "kernel";
  if (kernel.cluster && *kernel.cluster != extents) {
    throw impossible(key, fmt::format("{} was compiled for a cluster of {}, not {}", kernel.name,
                                      listed(*kernel.cluster), listed(extents)));
  }
  if (kernel.target < 90) {
    throw impossible(
        key, fmt::format("clusters need sm_90 or later, and {} is compiled for sm_{}", kernel.name, kernel.target));
  }
  const unsigned most = std::min(most_ctas_in_cluster(kernel.target), kernel.most_cluster_ctas.value_or(~0U));
  if (std::ranges::max(extents) > most || volume(extents) > most || volume(extents) == 0) {
    throw impossible(key, fmt::format("a cluster of {} may have 1 to {} CTAs, and this one is {}", kernel.name, most,
                                      listed(extents)));
  }
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (launch.grid[axis] % extents[axis] == 0) continue;
    throw impossible("grid", fmt::format("the grid {} is no multiple of the cluster {}; it counts CTAs",
                                         listed(launch.grid), listed(extents)));
  }
  return extents;
}

}  // namespace

ClusterShape::ClusterShape(const Launch& launch, const ptx::Kernel& kernel)
    : extents(checked_extents(launch, kernel)),
      size(static_cast<unsigned>(volume(extents))),
      cta_threads(static_cast<Agent>(volume(launch.block))),
      stride(size == 1 ? cta_threads : (cta_threads + kWarpgroupSize - 1) / kWarpgroupSize * kWarpgroupSize),
      is_explicit(launch.cluster || kernel.cluster) {
  for (std::size_t axis = 0; axis < extents.size(); ++axis) clusters[axis] = launch.grid[axis] / extents[axis];
  grid = clusters;
  const auto cancels = [](const ptx::Instruction& each) { return each.has(ptx::Modifier::try_cancel); };
  if (std::ranges::none_of(kernel.code, cancels)) return;
  batch = kClustersInBatch;
  batch_axis = static_cast<unsigned>(std::ranges::max_element(clusters) - clusters.begin());
  grid[batch_axis] = (clusters[batch_axis] + batch - 1) / batch;
}

Dim3 ClusterShape::cta_of(std::uint64_t unit, Agent thread) const {
  Dim3 cta = position_in(grid, unit);
  cta[batch_axis] *= batch;
  const Dim3 within = position_in(extents, rank_of(thread));
  for (std::size_t axis = 0; axis < cta.size(); ++axis) cta[axis] = cta[axis] * extents[axis] + within[axis];
  return cta;
}

std::uint64_t ClusterShape::unit_of(const Dim3& cta) const {
  std::uint64_t unit = 0;
  for (std::size_t axis = cta.size(); axis-- > 0;)
    unit = unit * grid[axis] + cta[axis] / extents[axis] / (axis == batch_axis ? batch : 1);
  return unit;
}

std::uint32_t ClusterShape::to_cancel(std::uint64_t position) const {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(batch, clusters[batch_axis] - position * batch)) - 1;
}

}  // namespace kerneq::exec
