#include "decide/prove/identities.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "decide/exact/evaluator.h"
#include "decide/prove/finiteness.h"

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

constexpr double kMaxExponent = 16;

/// A literal, or a quotient of two.
bool is_fraction(const term::Store& store, TermId term) {
  const auto is_literal = [&](TermId x) { return store.literal_value(x).has_value(); };
  return is_literal(term) || (store.op(term) == Op::divide && std::ranges::all_of(store.operands(term), is_literal));
}

std::optional<TermId> exact_fraction(term::Store& store, TermId term, const Budget& budget) {
  if (!std::ranges::all_of(store.operands(term), [&](TermId x) { return is_fraction(store, x); })) return std::nullopt;
  const exact::Value value = exact::evaluate(store, term, {}, budget);
  if (!value.is_rational() || value.rational().height() > 53) return std::nullopt;
  const fmpq* const fraction = value.rational().get();
  const TermId numerator = store.literal(Type::f64, fmpz_get_d(fmpq_numref(fraction)));
  return store.make(Op::divide, numerator, store.literal(Type::f64, fmpz_get_d(fmpq_denref(fraction))));
}

std::optional<TermId> repeated_product(term::Store& store, TermId base, double exponent) {
  const double size = std::fabs(exponent);
  if (size > kMaxExponent || 2 * size != std::floor(2 * size)) return std::nullopt;
  TermId product = size == std::floor(size) ? term::kOne : store.make(Op::sqrt, base);
  for (int i = 1; i <= size; ++i) product = store.make(Op::multiply, product, base);
  return exponent < 0 ? store.make(Op::divide, term::kOne, product) : product;
}

}  // namespace

TermId as_algebra(term::Store& store, TermId term, const Budget& budget) {
  if (tested_for_finiteness(store, term)) return term::kTrue;
  const Op op = store.op(term);
  if (op != Op::sqrt && op != Op::exp2 && op != Op::log2 && op != Op::pow) return term;
  if (const auto fraction = exact_fraction(store, term, budget)) return *fraction;
  const term::Operands operands = store.operands(term);
  const auto exponent = op == Op::pow ? store.literal_value(operands[1]) : std::nullopt;
  return exponent ? repeated_product(store, operands[0], *exponent).value_or(term) : term;
}

}  // namespace kerneq::prove
