// Compares the results of two runs of a program: what each copies to the host, in order.
//
// An input is the same in both if it is uploaded with the same data. Both runs have been shown to be safe.
#pragma once

#include "run/walk.h"

namespace kerneq::whole {

/// The first check that refutes, or else the first that is `unknown`, or else the weakest pass. Throws `Undecided` if
/// the runs have no results in common.
[[nodiscard]] Checked compare_runs(const Walk& reference, const Walk& candidate, Checker& checker);

}  // namespace kerneq::whole
