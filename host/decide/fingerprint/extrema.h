// Flattens each `max`, `min` and `abs` of a cone to the greatest of a set, or to the negation of that.
//
// min(a, b) is -max(-a, -b) and abs(a) is max(a, -a), so an element of a set is a term with a sign. A running
// maximum is one element, which stands for all that its loop has met so far, each as often as it was met.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

#include "base/budget.h"
#include "decide/fingerprint/recurrences.h"
#include "decide/fingerprint/sets.h"
#include "term/cone.h"

namespace kerneq::decide {

/// Twice a position in the cone, plus one if that term is negated.
using Element = std::uint32_t;

[[nodiscard]] constexpr term::Cone::Position position_of(Element element) { return element / 2; }
[[nodiscard]] constexpr bool is_negated(Element element) { return element % 2 != 0; }

/// For an element that is the same function as a lower one, that one.
using Duplicates = absl::flat_hash_map<Element, Element>;

struct Extremum {
  SetId set{};
  SetId left{};  ///< `set` is the union of `left` and `right`
  SetId right{};
  bool negated = false;
};

/// A real that a loop carries or leaves, whose next value is an extremum.
struct RunningExtremum {
  SetId own{};  ///< has just that real, with the extremum's sign
  SetId initial{};
  Extremum next;
};

class Extrema {
 public:
  Extrema(const term::Store& store, const term::Cone& cone, const Duplicates& duplicates, const Budget& budget,
          const Recurrences& recurrences = {});

  [[nodiscard]] const Extremum& at(term::Cone::Position position) const { return extrema_.at(position); }
  /// Null if the term is none.
  [[nodiscard]] const RunningExtremum* running(term::Cone::Position position) const {
    const auto found = running_.find(position);
    return found != running_.end() ? &found->second : nullptr;
  }
  [[nodiscard]] const Sets& sets() const { return sets_; }
  /// The sum of the sets' sizes: it falls if, and only if, new duplicates meet in a set.
  [[nodiscard]] std::uint64_t total_size() const { return total_size_; }

 private:
  Sets sets_;
  absl::flat_hash_map<term::Cone::Position, Extremum> extrema_;
  absl::flat_hash_map<term::Cone::Position, RunningExtremum> running_;
  std::uint64_t total_size_ = 0;
};

}  // namespace kerneq::decide
