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

/// 2^(x + n) as 2^n * 2^x, for a small integer n.
std::optional<TermId> without_whole_shift(term::Store& store, TermId exponent) {
  constexpr double kMaxShift = 256;
  const Op op = store.op(exponent);
  if (op != Op::add && op != Op::subtract) return std::nullopt;
  const term::Operands parts = store.operands(exponent);
  for (const std::size_t side : {0, 1}) {
    const auto shift = store.literal_value(parts[side]);
    if (!shift || *shift != std::floor(*shift) || std::fabs(*shift) > kMaxShift) continue;
    const int power = static_cast<int>(op == Op::subtract && side == 1 ? -*shift : *shift);
    const TermId rest = op == Op::subtract && side == 0 ? store.make(Op::negate, parts[1]) : parts[1 - side];
    return store.make(Op::multiply, store.literal(Type::f64, std::ldexp(1.0, power)), store.make(Op::exp2, rest));
  }
  return std::nullopt;
}

/// exp(x - log(y)) as exp(x) / y, as in the gradient of a log-softmax. None if no logarithm is near the top of the sum.
std::optional<TermId> without_logarithm(term::Store& store, TermId exponent, int depth = 3) {
  const Op op = store.op(exponent);
  if (op == Op::log) return store.left(exponent);
  if (depth == 0 || (op != Op::add && op != Op::subtract)) return std::nullopt;
  const term::Operands parts = store.operands(exponent);
  const std::optional<TermId> left = without_logarithm(store, parts[0], depth - 1);
  const std::optional<TermId> right = without_logarithm(store, parts[1], depth - 1);
  if (!left && !right) return std::nullopt;
  const TermId first = left ? *left : store.make(Op::exp, parts[0]);
  return store.make(op == Op::add ? Op::multiply : Op::divide, first, right ? *right : store.make(Op::exp, parts[1]));
}

}  // namespace

TermId as_algebra(term::Store& store, TermId term, const Budget& budget) {
  if (tested_for_finiteness(store, term)) return term::kTrue;
  if (const auto value = seeded(store, term)) return *value;
  const Op op = store.op(term);
  if (op == Op::exp) return without_logarithm(store, store.left(term)).value_or(term);
  if (op != Op::sqrt && op != Op::exp2 && op != Op::log2 && op != Op::pow) return term;
  if (const auto fraction = exact_fraction(store, term, budget)) return *fraction;
  const term::Operands operands = store.operands(term);
  if (op == Op::exp2) return without_whole_shift(store, operands[0]).value_or(term);
  const auto exponent = op == Op::pow ? store.literal_value(operands[1]) : std::nullopt;
  return exponent ? repeated_product(store, operands[0], *exponent).value_or(term) : term;
}

}  // namespace kerneq::prove
