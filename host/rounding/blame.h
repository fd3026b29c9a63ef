// Finds where a candidate first computes something that its reference does not.
//
// A value has a counterpart if some node of the reference equals it at the witness and at random points.
// What leads only to values that have one is innocent, such as the partial sums of another order of addition.
#pragma once

#include "base/budget.h"
#include "kerneq/report.h"
#include "reduce/classes.h"
#include "term/stamp.h"

namespace kerneq::rounding {

struct Parting {
  term::Stamp stamp;
  std::string_view operation;
};

/// The likeliest first, with one for each place.
[[nodiscard]] std::vector<Parting> blame(const term::Store& store, reduce::CellPair pair, const Inputs& witness,
                                         std::uint64_t seed, const Budget& budget);

}  // namespace kerneq::rounding
