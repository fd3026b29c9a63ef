// Says whether rounding, or the sign of a zero, may decide anything discrete in a program that has been run.
//
// It errs towards yes, which costs a second run with every rounding kept.
#pragma once

#include "exec/program.h"

namespace kerneq::discrete {

/// What the executor noted, and what shows in the terms: a float's bits that are looked at, and a comparison of floats
/// that leads to an integer, an address or a fault. With `reals_only`, only magic constants and signs.
[[nodiscard]] term::Sensitivities survey(const exec::Program& program, const Options& options, const Budget& budget);

}  // namespace kerneq::discrete
