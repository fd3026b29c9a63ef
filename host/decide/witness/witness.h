// Confirmed inputs: one that separates a pair of terms, and one that makes a condition true.
//
// Only `confirm` makes either, by exact evaluation of the uncut terms on an input that the tensors allow.
// A pair is separated where its sides are different values. Infinities and NaN are values, and all NaNs are one. A
// difference that hangs on the sign of a zero, which terms do not keep, separates nothing.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/budget.h"
#include "decide/exact/value.h"
#include "reduce/classes.h"
#include "term/store.h"

namespace kerneq::witness {

/// A literal that may stand for any number within `radius` of it.
struct LooseLiteral {
  term::TermId literal;
  double radius = 0;
};

/// What a witness must do besides separating its pair.
struct Demand {
  /// Pairs that it separates too.
  std::vector<reduce::CellPair> also;
  /// Each difference exceeds the sum of the changes in it when these literals move by their radii, one at a time.
  /// A literal moves on both sides at once, and inputs that equal it move with it, so one that plays the same part in
  /// both explains next to nothing.
  std::vector<LooseLiteral> loose;

  /// 0 for a literal that is not loose.
  [[nodiscard]] double radius_of(term::TermId literal) const;
};

class Separation {
 public:
  [[nodiscard]] static std::optional<Separation> confirm(const term::Store& store, reduce::CellPair pair,
                                                         const Demand& demand, const Inputs& inputs,
                                                         const Budget& budget);

  [[nodiscard]] const Inputs& inputs() const { return inputs_; }
  /// Exact where rational, and otherwise with enough digits to differ. `signed_words` is for a pair of words.
  [[nodiscard]] std::string reference_value(bool signed_words = true) const { return text(reference_, signed_words); }
  [[nodiscard]] std::string candidate_value(bool signed_words = true) const { return text(candidate_, signed_words); }

 private:
  Separation() = default;
  [[nodiscard]] std::string text(const exact::Value& value, bool signed_words) const;

  Inputs inputs_;
  exact::Value reference_;
  exact::Value candidate_;
  unsigned width_ = 0;
  int digits_ = 0;
};

class Satisfaction {
 public:
  [[nodiscard]] static std::optional<Satisfaction> confirm(const term::Store& store, term::TermId condition,
                                                           const Inputs& inputs, const Budget& budget);

  [[nodiscard]] const Inputs& inputs() const { return inputs_; }

 private:
  explicit Satisfaction(Inputs inputs) : inputs_(std::move(inputs)) {}

  Inputs inputs_;
};

/// Whether a witness's input separates this pair too, at the first precision.
[[nodiscard]] bool separates(const term::Store& store, reduce::CellPair pair, const Inputs& inputs,
                             const Budget& budget);

}  // namespace kerneq::witness
