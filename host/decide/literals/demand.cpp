#include "decide/literals/demand.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/types.h"
#include "decide/literals/match.h"
#include "decide/prove/substitution.h"
#include "term/ops.h"

namespace kerneq::literals {
namespace {

using term::Op;
using term::TermId;

/// This many literals that the other program lacks may be a fitted polynomial.
constexpr std::size_t kFittedLiterals = 3;
/// Fitted coefficients stray this many units in the last place from the series, and the result from the function.
constexpr double kCoefficientUlps = 256;
constexpr double kResultUlps = 16;
/// What an approximation flushes to 0, and far more than a finite mask lets through.
constexpr double kNegligible = 0x1p-120;

/// Gives each function of the maths library an error, which what follows it may magnify: 1 + erf(x) does.
reduce::CellPair with_inexact_functions(term::Store& store, reduce::CellPair pair, TermId error, const Budget& budget) {
  prove::Substitution perturb(store, budget, nullptr, [&](TermId term) {
    if (term.is_variable() || term.has(TermId::kNonFinite)) return term;
    // `exp2` and `sqrt` are instructions, which a kernel has no reason to fit.
    const Op op = store.op(term);
    const bool is_fitted = op == Op::pow || (term::function_of(op).ulps != 0 && op != Op::exp2 && op != Op::sqrt);
    return is_fitted ? store.make(Op::multiply, term, store.make(Op::add, term::kOne, error)) : term;
  });
  return {perturb.apply(pair.reference), perturb.apply(pair.candidate)};
}

/// Demands that the sides differ by more than `relative` of the candidate plus a negligible amount.
void add_margin(term::Store& store, reduce::CellPair pair, double relative, witness::Demand& demand,
                const Budget& budget) {
  if (pair.candidate.sort() != term::Sort::real) return;
  const TermId nearly_zero = store.literal(Type::f64, 0x1.5555555555555p-1000);
  demand.loose.push_back({nearly_zero, kNegligible});
  if (relative != 0) {
    const TermId error = store.literal(Type::f64, 0x1.7777777777777p-1000);
    demand.loose.push_back({error, relative});
    pair = with_inexact_functions(store, pair, error, budget);
    const TermId also_nearly_zero = store.literal(Type::f64, 0x1.3333333333333p-1000);
    demand.loose.push_back({also_nearly_zero, relative});
    pair.candidate = store.make(Op::multiply, pair.candidate, store.make(Op::add, term::kOne, also_nearly_zero));
  }
  demand.also.push_back({pair.reference, store.make(Op::add, pair.candidate, nearly_zero)});
}

/// The pair with a twin for each loose literal outside its jumps, if one is under a jump. Only the twins are loose
/// then, since no reading explains a difference that comes through a jump.
reduce::CellPair with_twins(term::Store& store, reduce::CellPair pair, std::map<TermId, double>& radii,
                            const Budget& budget) {
  std::map<TermId, double> of_twins;
  const auto twin_of = [&](TermId literal) -> std::optional<TermId> {
    if (!radii.contains(literal)) return std::nullopt;
    const double value = *store.literal_value(literal);
    const double next = std::nextafter(value, 0);
    const TermId twin = store.literal(Type::f64, next);
    of_twins[twin] = radii.at(literal) + std::fabs(value - next);
    return twin;
  };
  OutsideJumps outside(store, twin_of, budget);
  const reduce::CellPair twinned{outside.applied(pair.reference), outside.applied(pair.candidate)};
  const auto keeps_one = [&](TermId side) {
    return std::ranges::any_of(survey(store, side, budget).literals, [&](TermId x) { return radii.contains(x); });
  };
  if (!keeps_one(twinned.reference) && !keeps_one(twinned.candidate)) return pair;
  radii = std::move(of_twins);
  return twinned;
}

}  // namespace

witness::Demand demand_for(term::Store& store, reduce::CellPair pair, const Readings& readings, const Budget& budget) {
  const std::array sides{survey(store, pair.reference, budget), survey(store, pair.candidate, budget)};
  std::map<TermId, double> radii;
  double relative = 0;
  for (const std::size_t side : {0U, 1U}) {
    std::vector<Literal> own = inexact_literals(store, sides[side], sides[1 - side]);
    std::erase_if(own, [](Literal literal) { return literal.is_narrow(); });
    for (const TermId term : sides[side].literals) {
      const Literal literal = Literal::of(store, term);
      if (literal.is_exact()) continue;
      const bool fitted = own.size() >= kFittedLiterals && std::ranges::find(own, literal) != own.end();
      radii[term] = fitted ? kCoefficientUlps * literal.ulp() : literal.radius();
      if (fitted) relative = std::max(relative, std::ldexp(kResultUlps, 1 - precision(literal.format)));
    }
  }

  Readings widest = with_folds(store, sides, readings, budget);
  const bool may_mask = sides[0].very_negative || sides[1].very_negative;
  if (may_mask) widest.mask(Masks::extended(store, pair, readings.masking(), budget));
  const bool jumps = !radii.empty() && (sides[0].jumps || sides[1].jumps);
  const reduce::CellPair loose = jumps ? with_twins(store, pair, radii, budget) : pair;

  witness::Demand demand;
  for (const auto& [term, radius] : radii) demand.loose.push_back({term, radius});
  for (const reduce::CellPair other : {AsRead(store, widest, budget)(pair), loose}) {
    if (other.reference != pair.reference || other.candidate != pair.candidate) demand.also.push_back(other);
  }
  if (relative != 0 || may_mask) add_margin(store, loose, relative, demand, budget);
  return demand;
}

}  // namespace kerneq::literals
