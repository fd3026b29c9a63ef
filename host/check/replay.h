// Runs the PTX on an alarm's input in machine arithmetic, and adds what that shows to the alarm.
//
// The machine may hide a true difference by rounding, and one order of threads shows no race. So only a replay that
// plainly contradicts an alarm overrules it, and one that cannot be run leaves it as it is.
#pragma once

#include "check/kernels.h"
#include "exec/machine/machine.h"

namespace kerneq {

/// The two programs of a check, once they have been run.
struct ReplayScene {
  const Spec& spec;
  const Kernels& kernels;
  const exec::Program& reference;
  const exec::Program& candidate;
  const Options& options;
  const Budget& budget;
  std::uint64_t work_done = 0;  ///< the thread-instructions that the check has run
};

/// The verdict with its replay, or `Unknown` if that contradicts it.
[[nodiscard]] Verdict replayed(Verdict verdict, const ReplayScene& scene);

/// As `MachineValues` has it: the shortest decimal that tells the value from the type's others.
[[nodiscard]] std::string machine_text(Number value, Type type);

}  // namespace kerneq
