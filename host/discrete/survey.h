// Says whether rounding, or the sign of a zero, may decide anything discrete in a program that has been run.
//
// It errs towards yes, which costs a second run with every rounding kept.
#pragma once

#include "exec/program.h"

namespace kerneq::discrete {

/// Whether a cell that is left unwritten is a fault.
[[nodiscard]] inline bool must_be_written(const Tensor& tensor) {
  return tensor.role == Role::out && tensor.values.empty();
}

/// What the executor noted, and what shows in the terms: a float's bits that are looked at, and a comparison of floats
/// that leads to an integer, an address or a fault. With `reals_only`, only magic constants and signs.
///
/// A comparison that the reals settle leaves no trace. It counts if the program writes integers, or if it `is_alone`,
/// with no reference, and is small. After a run in `Arithmetic::machine`, so does a divisor that may be -0.
///
/// Unless `stores_may_differ`, unordered stores are taken to store the same value, so their races are no faults.
[[nodiscard]] term::Sensitivities survey(const exec::Program& program, bool is_alone, bool stores_may_differ,
                                         const Options& options, const Budget& budget);

/// What may be hidden from the survey of a run over the reals, which drops conversions and the signs of zeros.
enum class Hidden : std::uint8_t {
  nothing,
  something,    ///< which the survey of a run in `Arithmetic::machine` would show
  signed_pole,  ///< a divisor whose zero has no one sign in the prover
};
[[nodiscard]] Hidden hidden_from_survey(const exec::Program& program, const Budget& budget);

}  // namespace kerneq::discrete
