// How far the machine's results can be from the exact ones, and from each other. docs/rounding.md has the model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kerneq/check.h"

namespace kerneq {

/// |candidate - reference| <= atol + rtol * |reference|
struct Tolerance {
  double atol = 0;
  double rtol = 0;
};

struct BoundOptions {
  /// To prove or to refute.
  std::optional<Tolerance> tolerance;
  /// How many inputs the search tries.
  std::uint64_t inputs = 4000;
  /// Take the reference to be computed with no rounding.
  bool exact_reference = false;
};

struct Contribution {
  Location where;
  double share = 0;  ///< of the bound, from 0 to 1
};

/// Of one side's error in all the cells of one tensor. A bound that there is none of is infinite.
struct ErrorBound {
  double absolute = 0;
  double relative = 0;
  double found = 0;                 ///< the largest absolute error that the search met
  std::vector<Contribution> lines;  ///< the largest first
  std::string reason;               ///< why there is no absolute bound
};

struct OutputBounds {
  std::string tensor;
  std::optional<ErrorBound> reference;
  ErrorBound candidate;
  /// That no input can exceed; only for sides that are equivalent, and both bounded.
  std::optional<Tolerance> tolerance;
};

/// Something that goes wrong on the machine and not over the reals, with an input on which it does.
struct Hazard {
  enum class Kind : std::uint8_t { overflow, nan, narrow_accumulator, less_accurate };

  Kind kind = Kind::overflow;
  Side program = Side::candidate;
  Location where;
  std::string message;
  Inputs inputs;
};

struct Bounds {
  enum class Outcome : std::uint8_t {
    bounded,   ///< no tolerance was given, and every output has a bound
    within,    ///< the tolerance is proved
    exceeded,  ///< on `excess`
    unsafe,    ///< see `check`
    unknown,
  };

  Outcome outcome = Outcome::unknown;
  std::string reason;             ///< for `unknown`
  std::optional<Witness> excess;  ///< with the machine's two values
  std::vector<OutputBounds> outputs;
  std::vector<Hazard> hazards;
  /// Over the reals, with the assumptions, warnings and cost of the whole.
  Report check;
};

/// Throws as `check` does.
[[nodiscard]] Bounds bound(const Spec& spec, const BoundOptions& wanted = {}, const Options& options = {});

/// 0 for `bounded` and `within`, 1 for `exceeded` and `unsafe`, 3 for `unknown`.
[[nodiscard]] int exit_code(const Bounds& bounds);
[[nodiscard]] std::string to_text(const Spec& spec, const Bounds& bounds, bool colour = false);
[[nodiscard]] std::string to_json(const Spec& spec, const Bounds& bounds);

/// The input that exceeds the tolerance, or else that of a fault or of the first hazard; null if there is none.
[[nodiscard]] const Inputs* witness_inputs(const Bounds& bounds);

}  // namespace kerneq
