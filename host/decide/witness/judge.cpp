#include "decide/witness/judge.h"

#include <algorithm>

#include "decide/exact/operations.h"
#include "term/ops.h"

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

/// Whether a value is above 0, or is a zero that the machine makes +0. Inputs are +0, and so is what cancels.
bool has_clear_sign_bit(Evaluator& evaluator, Evaluator::Position position, int& effort) {
  if (!evaluator.value(position).is_zero()) return evaluator.value(position).sign() == 1;
  const term::TermId term = evaluator.cone().term(position);
  const std::span<const Evaluator::Position> in = evaluator.cone().operands(position);
  const Op op = evaluator.store().op(term);
  if (evaluator.store().is_input(term)) return true;
  if (--effort < 0) return false;
  const auto is_clear = [&](Evaluator::Position operand) { return has_clear_sign_bit(evaluator, operand, effort); };
  const auto is_not_minus_zero = [&](Evaluator::Position x) { return !evaluator.value(x).is_zero() || is_clear(x); };
  const auto is_clear_product = [&](std::size_t i) {
    return in[i] == in[i + 1] || (is_clear(in[i]) && is_clear(in[i + 1]));
  };
  if (op == Op::abs || op == Op::exp || op == Op::exp2 || op == Op::log || op == Op::log2) return true;
  if (op == Op::from_signed || op == Op::from_unsigned) return true;
  if (op == Op::sqrt || op == Op::pow || (term::function_of(op).parity == term::Parity::odd && op != Op::rint))
    return is_clear(in[0]);
  if (op == Op::multiply || op == Op::divide) return is_clear_product(0);
  if (op == Op::subtract) return is_not_minus_zero(in[0]);
  if (op == Op::add) return std::ranges::any_of(in, is_not_minus_zero);
  if (op == Op::max || op == Op::min) return std::ranges::all_of(in, is_not_minus_zero);
  if (op == Op::select) return is_clear(in[evaluator.value(in[0]).is_true() ? 1 : 2]);
  for (std::size_t i = 0; op == Op::sum && i < in.size(); i += 2) {
    if ((!evaluator.value(in[i]).is_zero() && !evaluator.value(in[i + 1]).is_zero()) || is_clear_product(i))
      return true;
  }
  return false;
}

}  // namespace

bool is_apart_at_either_zero(Evaluator& evaluator, CellPair pair) {
  constexpr std::size_t kMostZeros = 6;
  constexpr int kEffort = 256;
  if (!pair.reference.has(term::TermId::kPartial) && !pair.candidate.has(term::TermId::kPartial)) return true;
  std::vector<Evaluator::Position> zeros;
  std::vector<std::pair<Evaluator::Position, std::size_t>> poles;
  for (Evaluator::Position position = 0; position < evaluator.cone().size(); ++position) {
    const Op op = evaluator.store().op(evaluator.cone().term(position));
    if ((op != Op::divide && op != Op::pow) || !evaluator.value(position).is_infinite()) continue;
    const Evaluator::Position zero = evaluator.cone().operands(position)[op == Op::divide ? 1 : 0];
    int effort = kEffort;
    if (!evaluator.value(zero).is_zero() || has_clear_sign_bit(evaluator, zero, effort)) continue;
    if (std::ranges::find(zeros, zero) == zeros.end()) zeros.push_back(zero);
    if (zeros.size() > kMostZeros) return false;
    poles.emplace_back(position, std::ranges::find(zeros, zero) - zeros.begin());
  }
  for (unsigned negative = 1; negative < 1U << zeros.size(); ++negative) {
    Detour detour(evaluator);
    for (const auto& [pole, zero] : poles) {
      if ((negative >> zero & 1U) != 0)
        detour.replace(pole, exact::real_unary(Op::negate, evaluator.value(pole), evaluator.precision()));
    }
    if (compare(evaluator, pair) == Finding::nothing) return false;
  }
  return true;
}

std::vector<term::TermId> roots_of(CellPair pair, const Demand& demand) {
  std::vector roots{pair.reference, pair.candidate};
  for (const CellPair& other : demand.also) roots.insert(roots.end(), {other.reference, other.candidate});
  return roots;
}

Finding judge(Evaluator& evaluator, CellPair pair, const Demand& demand) {
  const auto is_apart = [&](CellPair sides) { return compare(evaluator, sides) != Finding::nothing; };
  if (!is_apart(pair) || !std::ranges::all_of(demand.also, is_apart)) return Finding::nothing;
  // This takes a pass over the cone, which a search is spared where it is least likely to matter.
  if (compare(evaluator, pair) == Finding::not_finite && !is_apart_at_either_zero(evaluator, pair))
    return Finding::nothing;
  std::vector<Margin> margins{{evaluator, pair}};
  for (const CellPair& other : demand.also) margins.emplace_back(evaluator, other);
  for (const auto& [literal, radius] : demand.loose) {
    if (std::ranges::any_of(margins, &Margin::is_lost)) break;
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
  return std::ranges::min(margins, {}, &Margin::finding).finding();
}

}  // namespace kerneq::witness
