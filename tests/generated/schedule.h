// The ways to share a formula's work among threads, CTAs and launches. All of them compute the formula.
#pragma once

#include "generated/formula.h"
#include "generated/trial.h"

namespace kerneq::testing {

enum class Planted : std::uint8_t { nothing, dropped_barrier, overrun, missed_cell };

void add_tensors(Trial& trial, const Formula& formula);

/// Adds the launches of a random schedule.
void schedule(Trial& trial, Side side, const Formula& formula, Planted planted, Random& random);

}  // namespace kerneq::testing
