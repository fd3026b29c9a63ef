// What literals are read as. One set of readings serves a whole check, so it belongs to no batch's store.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "decide/literals/folding.h"
#include "decide/literals/jumps.h"
#include "decide/literals/literal.h"
#include "decide/literals/masks.h"
#include "decide/prove/substitution.h"
#include "reduce/classes.h"

namespace kerneq::literals {

class Readings {
 public:
  /// `number` is a term of `store` without a variable. The literals in it are taken exactly from then on.
  void read(Literal literal, const term::Store& store, term::TermId number);
  /// Takes each constant expression that the machine makes this literal of, such as `expression`, to be the literal.
  void fold(Literal literal, const term::Store& store, term::TermId expression);
  void mask(Masking masking) { masking_ = std::move(masking); }

  [[nodiscard]] std::size_t size() const { return numbers_.size() + folds_.size() + masking_.literals.size(); }
  [[nodiscard]] bool has_numbers() const { return !numbers_.empty(); }
  [[nodiscard]] bool has_folds() const { return !folds_.empty(); }
  [[nodiscard]] bool has_masks() const { return !masking_.literals.empty(); }
  /// Whether the literal may still get a reading.
  [[nodiscard]] bool is_free(Literal literal) const { return !numbers_.contains(literal) && !used_.contains(literal); }
  [[nodiscard]] bool is_folded(Literal literal) const { return folds_.contains(literal); }
  [[nodiscard]] const Masking& masking() const { return masking_; }
  /// About the number that each literal's magnitude stands for. Masks are left out.
  [[nodiscard]] std::vector<std::pair<Literal, Number>> values(const Budget& budget) const;
  /// The reading, made in `store`.
  [[nodiscard]] std::optional<term::TermId> number(Literal literal, term::Store& store) const;
  /// One sentence for each reading.
  [[nodiscard]] std::vector<std::string> assumptions() const;

 private:
  struct Closed {
    std::shared_ptr<const term::Store> store;
    term::TermId term;
  };

  [[nodiscard]] static Closed closed(const term::Store& store, term::TermId term);

  std::map<Literal, Closed> numbers_;
  std::map<Literal, Closed> folds_;
  std::set<Literal> used_;
  Masking masking_;
};

/// Applies readings to the pairs of one store.
class AsRead {
 public:
  AsRead(term::Store& store, Readings readings, const Budget& budget);
  AsRead(const AsRead&) = delete;
  AsRead& operator=(const AsRead&) = delete;

  /// Folds come first, and masks before numbers, since a literal has a narrower range than its reading.
  [[nodiscard]] reduce::CellPair operator()(reduce::CellPair pair);
  [[nodiscard]] term::TermId with_folds(term::TermId root) { return readings_.has_folds() ? folds_.apply(root) : root; }
  [[nodiscard]] term::TermId with_masks(term::TermId root) {
    return readings_.has_masks() ? masks_.applied(root) : root;
  }
  [[nodiscard]] term::TermId with_numbers(term::TermId root) {
    return readings_.has_numbers() ? numbers_.applied(root) : root;
  }

 private:
  std::optional<term::TermId> as_folded(term::TermId term);
  std::optional<term::TermId> as_number(term::TermId literal);

  term::Store& store_;
  Readings readings_;
  Folding folding_;
  prove::Substitution folds_;
  Masks masks_;
  OutsideJumps numbers_;
};

}  // namespace kerneq::literals
