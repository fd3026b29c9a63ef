// PTX ISA, "Special Registers". Those that depend on the machine or the moment, such as %smid and %clock, give
// `unknown` if they are used.
#include "exec/cta/cta.h"
#include "exec/instructions/decoder.h"

namespace kerneq::exec {
namespace {

std::optional<Slot> coordinate(Decoder& d, std::string_view name, unsigned axis) {
  const Dim3 block = d.launch.block;
  if (name == "%tid") return by_thread(d.emit, [=](Agent thread) { return position_in(block, thread)[axis]; });
  if (name == "%ntid") return d.emit.constant(32, block[axis]);
  if (name == "%nctaid" || name == "%nclusterid") return d.emit.constant(32, d.launch.grid[axis]);
  if (name == "%cluster_ctaid" || name == "%cluster_nctaid")
    return d.emit.constant(32, name == "%cluster_ctaid" ? 0 : 1);
  if (name != "%ctaid" && name != "%clusterid") return std::nullopt;
  return d.emit.compute(32, [axis](Cta& cta, Lanes lanes, Slot out) {
    std::uint64_t* bits = cta.registers.open(out, lanes, cta.id[axis].tag);
    for (const Lane lane : lanes) bits[lane] = cta.id[axis].bits;
  });
}

std::optional<Slot> lane_mask(Emitter& emit, std::string_view relation) {
  const bool below = relation == "lt" || relation == "le";
  const bool same = relation == "eq" || relation == "le" || relation == "ge";
  const bool above = relation == "gt" || relation == "ge";
  if (!below && !same && !above) return std::nullopt;
  return by_thread(emit, [=](Agent thread) {
    const std::uint32_t own = 1U << thread % kWarpSize;
    return (below ? own - 1 : 0) | (same ? own : 0) | (above ? ~(own - 1) ^ own : 0);
  });
}

}  // namespace

Slot by_thread(Emitter& emit, std::function<std::uint32_t(Agent)> of_thread) {
  return emit.compute(32, [of_thread = std::move(of_thread)](Cta& cta, Lanes lanes, Slot out) {
    std::uint64_t* bits = cta.registers.open(out, lanes, {});
    for (const Lane lane : lanes) bits[lane] = of_thread(cta.strands[lane].thread);
  });
}

Slot special_register(Decoder& decoder, std::string_view name) {
  constexpr std::string_view kLaneMask = "%lanemask_";
  std::optional<Slot> value;
  if (const std::size_t axis = std::string_view("xyz").find(name.back());
      name.size() > 2 && name[name.size() - 2] == '.' && axis < 3) {
    value = coordinate(decoder, name.substr(0, name.size() - 2), axis);
  } else if (name.starts_with(kLaneMask)) {
    value = lane_mask(decoder.emit, name.substr(kLaneMask.size()));
  } else if (name == "%laneid") {
    value = by_thread(decoder.emit, [](Agent thread) { return thread % kWarpSize; });
  } else if (name == "%dynamic_smem_size") {
    value = decoder.emit.constant(32, decoder.launch.shared);
  } else if (name == "%cluster_ctarank" || name == "%cluster_nctarank") {
    value = decoder.emit.constant(32, name == "%cluster_ctarank" ? 0 : 1);
  }
  if (value) return *value;
  return decoder.emit.undefined_if(decoder.emit.constant(1, 1), decoder.emit.constant(32, 0),
                                   "the special register " + std::string(name));
}

}  // namespace kerneq::exec
