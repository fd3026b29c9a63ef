#include "exec/instructions/requirements.h"

#include <fmt/core.h>

#include <algorithm>

#include "exec/cta/cta.h"

namespace kerneq::exec {
namespace {

using ptx::Modifier;
using ptx::Opcode;

std::string left_undefined(std::string_view what) { return fmt::format("{}, which PTX leaves undefined", what); }

void fail_where(Cta& cta, Strand strand, Path path, term::TermId condition, const std::string& what) {
  if (condition == term::kFalse) return;
  cta.fail(cta.paths.both(path, cta.paths.where(condition)),
           cta.fault(FaultCategory::unmodelled, strand, AccessKind::execute, what));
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
      {{Opcode::st}, {Modifier::bulk}, {.spaces = kShared}},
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
      {{Opcode::tcgen05}, {Modifier::aligned}, {.team = Team::warp}},
      {{Opcode::tcgen05}, {Modifier::alloc, Modifier::commit}, {.spaces = kShared}},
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
  for_each_strand(emit, [condition, what = left_undefined(what)](Cta& cta, Strand strand) {
    const Value holds = cta.relied_on(strand, AccessKind::branch, cta.registers[condition][strand], 1);
    fail_where(cta, strand, cta.states[strand].path, cta.values.truth(holds), what);
  });
}

void require_uniform(Emitter& emit, Slot value, std::string_view what) {
  if (value.is_constant) return;
  emit.add(action::Compute{[value, what = left_undefined(what)](Cta& cta, Strands strands, Slot /*out*/) {
    const View view = cta.registers[value];
    if (view.common_tag(strands) != nullptr && view.common_bits(strands)) return;
    const auto own = [&](Strand strand) {
      return cta.relied_on(strand, AccessKind::branch, view[strand], value.width);
    };
    std::vector<std::vector<Strand>> warps(cta.threads() / kWarpSize + 1);
    for (const Strand strand : strands) {
      std::vector<Strand>& others = warps[cta.states[strand].thread / kWarpSize];
      for (const Strand other : others) {
        if (view[other] == view[strand]) continue;
        const Value first = own(other);
        const Value differs = cta.values.word_operation(term::Op::word_xor, first, own(strand), value.width);
        const Value agrees = cta.values.word_operation(term::Op::word_equal, differs, {}, value.width);
        fail_where(cta, strand, cta.paths.both(cta.states[strand].path, cta.states[other].path),
                   cta.store().negation(cta.values.truth(agrees)), what);
      }
      others.push_back(strand);
    }
  }});
}

}  // namespace kerneq::exec
