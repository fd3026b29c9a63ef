// Finds where a very negative literal masks the argument of an exponential.
//
// It must be added to the argument or selected as it, and whatever scales it on the way must leave it large. Any other
// use of the same number, as a rate or as a clamp outside the exponential, is just that number.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <set>
#include <utility>

#include "base/budget.h"
#include "decide/prove/ranges.h"
#include "term/store.h"

namespace kerneq::literals {

class Masks {
 public:
  Masks(const term::Store& store, const Budget& budget) : store_(store), budget_(budget), ranges_(store, budget) {}

  /// Adds the uses under a root. What earlier roots share with it is not looked at again.
  void look_under(term::TermId root);

  /// Whether that operand of `user` is such a literal.
  [[nodiscard]] bool is_use(term::TermId user, term::TermId operand) const { return uses_.contains({user, operand}); }
  [[nodiscard]] const std::set<term::TermId>& all() const { return all_; }
  /// Without those that only take part in a maximum, which need not be small where they are.
  [[nodiscard]] const std::set<term::TermId>& direct() const { return direct_; }

 private:
  /// How a term reaches the argument of an exponential.
  struct Way {
    term::TermId user;
    term::TermId term;
    double scale = 1;  ///< the least size of its factor there
    bool direct = true;
  };

  void follow(term::TermId exponential);
  void go_down(const Way& way, std::vector<Way>& stack);

  const term::Store& store_;
  const Budget& budget_;
  prove::Ranges ranges_;
  absl::flat_hash_set<term::TermId> searched_;
  absl::flat_hash_set<std::pair<term::TermId, bool>> followed_;
  absl::flat_hash_set<std::pair<term::TermId, term::TermId>> uses_;
  std::set<term::TermId> all_;
  std::set<term::TermId> direct_;
};

}  // namespace kerneq::literals
