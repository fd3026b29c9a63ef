// Bounds the ratio of two reals in a region where one is a limit of the other.
//
// Each real is estimated as a narrow interval times a product of powers of *atoms*, which are terms taken as they are.
// For x >= 20, `1 + exp(x)` is [1, 1 + 2.1e-9] exp(x), so its logarithm is [1, 1 + 1.1e-10] x. Atoms cancel in a ratio,
// which intervals alone cannot see. An estimate holds wherever the term's partial operations are defined.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>

#include "decide/prove/ranges.h"
#include "term/store.h"

namespace kerneq::prove {

/// The inputs at which each of some reals is in its interval.
using Region = std::map<term::TermId, Interval>;

/// Whether its members are alike to within that part of them, as those of a constant's range are.
[[nodiscard]] bool is_narrow(const Interval& x, double width = 0x1p-23);

class Estimates {
 public:
  Estimates(const term::Store& store, Ranges& ranges, const Region& region)
      : store_(store), ranges_(ranges), region_(region) {}

  /// An e such that |x - y| <= e |y| throughout the region. It is infinite if none is found.
  [[nodiscard]] double relative_gap(term::TermId x, term::TermId y);

 private:
  struct Estimate {
    Interval factor{1, 1};
    std::map<term::TermId, int> powers;
  };
  struct Entry {
    Estimate estimate;
    Interval range;
  };

  [[nodiscard]] Entry entry(term::TermId term);
  [[nodiscard]] std::optional<Estimate> of_operation(term::TermId term);
  [[nodiscard]] std::optional<Estimate> of_sum(term::TermId sum);
  [[nodiscard]] std::optional<Estimate> of_logarithm(term::TermId argument);
  /// The operand that a select or an extremum takes throughout the region.
  [[nodiscard]] std::optional<term::TermId> taken(term::TermId choice);
  /// None unless their ranges lie apart.
  [[nodiscard]] std::optional<bool> is_below(term::TermId x, term::TermId y);
  [[nodiscard]] std::optional<bool> holds(term::TermId condition, int depth);

  [[nodiscard]] static Estimate product(Estimate x, const Estimate& y, int exponent = 1);
  [[nodiscard]] std::optional<Estimate> sum(const Estimate& x, const Estimate& y) const;
  /// An interval that holds an r with x = r y, at each input. Unbounded if y may be 0 where x is not.
  [[nodiscard]] Interval ratio(const Estimate& x, const Estimate& y) const;

  const term::Store& store_;
  Ranges& ranges_;
  const Region& region_;
  absl::flat_hash_map<term::TermId, Entry> entries_;
  unsigned depth_ = 0;
};

}  // namespace kerneq::prove
