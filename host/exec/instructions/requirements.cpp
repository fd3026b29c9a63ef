#include "exec/instructions/requirements.h"

#include <fmt/core.h>

#include <algorithm>

#include "exec/cta/cta.h"
#include "ptx/instruction.h"

namespace kerneq::exec {
namespace {

std::string left_undefined(std::string_view what) { return fmt::format("{}, which PTX leaves undefined", what); }

void fail_where(Cta& cta, Lane lane, Path path, term::TermId condition, const std::string& what) {
  if (condition == term::kFalse) return;
  cta.fail(cta.paths.both(path, cta.paths.where(condition)), cta.fault(Trouble::unmodelled, lane, Deed::execute, what));
}

}  // namespace

std::span<const RequirementRow> requirement_rows() {
  // The window of kernel parameters lies within the global one (PTX ISA, "Generic Addressing").
  constexpr Spaces kGlobal{Space::global, Space::parameter};
  constexpr Spaces kShared{Space::shared};
  constexpr Spaces kGlobalOrShared{Space::global, Space::parameter, Space::shared};
  static const std::vector<RequirementRow> kRows{
      {{"ld", "st"}, {"relaxed", "acquire", "release"}, {.spaces = kGlobalOrShared}},
      {{"ld", "st"}, {"nc", "v8", "L2::cache_hint"}, {.spaces = kGlobal}},
      {{"ldu"}, {}, {.spaces = kGlobal, .uniform_operand = 1}},
      {{"atom", "red"}, {}, {.spaces = kGlobalOrShared}},
      {{"atom", "red"}, {"v2", "v4", "v8", "L2::cache_hint"}, {.spaces = kGlobal}},
      {{"bra", "call"}, {"uni"}, {.has_uniform_guard = true}},
      {{"brx"}, {"uni"}, {.has_uniform_guard = true, .uniform_operand = 0}},
      {{"bar"}, {}, {.team = Team::live_warp}},
      {{"barrier"}, {"aligned"}, {.team = Team::live_warp}},
      {{"mma", "movmatrix"}, {}, {.team = Team::warp}},
      {{"ldmatrix", "stmatrix"}, {}, {.spaces = kShared, .team = Team::warp}},
      {{"wmma"}, {}, {.spaces = kGlobalOrShared, .team = Team::warp}},
      {{"wgmma", "setmaxnreg"}, {}, {.team = Team::warpgroup}},
      {{"mbarrier"}, {}, {.spaces = kShared}},
      {{"cp"}, {"mbarrier"}, {.spaces = kShared}},
      {{"tensormap"}, {"replace"}, {.spaces = kGlobalOrShared}},
      {{"tensormap"}, {"cp_fenceproxy"}, {.team = Team::warp}},
      {{"fence"}, {"tensormap::generic"}, {.spaces = kGlobal}},
  };
  return kRows;
}

Requirements requirements_of(const ptx::Instruction& instruction) {
  const auto has = [&](std::string_view modifier) { return ptx::has_modifier(instruction, modifier); };
  Requirements all;
  for (const auto& [opcodes, modifiers, needs] : requirement_rows()) {
    if (std::ranges::find(opcodes, instruction.opcode) == opcodes.end()) continue;
    if (!modifiers.empty() && std::ranges::none_of(modifiers, has)) continue;
    all.spaces = all.spaces & needs.spaces;
    all.team = std::max(all.team, needs.team);
    all.has_uniform_guard |= needs.has_uniform_guard;
    if (needs.uniform_operand) all.uniform_operand = needs.uniform_operand;
  }
  return all;
}

void forbid(Emitter& emit, Slot condition, std::string_view what) {
  if (emit.constant_bits(condition) == 0U) return;
  emit.add(action::Compute{[condition, what = left_undefined(what)](Cta& cta, Lanes lanes, Slot /*out*/) {
    for (const Lane lane : lanes) {
      const Value holds = cta.relied_on(lane, Deed::branch, cta.registers[condition][lane], 1);
      fail_where(cta, lane, cta.strands[lane].path, cta.values.truth(holds), what);
    }
  }});
}

void require_uniform(Emitter& emit, Slot value, std::string_view what) {
  if (value.is_constant) return;
  emit.add(action::Compute{[value, what = left_undefined(what)](Cta& cta, Lanes lanes, Slot /*out*/) {
    const View view = cta.registers[value];
    if (view.common_tag(lanes) != nullptr && view.common_bits(lanes)) return;
    const auto own = [&](Lane lane) { return cta.relied_on(lane, Deed::branch, view[lane], value.width); };
    std::vector<std::vector<Lane>> warps(cta.threads() / kWarpSize + 1);
    for (const Lane lane : lanes) {
      std::vector<Lane>& others = warps[cta.strands[lane].thread / kWarpSize];
      for (const Lane other : others) {
        if (view[other] == view[lane]) continue;
        const Value first = own(other);
        const Value differs = cta.values.word_operation(term::Op::word_xor, first, own(lane), value.width);
        const Value agrees = cta.values.word_operation(term::Op::word_equal, differs, {}, value.width);
        fail_where(cta, lane, cta.paths.both(cta.strands[lane].path, cta.strands[other].path),
                   cta.store().negation(cta.values.truth(agrees)), what);
      }
      others.push_back(lane);
    }
  }});
}

}  // namespace kerneq::exec
