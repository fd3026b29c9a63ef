// Separates a marked term into the inputs on which a mark reaches it, and its value on all other inputs.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <vector>

#include "term/store.h"

namespace kerneq::term {

class Marks {
 public:
  using Filter = std::function<bool(std::uint64_t cause)>;

  /// Only marks that pass the filter count towards `reached`; by default, all do.
  explicit Marks(Store& store, Filter filter = {}) : store_(store), filter_(std::move(filter)) {}

  /// The unmarked condition under which the term depends on a mark.
  [[nodiscard]] TermId reached(TermId term) { return separate(term).reached; }
  /// An unmarked term that equals `term` wherever no mark is reached.
  [[nodiscard]] TermId clean(TermId term) { return separate(term).clean; }
  /// The condition under which two terms may hold different values. A mark may hold anything.
  [[nodiscard]] TermId may_differ(TermId a, TermId b);

 private:
  struct Parts {
    TermId reached;
    TermId clean;
  };

  Parts separate(TermId term);
  [[nodiscard]] Parts known(TermId term) const;
  Parts combine(TermId term);
  Parts combine_select(TermId term);

  Store& store_;
  Filter filter_;
  absl::flat_hash_map<TermId, Parts> parts_;
};

/// The causes of the marks in a term, each once, in the order of its operands.
[[nodiscard]] std::vector<std::uint64_t> causes_in(const Store& store, TermId term);

}  // namespace kerneq::term
