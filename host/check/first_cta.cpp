#include "check/first_cta.h"

#include <algorithm>
#include <limits>

#include "check/safety.h"
#include "discrete/survey.h"
#include "exec/protocol/protocol.h"
#include "ptx/instruction.h"

namespace kerneq {
namespace {

/// A later launch, or a CTA that waits for the first, could overwrite what a race has spoilt.
bool has_last_word(const Schedule& schedule) {
  if (schedule.kernels.size() != 1) return false;
  const ptx::Kernel& kernel = *schedule.kernels.front().kernel;
  const auto hears_of_others = [](const ptx::Instruction& instruction) {
    return instruction.opcode == ptx::Opcode::atom
               ? !instruction.result_is_dead
               : instruction.has(ptx::Modifier::acquire) && instruction.opcode == ptx::Opcode::ld;
  };
  return std::ranges::none_of(kernel.code, hears_of_others) && !exec::find_protocols(kernel);
}

std::optional<Unsafe> run_first_cta(const Kernels& kernels, Side side, const Options& options, const Budget& budget,
                                    Report& report) {
  const Schedule& schedule = kernels.of(side);
  if (!has_last_word(schedule)) return std::nullopt;
  exec::Program program(kernels.tensors, schedule.launches, schedule.kernels);
  program.keep_to_first_cta();
  decide::Notes notes;
  std::optional<Verdict> found;
  try {
    program.run(options, std::numeric_limits<std::size_t>::max(), budget);
    if (discrete::survey(program, false, false, options, budget) != 0) return std::nullopt;
    found = Safety(options, budget, notes).of_program(reduce::ProgramShapes(program, budget), side);
  } catch (const Undecided&) {
    budget.poll();
  }
  const auto* unsafe = found ? std::get_if<Unsafe>(&*found) : nullptr;
  // What it found unwritten, or waited for, may be up to the other CTAs.
  if (unsafe == nullptr || unsafe->kind == FaultKind::uninitialized || unsafe->kind == FaultKind::deadlock)
    return std::nullopt;
  program.add_to(report);
  report.assumptions.insert(report.assumptions.end(), notes.assumptions.begin(), notes.assumptions.end());
  return *unsafe;
}

}  // namespace

std::optional<Unsafe> fault_in_first_cta(const Kernels& kernels, Side side, Options options, const Budget& budget,
                                         Report& report) {
  std::optional<Unsafe> fault = run_first_cta(kernels, side, options, budget, report);
  if (fault && fault->within_warp && !std::exchange(options.assume_converged_warps, true)) {
    Report unused;
    if (!run_first_cta(kernels, side, options, budget, unused))
      fault->message += "; both threads are of one warp: add __syncwarp(), or try --assume-converged-warps";
  }
  return fault;
}

}  // namespace kerneq
