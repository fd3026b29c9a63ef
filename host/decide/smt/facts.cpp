#include "decide/smt/facts.h"

#include <algorithm>
#include <cmath>

#include "decide/exact/domain.h"
#include "decide/exact/rational.h"
#include "term/ops.h"
#include "term/round.h"

namespace kerneq::smt {
namespace {

using term::Op;

/// A call is related to this many earlier ones, which keeps the facts linear in the number of calls.
constexpr std::size_t kMostRelated = 16;

z3::expr same_sign(const z3::expr& x, const z3::expr& y) { return (x > 0) == (y > 0) && (x < 0) == (y < 0); }

}  // namespace

z3::expr Facts::number(Number value) const { return context_.real_val(exact::Rational::of(value).str().c_str()); }

z3::expr Facts::element(const Tensor& tensor) {
  if (!is_float(tensor.type)) {
    const exact::Domain domain(tensor);
    z3::expr word = fresh(context_.bv_sort(bit_size(tensor.type)));
    const z3::expr least = context_.bv_val(encode(tensor.type, domain.least()), bit_size(tensor.type));
    const z3::expr greatest = context_.bv_val(encode(tensor.type, domain.greatest()), bit_size(tensor.type));
    add(is_signed_integer(tensor.type) ? least <= word && word <= greatest
                                       : z3::ule(least, word) && z3::ule(word, greatest));
    return word;
  }
  z3::expr real = fresh(context_.real_sort());
  const auto limit = [&](const std::optional<Bound>& bound, int direction) {
    if (!bound || direction * bound->value < lowest(tensor.type)) {
      add(direction * real >= number(lowest(tensor.type)));
      return;
    }
    // The double nearest to an inexact decimal may lie inside it, so it is not excluded.
    const bool strict = bound->exclusive && term::is_exact_decimal(bound->value);
    const z3::expr inside = direction * (real - number(bound->value));
    add(strict ? inside > 0 : inside >= 0);
  };
  limit(tensor.lower, 1);
  limit(tensor.upper, -1);
  return real;
}

z3::expr Facts::product(const z3::expr& x, const z3::expr& y) {
  nonlinear_ |= !x.is_numeral() && !y.is_numeral();
  return x * y;
}

z3::expr Facts::opaque(Op op, unsigned variant, const std::vector<z3::expr>& arguments, const z3::sort& sort) {
  std::vector key{static_cast<unsigned>(op), variant};
  for (const z3::expr& argument : arguments) key.push_back(argument.id());
  if (const auto known = results_.find(key); known != results_.end()) return known->second;

  const Call call{arguments, fresh(sort)};
  std::vector<Call>& earlier = calls_[{op, variant}];
  for (std::size_t i = earlier.size() - std::min(earlier.size(), kMostRelated); i < earlier.size(); ++i) {
    relate(op, variant, earlier[i], call);
  }
  // This keeps the arguments alive, and so their ids their own.
  earlier.push_back(call);
  results_.emplace(std::move(key), call.result);
  return call.result;
}

void Facts::relate(Op op, unsigned variant, const Call& a, const Call& b) {
  z3::expr_vector same(context_);
  for (std::size_t i = 0; i < a.arguments.size(); ++i) same.push_back(a.arguments[i] == b.arguments[i]);
  add(z3::implies(z3::mk_and(same), a.result == b.result));

  const z3::expr& x = a.arguments.front();
  const z3::expr& y = b.arguments.front();
  if (const term::Function& function = term::function_of(op); function.is_monotonic()) {
    const z3::expr follows = same_sign(function.slope == term::Slope::rising ? x - y : y - x, a.result - b.result);
    add(term::operator_of(op).is_partial ? z3::implies(is_in_domain(op, x) && is_in_domain(op, y), follows) : follows);
  } else if (op == Op::round && term::is_determined(term::Stamp::of(variant))) {
    add(z3::implies(x <= y, a.result <= b.result) && z3::implies(y <= x, b.result <= a.result));
  }
}

z3::expr Facts::is_within(const z3::expr& x, const prove::Interval& range, bool is_open) const {
  z3::expr_vector ends(context_);
  if (std::isfinite(range.low)) ends.push_back(is_open ? x > number(range.low) : x >= number(range.low));
  if (std::isfinite(range.high)) ends.push_back(is_open ? x < number(range.high) : x <= number(range.high));
  return ends.size() == 1 ? ends[0] : z3::mk_and(ends);
}

z3::expr Facts::is_in_domain(Op op, const z3::expr& x) const {
  const prove::Interval& domain = term::function_of(op).domain;
  return is_within(x, domain, domain.excludes_zero);
}

z3::expr Facts::round(const z3::expr& x, term::Stamp stamp, const prove::Interval& range) {
  z3::expr y = opaque(Op::round, static_cast<unsigned>(stamp.bits()), {x}, context_.real_sort());
  add(is_within(y, range, false));
  const std::optional<term::RoundingError> error = term::error_of(stamp);
  if (!error) return y;
  const z3::expr reach = number(error->relative) * z3::ite(x < 0, -x, x) + number(error->absolute);
  add(x - reach <= y && y <= x + reach);
  if (error->keeps_sign) add(z3::implies(x > 0, y >= 0) && z3::implies(x < 0, y <= 0));
  if (term::is_ieee(stamp)) add(z3::implies(x == 0, y == 0));
  return y;
}

z3::expr Facts::function(Op op, const z3::expr& x) {
  const bool rounds = term::function_of(op).slope == term::Slope::steps;
  const z3::expr y = opaque(op, 0, {x}, rounds ? context_.int_sort() : context_.real_sort());
  add(properties(op, x, y));
  return rounds ? z3::to_real(y) : y;
}

z3::expr Facts::properties(Op op, const z3::expr& x, const z3::expr& y) {
  if (op == Op::divide) return z3::implies(x != 0, product(x, y) == 1 && same_sign(x, y));
  if (op == Op::floor) return z3::to_real(y) <= x && x < z3::to_real(y) + 1;
  if (op == Op::rint) {
    const z3::expr twice = 2 * (x - z3::to_real(y));
    return -1 <= twice && twice <= 1 && z3::implies(twice == 1 || twice == -1, z3::mod(y, 2) == 0);
  }
  const term::Function& function = term::function_of(op);
  z3::expr facts = is_within(y, function.range, function.is_open);
  if (function.has_point()) {
    const z3::expr run = x - number(function.point.x);
    const z3::expr rise = y - number(function.point.y);
    facts = facts && (function.is_monotonic() ? same_sign(function.slope == term::Slope::rising ? run : -run, rise)
                                              : z3::implies(run == 0, rise == 0));
  }
  if (op == Op::sqrt) facts = facts && product(y, y) == x;
  if (op == Op::exp) facts = facts && y >= 1 + x;
  if (op == Op::log) facts = facts && y <= x - 1;
  return term::operator_of(op).is_partial ? z3::implies(is_in_domain(op, x), facts) : facts;
}

}  // namespace kerneq::smt
