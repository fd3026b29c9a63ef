// Terms as Z3 formulas: reals as reals, and words as bit-vectors.
//
// Z3's reals have no infinity or NaN, so each real carries the condition under which it is *lost*: not finite, through
// a partial operation. Whatever could make something finite of a lost real gets a fresh, free value there.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include <span>
#include <vector>

#include "base/budget.h"
#include "decide/prove/ranges.h"
#include "decide/smt/facts.h"
#include "decide/smt/votes.h"
#include "term/store.h"

namespace kerneq::smt {

struct Meaning {
  z3::expr value;
  z3::expr lost;
};

class Translation {
 public:
  enum class Cuts : std::uint8_t { finite, may_be_lost };

  Translation(Facts& facts, const term::Store& store, std::span<const term::TermId> cuts, Cuts kind,
              const Budget& budget);

  /// Translates everything under `root`. False if that takes the total past `most_terms`.
  [[nodiscard]] bool add(term::TermId root, std::size_t most_terms);
  /// Of a variable, or of a term that was added.
  [[nodiscard]] const Meaning& operator[](term::TermId term);
  /// The variables and lookups met so far.
  [[nodiscard]] std::span<const term::TermId> variables() const { return variables_; }

 private:
  /// A word read as a signed number, and its range.
  struct Integer {
    z3::expr value;
    Number least;
    Number greatest;
  };

  // translation.cpp
  struct Formulas;
  [[nodiscard]] bool is_cut(term::TermId term) const { return cuts_.contains(term); }
  [[nodiscard]] Meaning sure(const z3::expr& value) const { return {value, facts_.context().bool_val(false)}; }
  [[nodiscard]] z3::sort sort_of(term::TermId term) const;
  [[nodiscard]] Meaning free(term::TermId term);
  [[nodiscard]] Meaning constant(term::TermId term);
  [[nodiscard]] Meaning translate(term::TermId term);
  [[nodiscard]] Meaning lookup(term::TermId term);
  void place(term::TermId input, const z3::expr& value, const z3::expr& element);
  [[nodiscard]] Meaning unless_lost(const z3::expr& lost, const Meaning& meaning);
  [[nodiscard]] Meaning sum(term::TermId term);
  [[nodiscard]] Meaning divide(const Meaning& x, const Meaning& y);
  [[nodiscard]] Meaning power(const Meaning& x, const Meaning& y, std::optional<double> exponent);
  [[nodiscard]] z3::expr extremum(term::TermId term, const Meaning& x, const Meaning& y);

  // words.cpp
  [[nodiscard]] z3::expr on_words(term::TermId term, const z3::expr& x, const z3::expr& y);
  [[nodiscard]] z3::expr to_integer(term::TermId term, const z3::expr& x);
  [[nodiscard]] Integer as_integer(term::TermId word);
  [[nodiscard]] Integer known_integer(term::TermId word);
  [[nodiscard]] Integer integer_from_operands(term::TermId word);
  [[nodiscard]] Integer integer_from_bits(term::TermId word);
  [[nodiscard]] z3::expr weigh_bits(const z3::expr& word, unsigned count, bool is_signed) const;

  Facts& facts_;
  const term::Store& store_;
  const Budget& budget_;
  absl::flat_hash_set<term::TermId> cuts_;
  Cuts kind_;
  Votes votes_;
  std::optional<prove::Ranges> ranges_;  ///< made for the first rounding
  std::size_t terms_ = 0;
  absl::node_hash_map<term::TermId, Meaning> meanings_;
  absl::flat_hash_map<term::TermId, Integer> integers_;
  std::vector<term::TermId> variables_;
  /// The tensors that are looked up, as functions of the element.
  absl::flat_hash_map<std::size_t, z3::func_decl> arrays_;
  /// The sorted arguments of each nest of `max` or of `min`, and the variable that stands for a long one.
  absl::flat_hash_map<term::TermId, std::vector<term::TermId>> arguments_;
  absl::flat_hash_map<std::pair<term::Op, std::vector<term::TermId>>, z3::expr> long_extrema_;
};

}  // namespace kerneq::smt
