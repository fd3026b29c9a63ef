// Reads terms as forms, bottom-up, and remembers them, so that what classes share is read once.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "decide/prove/algebra.h"
#include "decide/prove/logic.h"
#include "term/store.h"

namespace kerneq::prove {

enum class Care : std::uint8_t {
  quick,     ///< a dot product of variables is an atom, which is enough where both programs compute it alike
  thorough,  ///< it is multiplied out, and small polynomials are factorised
};

/// Any call may throw `GaveUp`.
class Reader {
 public:
  Reader(const term::Store& store, const Budget& budget, Care care);

  [[nodiscard]] Algebra& algebra() { return algebra_; }
  /// Of a real or a word. An infinity or NaN is an atom, since it is only ever an arm of the outer selects.
  [[nodiscard]] Form form(term::TermId term);
  [[nodiscard]] Truth truth(term::TermId condition);

 private:
  struct Forms;

  void read(term::TermId root);
  Form known(term::TermId term);
  Truth known_truth(term::TermId condition);
  Form opaque(term::TermId term, Interval range);
  Form read_sum(term::TermId term);
  Form read_select(term::TermId select);
  Form compared_value(term::TermId comparison, term::TermId operand);

  const term::Store& store_;
  Care care_;
  Algebra algebra_;
  std::vector<Interval> tensors_;
  /// A comparison has none until it is needed: those that only pick a maximum never are.
  absl::flat_hash_map<term::TermId, std::optional<Form>> forms_;
};

}  // namespace kerneq::prove
