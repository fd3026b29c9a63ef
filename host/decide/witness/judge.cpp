#include "decide/witness/judge.h"

#include <algorithm>

#include "decide/exact/operations.h"

namespace kerneq::witness {
namespace {

using exact::Evaluator;
using exact::Value;
using reduce::CellPair;
using term::Op;

/// Changes leaves for a while.
class Detour {
 public:
  explicit Detour(Evaluator& evaluator) : evaluator_(evaluator) {}
  Detour(const Detour&) = delete;
  Detour& operator=(const Detour&) = delete;
  ~Detour() {
    for (auto saved = saved_.rbegin(); saved != saved_.rend(); ++saved) {
      evaluator_.replace(saved->first, std::move(saved->second));
    }
  }

  void replace(Evaluator::Position leaf, Value value) {
    saved_.emplace_back(leaf, evaluator_.leaf(leaf));
    evaluator_.replace(leaf, std::move(value));
  }

  /// Moves a literal, and with it the inputs that sit on it or on its negation.
  void shift(Evaluator::Position literal, double distance) {
    const exact::Rational from = evaluator_.leaf(literal).rational();
    const exact::Rational to = from + exact::Rational::of(distance);
    const exact::Rational opposite = -from;
    replace(literal, Value(to));
    for (const Evaluator::Position variable : evaluator_.variables()) {
      const Value& input = evaluator_.leaf(variable);
      if (!input.is_rational() || input.is_zero()) continue;
      if (input.rational() == from) {
        replace(variable, Value(to));
      } else if (input.rational() == opposite) {
        replace(variable, Value(-to));
      }
    }
  }

 private:
  Evaluator& evaluator_;
  std::vector<std::pair<Evaluator::Position, Value>> saved_;
};

Finding compare(Evaluator& evaluator, CellPair pair) {
  const Value& reference = evaluator.value(pair.reference);
  const Value& candidate = evaluator.value(pair.candidate);
  if (!reference.is_known() || !candidate.is_known()) return Finding::nothing;
  if (pair.reference.sort() != term::Sort::real) {
    return reference.identical(candidate) ? Finding::nothing : Finding::finite;
  }
  if (!reference.is_finite() && !reference.is_written_infinity()) return Finding::nothing;
  if (!exact::compare_reals(Op::differs, reference, candidate, evaluator.precision()).is_true())
    return Finding::nothing;
  return reference.is_finite() && candidate.is_finite() ? Finding::finite : Finding::not_finite;
}

/// How far a separated pair's difference stands out from what the literals explain.
class Margin {
 public:
  Margin(Evaluator& evaluator, CellPair pair)
      : evaluator_(&evaluator), pair_(pair), finding_(compare(evaluator, pair)) {
    if (has_size()) difference_ = difference();
  }

  [[nodiscard]] bool is_lost() const { return finding_ == Finding::nothing; }

  /// Looks at the pair while a literal is moved.
  void observe() {
    if (is_lost()) return;
    if (compare(*evaluator_, pair_) != finding_) finding_ = Finding::nothing;
    if (has_size()) change_ = apply(Op::max, change_, size(apply(Op::subtract, difference(), difference_)));
  }

  void finish_literal() {
    explained_ = apply(Op::add, explained_, change_);
    change_ = Value::of(0);
  }

  [[nodiscard]] Finding finding() const {
    if (!has_size() || explained_.is_zero()) return finding_;
    const Value stands_out = exact::compare_reals(Op::less, explained_, size(difference_), evaluator_->precision());
    return stands_out.is_true() ? finding_ : Finding::nothing;
  }

 private:
  [[nodiscard]] bool has_size() const {
    return finding_ == Finding::finite && pair_.reference.sort() == term::Sort::real;
  }
  [[nodiscard]] Value apply(Op op, const Value& x, const Value& y) const {
    return exact::real_binary(op, x, y, evaluator_->precision());
  }
  [[nodiscard]] Value size(const Value& x) const { return exact::real_unary(Op::abs, x, evaluator_->precision()); }
  [[nodiscard]] Value difference() const {
    return apply(Op::subtract, evaluator_->value(pair_.candidate), evaluator_->value(pair_.reference));
  }

  Evaluator* evaluator_;
  CellPair pair_;
  Finding finding_;
  Value difference_;
  Value change_ = Value::of(0);
  Value explained_ = Value::of(0);
};

}  // namespace

std::vector<term::TermId> roots_of(CellPair pair, const Demand& demand) {
  std::vector roots{pair.reference, pair.candidate};
  for (const CellPair& other : demand.also) roots.insert(roots.end(), {other.reference, other.candidate});
  return roots;
}

std::vector<Finding> judge_each(Evaluator& evaluator, std::span<const CellPair> pairs,
                                std::span<const LooseLiteral> loose) {
  std::vector<Margin> margins;
  margins.reserve(pairs.size());
  for (const CellPair& pair : pairs) margins.emplace_back(evaluator, pair);
  for (const auto& [literal, radius] : loose) {
    if (std::ranges::all_of(margins, &Margin::is_lost)) break;
    if (!evaluator.cone().contains(literal)) continue;
    const Evaluator::Position position = evaluator.cone().position(literal);
    if (!evaluator.leaf(position).is_rational()) continue;
    for (const double distance : {-radius, radius}) {
      Detour detour(evaluator);
      detour.shift(position, distance);
      for (Margin& margin : margins) margin.observe();
    }
    for (Margin& margin : margins) margin.finish_literal();
  }
  std::vector<Finding> findings(pairs.size());
  std::ranges::transform(margins, findings.begin(), &Margin::finding);
  return findings;
}

Finding judge(Evaluator& evaluator, CellPair pair, const Demand& demand) {
  const auto is_apart = [&](CellPair sides) { return compare(evaluator, sides) != Finding::nothing; };
  if (!is_apart(pair) || !std::ranges::all_of(demand.also, is_apart)) return Finding::nothing;
  Finding worst = Finding::finite;
  if (!demand.readings.empty()) {
    Detour detour(evaluator);
    for (const auto& [literal, value] : demand.readings) {
      if (evaluator.cone().contains(literal)) detour.replace(evaluator.cone().position(literal), value);
    }
    worst = compare(evaluator, pair);
    if (worst == Finding::nothing) return worst;
  }
  std::vector<CellPair> pairs = demand.also;
  pairs.push_back(pair);
  return std::min(worst, std::ranges::min(judge_each(evaluator, pairs, demand.loose)));
}

}  // namespace kerneq::witness
