// Finds where a very negative literal masks the argument of an exponential.
//
// It must be added to the argument or selected as it, and whatever scales it on the way must leave it large. Any other
// use of the same number, as a rate or as a clamp outside the exponential, is just that number. So is any
// other use of a value that the literal masks, unless that is a maximum, which a log-sum-exp adds back.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <set>
#include <utility>
#include <vector>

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
  /// Whether that operand is masked on its way to an exponential, but `user` needs it as the number that it is.
  [[nodiscard]] bool is_other_use(term::TermId user, term::TermId operand) const;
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

  /// The very negative literals that a term may hold.
  struct Load {
    double size;  ///< the least, with its factors
    bool direct;  ///< whether one takes part in no maximum
  };

  void weigh(term::TermId term);
  [[nodiscard]] bool is_followed(term::TermId term) const {
    return followed_.contains({term, true}) || followed_.contains({term, false});
  }
  void follow(term::TermId exponential);
  void go_down(const Way& way, std::vector<Way>& stack);

  const term::Store& store_;
  const Budget& budget_;
  prove::Ranges ranges_;
  absl::flat_hash_set<term::TermId> searched_;
  absl::flat_hash_set<std::pair<term::TermId, bool>> followed_;
  absl::flat_hash_set<std::pair<term::TermId, term::TermId>> uses_;
  absl::flat_hash_map<term::TermId, Load> loads_;
  absl::flat_hash_set<std::pair<term::TermId, term::TermId>> shrunk_;  ///< a user, and the load that it makes small
  std::set<term::TermId> all_;
  std::set<term::TermId> direct_;
};

}  // namespace kerneq::literals
