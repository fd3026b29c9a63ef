// The range of each term under the tensors' bounds, and which partial operations that shows to be defined.
//
// A range holds where everything under the term is defined. Only a term that is not doubtful is so everywhere.
// In a loop's body both hold in every turn, however many there are.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "base/budget.h"
#include "decide/prove/dominance.h"
#include "decide/prove/interval.h"
#include "term/loops.h"
#include "term/store.h"

namespace kerneq::prove {

/// What a partial operation needs of one operand.
enum class Need : std::uint8_t {
  nonzero,
  nonnegative,
  positive,
  in_domain,        ///< of the operation's `Function`, where that is no matter of sign
  finite_encoding,  ///< a word that encodes neither an infinity nor NaN
};

[[nodiscard]] constexpr bool is_on_sign(Need need) {
  return need == Need::nonzero || need == Need::nonnegative || need == Need::positive;
}

struct Obligation {
  term::TermId operation;
  term::TermId operand;
  Need need = Need::nonzero;
};

/// None for an operation that is defined everywhere.
[[nodiscard]] std::optional<Obligation> obligation_of(const term::Store& store, term::TermId term);

class Ranges {
 public:
  /// The store may grow.
  Ranges(const term::Store& store, const Budget& budget);
  /// With other ranges for the elements of the tensors.
  Ranges(const term::Store& store, const Budget& budget, std::vector<Interval> tensors) : Ranges(store, budget) {
    tensors_ = std::move(tensors);
  }

  /// Of a real, or of a word's signed value.
  [[nodiscard]] Interval range(term::TermId term);
  [[nodiscard]] bool met(const Obligation& obligation);
  /// Whether an obligation in the term's cone is not met.
  [[nodiscard]] bool doubtful(term::TermId term);
  [[nodiscard]] Dominance& dominance() { return dominance_; }

 private:
  struct Entry {
    Interval range;
    bool known = false;
    bool doubtful = false;
  };

  const Entry& entry(term::TermId node);
  void note_new_nodes();
  /// Appends what it finds out about to `found`, if the store has loops. What is carried gets its initial range.
  void explore(term::TermId root, std::vector<term::TermId>& found);
  void find_invariants(std::vector<term::TermId> found);
  [[nodiscard]] Entry from_operands(term::TermId node);
  [[nodiscard]] Entry from_recurrences(term::TermId carried, bool with_later_turns) const;
  [[nodiscard]] Interval known(term::TermId term) const;

  const term::Store& store_;
  const Budget& budget_;
  Dominance dominance_;
  std::vector<Interval> tensors_;
  std::vector<Entry> entries_;
  /// By what they carry. A rewrite of a loop gives that a second one.
  absl::flat_hash_map<term::TermId, std::vector<term::Recurrence>> recurrences_;
};

}  // namespace kerneq::prove
