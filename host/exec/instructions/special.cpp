// PTX ISA, "Special Registers". Those that depend on the machine or the moment, such as %smid and %clock, give
// `unknown` if they are used.
#include "exec/cta/cta.h"
#include "exec/instructions/decoder.h"

namespace kerneq::exec {

Slot by_thread(Emitter& emit, std::function<std::uint32_t(Agent)> of_thread) {
  return emit.compute(32, [of_thread = std::move(of_thread)](Cta& cta, Strands strands, Slot out) {
    std::uint64_t* bits = cta.registers.open(out, strands, {});
    for (const Strand strand : strands) bits[strand] = of_thread(cta.states[strand].thread);
  });
}

Slot cluster_id(Decoder& d, std::size_t axis) {
  const Slot unit = d.emit.compute(32, [axis](Cta& cta, Strands strands, Slot out) {
    std::uint64_t* bits = cta.registers.open(out, strands, cta.id[axis].tag);
    for (const Strand strand : strands) bits[strand] = cta.id[axis].bits;
  });
  const std::uint32_t batch = axis == d.cluster().batch_axis ? d.cluster().batch : 1;
  return batch == 1 ? unit : d.emit.word(term::Op::word_multiply, unit, batch);
}

Slot special_register(Decoder& d, const ptx::Operand& special) {
  using enum ptx::Special;
  const auto axis = static_cast<std::size_t>(special.value);
  const Dim3 block = d.launch.block;
  const ClusterShape cluster = d.cluster();
  const auto within_cluster = [&] {
    if (cluster.extents[axis] == 1) return d.emit.constant(32, 0);
    return by_thread(d.emit, [=](Agent thread) { return position_in(cluster.extents, cluster.rank_of(thread))[axis]; });
  };
  switch (special.special) {
    case tid:
      return by_thread(d.emit, [=](Agent thread) { return position_in(block, cluster.within_cta(thread))[axis]; });
    case ntid: return d.emit.constant(32, block[axis]);
    case ctaid: {
      if (cluster.extents[axis] == 1) return cluster_id(d, axis);
      const Slot first = d.emit.word(term::Op::word_multiply, cluster_id(d, axis), cluster.extents[axis]);
      return d.emit.word(term::Op::word_add, first, within_cluster());
    }
    case nctaid: return d.emit.constant(32, d.launch.grid[axis]);
    case clusterid: return cluster_id(d, axis);
    case nclusterid: return d.emit.constant(32, cluster.clusters[axis]);
    case cluster_ctaid: return within_cluster();
    case cluster_ctarank: return by_thread(d.emit, [=](Agent thread) { return cluster.rank_of(thread); });
    case cluster_nctaid: return d.emit.constant(32, cluster.extents[axis]);
    case cluster_nctarank: return d.emit.constant(32, cluster.size);
    case is_explicit_cluster: return d.emit.constant(32, cluster.is_explicit ? 1 : 0);
    case laneid: return by_thread(d.emit, [](Agent thread) { return thread % kWarpSize; });
    case dynamic_smem_size: return d.emit.constant(32, d.launch.shared);
    case lanemask:
      return by_thread(d.emit, [outcomes = static_cast<Outcomes>(special.value)](Agent thread) {
        const std::uint32_t own = 1U << thread % kWarpSize;
        const auto those = [&](Outcomes outcome, std::uint32_t mask) { return (outcomes & outcome) != 0 ? mask : 0; };
        return those(ptx::kLess, own - 1) | those(ptx::kEqual, own) | those(ptx::kGreater, ~(own - 1) ^ own);
      });
    case unknown: break;
  }
  return d.emit.undefined_if(d.emit.constant(1, 1), d.emit.constant(32, 0), "the special register " + special.name);
}

}  // namespace kerneq::exec
