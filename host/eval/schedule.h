// The passes that turn a program into a tape. Each takes a tape in which each slot is written once, but for a `carry`.
#pragma once

#include "base/budget.h"
#include "kerneq/tape.h"

namespace kerneq::eval {

/// Drops what no output depends on.
void drop_unused(Tape& tape, const Budget& budget);

/// Lets neighbouring inversions share one (Montgomery's trick), and makes the inverse of zero one.
void batch_inversions(Tape& tape, const Budget& budget);

/// Puts long sums that share their right factors next to each other, so that the CPU finds those in its nearest cache.
void group_sums(Tape& tape, const Budget& budget);

/// Reuses a slot once it is dead. This comes last.
void reuse_slots(Tape& tape, const Budget& budget);

}  // namespace kerneq::eval
