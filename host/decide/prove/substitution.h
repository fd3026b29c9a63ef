// Rebuilds terms in their own store with some nodes replaced. What does not change keeps its id.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <functional>
#include <optional>

#include "base/budget.h"
#include "term/store.h"
#include "term/table.h"

namespace kerneq::prove {

/// The operation of a node that is no leaf, on the images of its operands, variables included.
[[nodiscard]] term::TermId with_operands(term::Store& store, term::TermId term,
                                         absl::FunctionRef<term::TermId(term::TermId)> image);

class Substitution {
 public:
  /// Is asked about nodes from the top down, and never about variables. What it gives is used as it is.
  using Replace = std::function<std::optional<term::TermId>(term::TermId)>;

  /// Is given each other node once its operands are replaced.
  using Rewrite = std::function<term::TermId(term::TermId)>;

  /// Is asked about a node and one of its operands, and replaces that operand there alone.
  using ReplaceUse = std::function<std::optional<term::TermId>(term::TermId user, term::TermId operand)>;

  /// Any of the functions may be null.
  Substitution(term::Store& store, const Budget& budget, Replace replace, Rewrite rewrite = nullptr,
               ReplaceUse replace_use = nullptr)
      : store_(store),
        budget_(budget),
        replace_(std::move(replace)),
        rewrite_(std::move(rewrite)),
        replace_use_(std::move(replace_use)) {}

  [[nodiscard]] term::TermId apply(term::TermId root);

 private:
  [[nodiscard]] term::TermId image(term::TermId term) const { return term.is_variable() ? term : images_[term]; }
  term::TermId rebuild(term::TermId term);

  term::Store& store_;
  const Budget& budget_;
  Replace replace_;
  Rewrite rewrite_;
  ReplaceUse replace_use_;
  term::Table<term::TermId> images_{term::TermId(~std::uint64_t{0})};
};

}  // namespace kerneq::prove
