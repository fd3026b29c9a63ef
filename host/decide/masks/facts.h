// What the masks alone say of a term: under which of them it is 0, positive or undefined.
//
// Conditions are BDDs, so those that IEEE's rules for infinities pile up cancel, whatever their form.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "decide/prove/ranges.h"
#include "term/paths.h"

namespace kerneq::masks {

using term::Path;

/// Each of `zero`, `positive`, `spoiled` and `nan` holds at least where it is said to.
struct Fact {
  Path zero = Path::never;
  Path positive = Path::never;
  Path spoiled = Path::never;   ///< not finite
  Path doubtful = Path::never;  ///< it is finite everywhere else
  Path nan = Path::never;
  Path holds = Path::never;  ///< of a condition
  bool on_reals = false;     ///< whether a condition compares reals
  bool guarded = false;      ///< whether a real has a select in it
  bool has_power = false;    ///< or an exponential
  bool varies = true;        ///< false only for a real with no input in it
};

/// Thrown when the conditions have no small diagram, or working with them takes too long.
struct TooTangled {};

/// The factors of each product in a sum.
[[nodiscard]] std::vector<std::pair<term::TermId, term::TermId>> products_of(const term::Store& store,
                                                                             term::TermId sum);

class Facts {
 public:
  Facts(term::Store& store, prove::Ranges& ranges, const Budget& budget)
      : paths(store), store_(store), ranges_(ranges), budget_(budget) {}

  [[nodiscard]] Fact operator[](term::TermId term);
  /// Whether it depends on integers alone, such as the flags of masks.
  [[nodiscard]] bool is_guard(Path path) { return !(*this)[paths.condition(path)].on_reals; }
  [[nodiscard]] bool implies(Path a, Path b) { return without(a, b) == Path::never; }
  [[nodiscard]] Path without(Path a, Path b) { return paths.both(a, paths.negation(b)); }
  [[nodiscard]] Path choose(Path test, Path then, Path otherwise) {
    return then == otherwise ? then : paths.either(paths.both(test, then), without(otherwise, test));
  }
  /// The comparisons of integers that have been seen.
  [[nodiscard]] const std::vector<term::TermId>& guards() const { return guards_; }

  /// Counts work, and throws once there has been too much.
  void spend(std::size_t steps);

  /// Counts one level of recursion while it lives, and throws before the stack runs out.
  class Deeper {
   public:
    explicit Deeper(Facts& facts) : depth_(facts.depth_) {
      if (depth_ == kMostDepth) throw TooTangled{};
      ++depth_;
    }
    Deeper(const Deeper&) = delete;
    Deeper& operator=(const Deeper&) = delete;
    ~Deeper() { --depth_; }

   private:
    static constexpr int kMostDepth = 2000;
    int& depth_;
  };

  term::Paths paths;

 private:
  [[nodiscard]] Fact known(term::TermId term) const { return term.is_variable() ? Fact{} : facts_.at(term); }
  Fact of_condition(term::TermId term);
  Fact of_real(term::TermId term);
  Fact of_select(const term::Operands& operands);
  Fact of_partial(term::TermId term, const prove::Obligation& obligation);
  Fact sum(const Fact& x, const Fact& y);
  Fact product(const Fact& x, const Fact& y);

  term::Store& store_;
  prove::Ranges& ranges_;
  const Budget& budget_;
  absl::flat_hash_map<term::TermId, Fact> facts_;
  std::vector<term::TermId> guards_;
  std::size_t steps_ = 0;
  int depth_ = 0;
};

}  // namespace kerneq::masks
