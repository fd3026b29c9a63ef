// Finds the narrow floats that code decodes by hand: with a table, a formula, or a trick on the bits of a wider float.
//
// Such a real depends on at most eight bits of one input, so it is tried on every value of those. If each gives what
// `cvt` would, times one power of two, the real is replaced by that. So `table[byte & 15]` and `mma` have one term for
// an e2m1, and sums of their products can be compared.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "base/budget.h"
#include "term/store.h"

namespace kerneq::decide {

class Decodings {
 public:
  Decodings(term::Store& store, const Budget& budget) : store_(store), budget_(budget) {}

  /// A term with the same value at every input, if the node is such a real.
  [[nodiscard]] std::optional<term::TermId> recognised(term::TermId node);

 private:
  /// The bits of an integer input that a term depends on.
  struct Support {
    term::TermId variable;
    std::uint64_t bits = 0;
    bool is_wider = false;  ///< whether it depends on anything else
  };

  Support support(term::TermId term);
  Support from_operands(term::TermId node);

  term::Store& store_;
  const Budget& budget_;
  absl::flat_hash_map<term::TermId, Support> supports_;
};

}  // namespace kerneq::decide
