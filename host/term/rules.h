// The simplifier's table of rules. Making a term tries the rules of its operation in order, and the first that applies
// gives the result.
//
// No rule may lose a mark or a partial operation: `0 * u` and `x / x` stay. Only a select with a known condition, or
// bits that are masked away, drop them. A property test runs every rule against exact evaluation.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "term/ops.h"
#include "term/store.h"

namespace kerneq::term {

/// None if the rule does not apply.
using Rewritten = std::optional<TermId>;

struct Rule {
  enum class Holds : std::uint8_t {
    always,
    with_one_zero,  ///< so it does not fire in a store of `Arithmetic::machine`
  };

  std::string_view name;
  std::vector<Op> ops;
  Rewritten (*apply)(Store&, const Application&);
  Holds holds = Holds::always;
};

[[nodiscard]] std::span<const Rule> rules();

/// What the first rule that applies makes of it.
[[nodiscard]] Rewritten simplify(Store& store, const Application& application);

// The sections of the table, each in the file of its name.
[[nodiscard]] std::vector<Rule> real_rules();
[[nodiscard]] std::vector<Rule> word_rules();
[[nodiscard]] std::vector<Rule> packing_rules();
[[nodiscard]] std::vector<Rule> logic_rules();

[[nodiscard]] std::vector<Op> ops_of(Family family);

/// The select `choice`, with `make_arm` applied to each of its two arms.
template <class Make>
[[nodiscard]] TermId on_each_arm(Store& store, TermId choice, Make make_arm) {
  const Operands parts = store.operands(choice);
  const TermId then = make_arm(parts[1]);
  return store.select(parts[0], then, make_arm(parts[2]));
}

/// The application, with each arm of one of its operands in turn in that operand's place.
[[nodiscard]] TermId into_arms(Store& store, Application application, TermId Application::*operand);

}  // namespace kerneq::term
