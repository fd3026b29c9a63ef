#include "exec/instructions/requirements.h"

#include <fmt/core.h>

#include <algorithm>

#include "exec/cta/cta.h"

namespace kerneq::exec {
namespace {

using ptx::Modifier;
using ptx::Opcode;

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
      {{Opcode::ld, Opcode::st},
       {Modifier::relaxed, Modifier::acquire, Modifier::release},
       {.spaces = kGlobalOrShared}},
      {{Opcode::ld, Opcode::st}, {Modifier::nc, Modifier::v8, Modifier::L2_cache_hint}, {.spaces = kGlobal}},
      {{Opcode::ldu}, {}, {.spaces = kGlobal, .uniform_operand = 1}},
      {{Opcode::atom, Opcode::red}, {}, {.spaces = kGlobalOrShared}},
      {{Opcode::atom, Opcode::red},
       {Modifier::v2, Modifier::v4, Modifier::v8, Modifier::L2_cache_hint},
       {.spaces = kGlobal}},
      {{Opcode::bra, Opcode::call}, {Modifier::uni}, {.has_uniform_guard = true}},
      {{Opcode::brx}, {Modifier::uni}, {.has_uniform_guard = true, .uniform_operand = 0}},
      {{Opcode::bar}, {}, {.team = Team::live_warp}},
      {{Opcode::barrier}, {Modifier::aligned}, {.team = Team::live_warp}},
      {{Opcode::mma, Opcode::movmatrix}, {}, {.team = Team::warp}},
      {{Opcode::ldmatrix, Opcode::stmatrix}, {}, {.spaces = kShared, .team = Team::warp}},
      {{Opcode::wmma}, {}, {.spaces = kGlobalOrShared, .team = Team::warp}},
      {{Opcode::wgmma, Opcode::setmaxnreg}, {}, {.team = Team::warpgroup}},
      {{Opcode::mbarrier}, {}, {.spaces = kShared}},
      {{Opcode::cp}, {Modifier::mbarrier}, {.spaces = kShared}},
      {{Opcode::tensormap}, {Modifier::replace}, {.spaces = kGlobalOrShared}},
      {{Opcode::tensormap}, {Modifier::cp_fenceproxy}, {.team = Team::warp}},
      {{Opcode::fence}, {Modifier::tensormap_generic}, {.spaces = kGlobal}},
  };
  return kRows;
}

Requirements requirements_of(const ptx::Instruction& instruction) {
  const auto has = [&](Modifier modifier) { return instruction.has(modifier); };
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
  for_each_lane(emit, [condition, what = left_undefined(what)](Cta& cta, Lane lane) {
    const Value holds = cta.relied_on(lane, Deed::branch, cta.registers[condition][lane], 1);
    fail_where(cta, lane, cta.strands[lane].path, cta.values.truth(holds), what);
  });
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
