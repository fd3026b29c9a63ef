// Simplifies operations on finite reals.
//
// Literals are never folded with each other: which number a literal stands for is decided later.
#include <cmath>

#include "term/extended.h"
#include "term/glance.h"
#include "term/stamp.h"
#include "term/store.h"
#include "term/sum.h"

namespace kerneq::term {
namespace {

bool is_total(TermId term) { return !term.has(TermId::kFlags); }

/// The exact value of a function at a literal, where that is a literal too.
std::optional<double> exact_value(Op op, double x) {
  switch (op) {
    case Op::negate: return -x;
    case Op::abs: return std::fabs(x);
    case Op::floor: return std::floor(x);
    case Op::rint: return std::rint(x);
    case Op::exp:
    case Op::exp2:
    case Op::cos: return x == 0 ? std::optional(1.0) : std::nullopt;
    case Op::log:
    case Op::log2:
      if (x <= 0) return std::log(x);
      return x == 1 ? std::optional(0.0) : std::nullopt;
    case Op::sqrt: return x <= 0 || x == 1 ? std::optional(std::sqrt(x)) : std::nullopt;
    default: return x == 0 ? std::optional(0.0) : std::nullopt;
  }
}

}  // namespace

TermId Store::stamped(TermId x, TermId stamp) {
  Extended parts = split(x);
  if (parts.finite == kZero) return join(parts);
  parts.finite = intern(Op::stamp, Sort::real, parts.finite, stamp);
  // A rounding may overflow, so x * 0, x - x and a test for NaN or infinity must stay.
  if (const auto bits = word_value(stamp); bits && Stamp::of(*bits).accuracy != Accuracy::exact) {
    parts.finite =
        TermId::node(Sort::real, parts.finite.index(), (parts.finite.bits() & TermId::kFlags) | TermId::kPartial);
  }
  return join(parts);
}

TermId Store::real_unary(Op op, TermId x) {
  if (x.has(TermId::kNonFinite)) return extended_unary(*this, op, x);
  if (const auto value = literal_value(x)) {
    if (const auto result = exact_value(op, *value)) return literal(format(x), *result);
  }
  const Op inner = this->op(x);
  if (op == Op::negate && inner == Op::negate) return left(x);
  if (op == Op::abs && (inner == Op::negate || inner == Op::abs)) return real_unary(op, left(x));
  if ((op == Op::floor || op == Op::rint) && is_plainly_whole(*this, x)) return x;
  return intern(op, Sort::real, x);
}

TermId Store::real_binary(Op op, TermId x, TermId y) {
  if (x.has(TermId::kNonFinite) || y.has(TermId::kNonFinite) || (op == Op::divide && y == kZero)) {
    return extended_binary(*this, op, x, y);
  }
  switch (op) {
    case Op::add:
      if (x == kZero || y == kZero) return x == kZero ? y : x;
      break;
    case Op::subtract:
      if (x == y && is_total(x)) return kZero;
      if (x == kZero) return real_unary(Op::negate, y);
      return y == kZero ? x : intern(op, Sort::real, x, y);
    case Op::multiply:
      if (x == kOne || y == kOne) return x == kOne ? y : x;
      if (vanishes(x, y)) return kZero;
      break;
    case Op::divide:
      if (y == kOne) return x;
      if (this->op(y) != Op::constant) return intern(op, Sort::real, x, y);
      // A literal that is not zero leaves no obligation.
      return x == kZero ? x : TermId::node(Sort::real, intern(op, Sort::real, x, y).index(), x.bits() & TermId::kFlags);
    case Op::max:
    case Op::min:
      if (x == y) return x;
      if (const auto a = literal_value(x), b = literal_value(y); a && b) return (*a < *b) == (op == Op::max) ? y : x;
      break;
    default: return intern(op, Sort::real, x, y);
  }
  return intern(op, Sort::real, std::min(x, y), std::max(x, y));
}

TermId Store::compare_reals(Op op, TermId x, TermId y) {
  if (op == Op::differs && x == y) return kFalse;
  if (x.has(TermId::kNonFinite) || y.has(TermId::kNonFinite)) return extended_compare(*this, op, x, y);
  if (const auto a = literal_value(x), b = literal_value(y); a && b) {
    const bool holds = op == Op::less ? *a < *b : op == Op::less_equal ? *a <= *b : (*a == *b) == (op == Op::equal);
    return holds ? kTrue : kFalse;
  }
  if (x == y && is_total(x)) return op == Op::less ? kFalse : kTrue;
  if (const auto holds = op != Op::differs ? compare_by_bounds(*this, op, x, y) : std::nullopt)
    return *holds ? kTrue : kFalse;
  if (constant_arms(x) > 1 && constant_arms(y) == 1) {
    return on_each_arm(x, [&](TermId arm) { return compare_reals(op, arm, y); });
  }
  if (constant_arms(y) > 1 && constant_arms(x) == 1) {
    return on_each_arm(y, [&](TermId arm) { return compare_reals(op, x, arm); });
  }
  if ((op == Op::equal || op == Op::differs) && y < x) std::swap(x, y);
  // Without NaN the order is total, and one relation serves for both.
  if (op == Op::less_equal && is_total(x) && is_total(y)) return negation(intern(Op::less, Sort::truth, y, x));
  return intern(op, Sort::truth, x, y);
}

}  // namespace kerneq::term
