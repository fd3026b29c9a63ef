// Puts every search for the position of a maximum or a minimum into one order.
//
// A step that keeps the better value, and on a tie the lower position, is associative and commutative. So a nest of
// such steps depends only on its set of (value, position) pairs, whether it is a loop, a tree or a butterfly.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>

#include "decide/prove/substitution.h"

namespace kerneq::prove {

class Argmax {
 public:
  Argmax(term::Store& store, const Budget& budget);
  Argmax(const Argmax&) = delete;
  Argmax& operator=(const Argmax&) = delete;

  /// The same function, wherever its partial operations are defined.
  [[nodiscard]] term::TermId in_order(term::TermId root) { return positions_.apply(values_.apply(root)); }

 private:
  struct Rule {
    term::Op op = term::Op::max;
    bool lowest_wins = true;  ///< a tie
  };
  struct Entrant {
    term::TermId value;
    term::TermId position;
  };
  /// The least and the greatest constant that a position may be.
  using Extent = std::pair<std::int64_t, std::int64_t>;

  [[nodiscard]] term::TermId as_extremum(term::TermId term);
  [[nodiscard]] std::optional<term::TermId> as_loop(term::TermId position);
  [[nodiscard]] std::optional<term::TermId> as_loop(Entrant winner, Rule rule);
  [[nodiscard]] std::optional<std::pair<Entrant, Entrant>> rivals(Entrant winner, Rule rule);
  [[nodiscard]] std::optional<Extent> extent(term::TermId position);

  term::Store& store_;
  const Budget& budget_;
  Substitution values_;
  Substitution positions_;
  absl::flat_hash_map<term::TermId, std::optional<Extent>> extents_;
  absl::flat_hash_set<std::tuple<term::TermId, term::Op, bool>> failed_;
};

}  // namespace kerneq::prove
