// Gives a quantised value one form: a real, clamped once, and converted last.
//
// Kernels clamp before rounding or after it, as floats or as integers, or let a conversion saturate. Z3 needs seconds
// to see through a conversion of 32 bits, for each cell.
#pragma once

#include <optional>

#include "decide/prove/ranges.h"
#include "decide/prove/substitution.h"

namespace kerneq::prove {

class Clamps {
 public:
  Clamps(term::Store& store, Ranges& ranges, const Budget& budget)
      : store_(store),
        ranges_(ranges),
        rewrite_(store, budget, nullptr, [this](term::TermId term) { return merged(term).value_or(term); }) {}
  Clamps(const Clamps&) = delete;
  Clamps& operator=(const Clamps&) = delete;

  /// The same function, wherever its partial operations are defined.
  [[nodiscard]] term::TermId in_one_form(term::TermId root) { return rewrite_.apply(root); }

 private:
  /// min(max(core, low), high), where the bounds are integers or infinite.
  struct Clamp {
    term::TermId core;
    double low;
    double high;

    [[nodiscard]] Clamp within(double least, double most) const;
  };

  [[nodiscard]] std::optional<term::TermId> merged(term::TermId term);
  [[nodiscard]] std::optional<term::TermId> merged_choice(term::TermId select);
  [[nodiscard]] std::optional<term::TermId> merged_sum(term::TermId sum);
  [[nodiscard]] Clamp of_real(term::TermId real);
  [[nodiscard]] std::optional<Clamp> of_word(term::TermId word);
  [[nodiscard]] std::optional<Clamp> of_word(term::TermId word, bool is_signed);
  [[nodiscard]] Clamp shifted(const Clamp& clamp, double distance);
  [[nodiscard]] term::TermId as_real(const Clamp& clamp);
  [[nodiscard]] std::optional<term::TermId> as_word(const Clamp& clamp, unsigned width);

  term::Store& store_;
  Ranges& ranges_;
  Substitution rewrite_;
};

}  // namespace kerneq::prove
