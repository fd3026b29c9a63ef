// Follows words that are put together from conditions, as ballots and counts of votes are.
//
// Z3 does not see that a bit of a ballot is one lane's condition, or that a count of 32 votes is small, and without
// that it has to compare adders bit by bit.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "decide/smt/facts.h"
#include "term/store.h"

namespace kerneq::smt {

class Votes {
 public:
  Votes(Facts& facts, const term::Store& store) : facts_(facts), store_(store) {}

  /// A formula equal to `value`, which is that of the word, in a form that alike words share. Operands come first.
  /// `condition` is that of a select.
  [[nodiscard]] z3::expr restate(term::TermId word, const z3::expr& value, const std::optional<z3::expr>& condition);
  /// A comparison of a count of votes with another or with a constant, in linear arithmetic. None for other words.
  [[nodiscard]] std::optional<z3::expr> compare(term::Op op, term::TermId x, term::TermId y);

 private:
  /// A condition for each bit, the lowest first. Empty if they are not known.
  using Bits = std::vector<z3::expr>;

  [[nodiscard]] Bits known_bits(term::TermId word) const;
  [[nodiscard]] Bits derive_bits(term::TermId word, const std::optional<z3::expr>& condition) const;
  [[nodiscard]] std::optional<z3::expr> count(term::TermId word);
  [[nodiscard]] std::uint64_t known_limit(term::TermId word) const;
  [[nodiscard]] std::uint64_t derive_limit(term::TermId word) const;

  Facts& facts_;
  const term::Store& store_;
  absl::flat_hash_map<term::TermId, Bits> bits_;
  /// The greatest unsigned value of each word.
  absl::flat_hash_map<term::TermId, std::uint64_t> limits_;
  /// The sums of small words with known bits, as reals.
  absl::flat_hash_map<term::TermId, z3::expr> counts_;
};

}  // namespace kerneq::smt
