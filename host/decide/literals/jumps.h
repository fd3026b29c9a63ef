// Replaces literals, except where the least change in one could make the result jump.
//
// `x * 0.024390243f` is as good as `x / 41`, but under a floor they are 0 and 1 at x = 41. So nothing changes under a
// floor, a rounding, a conversion to an integer or a comparison. Two kinds of comparison are no jump: one that steers a
// select whose arms are proved to meet there, as in `z > 0 ? z : 0.01f * z`, and one with 0 of a term whose sign
// depends on no literal's size, as that of a sum of exponentials.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <optional>

#include "decide/prove/prover.h"
#include "decide/prove/ranges.h"
#include "decide/prove/substitution.h"

namespace kerneq::literals {

[[nodiscard]] bool may_jump(term::Op op);

class OutsideJumps {
 public:
  /// `replace` is given each finite literal, and must keep its sign.
  OutsideJumps(term::Store& store, prove::Substitution::Replace replace, const Budget& budget);
  OutsideJumps(const OutsideJumps&) = delete;
  OutsideJumps& operator=(const OutsideJumps&) = delete;

  [[nodiscard]] term::TermId applied(term::TermId root) { return substitution_.apply(root); }

 private:
  [[nodiscard]] bool jumps(term::TermId user, term::TermId operand);
  [[nodiscard]] bool keeps_its_truth(term::TermId comparison);
  [[nodiscard]] bool keeps_its_sign(term::TermId real);
  [[nodiscard]] bool is_continuous(term::TermId select);
  [[nodiscard]] bool arms_meet(term::TermId select, term::TermId part, term::TermId value);

  term::Store& store_;
  prove::Ranges ranges_;
  prove::Prover prover_;
  prove::Substitution substitution_;
  absl::flat_hash_map<term::TermId, bool> signs_kept_;
  absl::flat_hash_map<term::TermId, bool> continuous_;
};

}  // namespace kerneq::literals
