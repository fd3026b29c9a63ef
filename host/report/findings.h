// What a report has found, each with the lines of source that it is about.
//
// Findings are read from the report's JSON, because that is all that a sweep keeps, and the Python package adds to it.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "kerneq/error.h"

namespace kerneq::report {

struct Rule {
  std::string_view id;
  std::string_view level;  ///< "error" for what gives the exit code 1, and otherwise "warning"
  std::string_view meaning;
};

inline constexpr std::array kRules{
    Rule{"inequivalent", "error", "The candidate and the reference give different results on some input."},
    Rule{"unsafe/race", "error", "Two threads touch a byte with nothing ordering them, and one of them writes."},
    Rule{"unsafe/out-of-bounds", "error", "An access is outside the tensor or array that its pointer came from."},
    Rule{"unsafe/misaligned", "error", "An access is not aligned to its size."},
    Rule{"unsafe/uninitialized", "error", "A result, a branch or an address depends on memory that nothing wrote."},
    Rule{"unsafe/deadlock", "error", "Threads wait for ever."},
    Rule{"unstable/not-finite", "error", "On an ordinary input, only the candidate gives an infinity or NaN."},
    Rule{"unstable/narrow-accumulator", "error", "The candidate's result is lost in a sum whose type is too narrow."},
    Rule{"exceeded", "error", "On some input, the machine's two results are further apart than the tolerance."},
    Rule{"hazard/overflow", "warning", "A float overflows on some input."},
    Rule{"hazard/nan", "warning", "The machine makes a NaN on some input."},
    Rule{"hazard/narrow-accumulator", "warning", "A long sum is kept in a narrow type."},
    Rule{"hazard/less-accurate", "warning", "The candidate is much less accurate than the reference."},
    Rule{"unknown", "warning", "The candidate was neither proved right nor refuted."},
};

struct Place {
  Location where;
  std::string role;                   ///< such as "the read by thread 3 of CTA 0, in softmax"
  bool is_cause = true;               ///< whether the finding itself may be shown on this line
  std::vector<Location> called_from;  ///< innermost first
};

struct Finding {
  std::size_t rule = 0;  ///< its position in `kRules`
  std::string message;   ///< in whole sentences
  std::vector<Place> places;
};

/// `json` is the report of a check or of a bound. A pass has no findings, but for the hazards of a bound.
[[nodiscard]] std::vector<Finding> findings_in(std::string_view json);

}  // namespace kerneq::report
