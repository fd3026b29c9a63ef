// The ladder: settles whether pairs of terms are the same function, and whether an input can make a condition true.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/budget.h"
#include "kerneq/check.h"
#include "reduce/classes.h"
#include "term/store.h"

namespace kerneq::decide {

/// What a run of the ladder leaves for the report, whatever its outcome.
struct Notes {
  std::vector<std::string> assumptions;
  std::vector<std::string> steps;  ///< for `Report::steps`
  std::uint64_t modular_multiplications = 0;
  bool stores_may_differ = false;  ///< whether two unordered stores were met that are not known to store the same
};

/// The ladder's claim that all classes agree. It is no verdict until the certifier has checked it.
struct Proof {
  /// A literal, and the number that it was read as: -inf for a mask.
  struct Reading {
    Type format = Type::f32;
    double literal = 0;
    Number number = 0;
  };

  Evidence evidence = Evidence::proof;
  std::optional<double> log2_error_bound;  ///< as in `Equivalent`
  std::optional<double> difference_bound;
  std::vector<Reading> readings;
  /// Where a mask needs it: the claim is only for float inputs that, on a side with no declared bound, are at most this
  /// far beyond 0 and beyond their other bound.
  std::optional<double> input_size;
};

/// No answer.
struct Open {
  std::size_t index = 0;  ///< of the class or the condition
  std::string reason;
};

enum class Standing : std::uint8_t {
  agrees,
  differs,    ///< on a confirmed input
  suspected,  ///< its fingerprints differ, and no input was confirmed
  unsettled,
};

struct Refuted {
  std::size_t index = 0;  ///< of the witness's class
  Inputs inputs;
  std::string reference_value;
  std::string candidate_value;
  std::string reference_expression;
  std::string candidate_expression;
  std::string difference;           ///< candidate minus reference; empty where that has no short form
  std::vector<Standing> standings;  ///< of every class
};

/// A refutation of any class outranks an open one.
[[nodiscard]] std::variant<Proof, Refuted, Open> compare(const reduce::Classes& classes, const Options& options,
                                                         const Budget& budget, Notes& notes);

/// No input makes any of the conditions true.
struct Excluded {
  Evidence evidence = Evidence::proof;
};

struct Reached {
  std::size_t index = 0;  ///< of the first condition that was found to be reachable
  Inputs inputs;
};

/// Looks for an input that makes one of the conditions true. They are unmarked, in a store like that of a `Batch`.
[[nodiscard]] std::variant<Excluded, Reached, Open> reach(term::Store& store, std::span<const term::TermId> conditions,
                                                          const Options& options, const Budget& budget, Notes& notes);

}  // namespace kerneq::decide
