// What literals are read as. One set of readings serves a whole check, so it belongs to no batch's store.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "decide/literals/literal.h"
#include "decide/literals/masks.h"
#include "decide/prove/substitution.h"
#include "reduce/classes.h"

namespace kerneq::literals {

class Readings {
 public:
  /// `number` is a term of `store` without a variable. The literals in it are taken exactly from then on.
  void read(Literal literal, const term::Store& store, term::TermId number);
  /// Reads the negative of the literal as minus infinity.
  void mask(Literal literal) { masks_.insert(literal); }

  [[nodiscard]] std::size_t size() const { return numbers_.size() + masks_.size(); }
  /// Whether the literal may still get a reading.
  [[nodiscard]] bool is_free(Literal literal) const { return !numbers_.contains(literal) && !used_.contains(literal); }
  [[nodiscard]] bool is_mask(Literal literal) const { return masks_.contains(literal); }
  [[nodiscard]] bool has_masks() const { return !masks_.empty(); }
  /// The reading, made in `store`.
  [[nodiscard]] std::optional<term::TermId> number(Literal literal, term::Store& store) const;
  /// One sentence for each reading.
  [[nodiscard]] std::vector<std::string> assumptions() const;

 private:
  struct Closed {
    std::shared_ptr<const term::Store> store;
    term::TermId term;
  };

  std::map<Literal, Closed> numbers_;
  std::set<Literal> used_;
  std::set<Literal> masks_;
};

/// Applies readings to the pairs of one store.
class AsRead {
 public:
  AsRead(term::Store& store, Readings readings, const Budget& budget);
  AsRead(const AsRead&) = delete;
  AsRead& operator=(const AsRead&) = delete;

  [[nodiscard]] const Readings& readings() const { return readings_; }
  /// A mask is minus infinity only on its way into an exponential: see `Masks`. A side that it would make infinite or
  /// NaN keeps it, and so does a comparison with it.
  [[nodiscard]] reduce::CellPair operator()(reduce::CellPair pair);

 private:
  term::TermId apply(term::TermId root);
  std::optional<term::TermId> as_number(term::TermId term);
  [[nodiscard]] bool tests_a_mask(term::TermId term) const;
  [[nodiscard]] bool is_mask(term::TermId term) const;

  term::Store& store_;
  Readings readings_;
  Masks masks_;
  prove::Substitution numbers_;
  prove::Substitution infinities_;
};

}  // namespace kerneq::literals
