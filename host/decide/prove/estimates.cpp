#include "decide/prove/estimates.h"

#include <algorithm>
#include <cmath>

#include "term/ops.h"
#include "term/range.h"

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

constexpr Interval kUnit{1, 1};
constexpr Interval kMinusUnit{-1, -1};

/// From 1 - size to 1 + size.
Interval about_one(const Interval& size) { return kUnit + Interval{-size.high, size.high}; }

bool is_long_sum(const term::Store& store, TermId term) {
  constexpr std::uint32_t kMostProducts = 8;
  if (store.op(term) != Op::sum) return false;
  std::uint64_t products = 0;
  for (const term::Run& run : store.runs(term)) products += run.count;
  return products > kMostProducts;
}

}  // namespace

bool is_narrow(const Interval& x, double width) {
  return std::isfinite(x.high - x.low) && x.high - x.low <= width * magnitude(x).low;
}

double Estimates::relative_gap(TermId x, TermId y) {
  if (x == y) return 0;
  const Estimate numerator = entry(x).estimate;
  const Estimate denominator = entry(y).estimate;
  if (magnitude(numerator.factor).high == 0 && magnitude(denominator.factor).high == 0) return 0;
  return magnitude(ratio(numerator, denominator) + kMinusUnit).high;
}

Estimates::Entry Estimates::entry(TermId term) {
  constexpr unsigned kMostDepth = 24;
  if (const auto found = entries_.find(term); found != entries_.end()) return found->second;
  Entry made;
  made.estimate.powers.emplace(term, 1);
  made.range = ranges_.range(term);
  const bool is_plain_real = term.sort() == term::Sort::real && !term.has(TermId::kNonFinite);
  if (is_plain_real && !store_.is_input(term) && depth_ < kMostDepth && !is_long_sum(store_, term)) {
    ++depth_;
    if (const auto estimate = of_operation(term)) {
      made.estimate = *estimate;
      made.range = meet(made.range, ratio(*estimate, {}));
    }
    made.range = meet(made.range, term::range_from(store_, term, [&](TermId x) { return entry(x).range; }));
    --depth_;
  }
  if (const auto given = region_.find(term); given != region_.end()) made.range = meet(made.range, given->second);
  if (is_narrow(made.range)) made.estimate = {made.range};
  entries_.emplace(term, made);
  return made;
}

std::optional<Estimates::Estimate> Estimates::of_operation(TermId term) {
  const Op op = store_.op(term);
  const term::Operands in = store_.operands(term);
  const auto operand = [&](std::size_t i) { return entry(in[i]).estimate; };
  if (op == Op::sum) return of_sum(term);
  if (op == Op::add) return sum(operand(0), operand(1));
  if (op == Op::subtract) return sum(operand(0), product(operand(1), {kMinusUnit}));
  if (op == Op::negate) return product(operand(0), {kMinusUnit});
  if (op == Op::multiply || op == Op::divide) return product(operand(0), operand(1), op == Op::divide ? -1 : 1);
  if (op == Op::select || op == Op::max || op == Op::min) {
    const std::optional<TermId> arm = taken(term);
    return arm ? std::optional(entry(*arm).estimate) : std::nullopt;
  }
  if (op == Op::abs) {
    const Interval range = entry(in[0]).range;
    if (!range.nonnegative() && !range.nonpositive()) return std::nullopt;
    return product(operand(0), {range.nonnegative() ? kUnit : kMinusUnit});
  }
  if (op == Op::log || op == Op::log2) {
    const std::optional<Estimate> natural = of_logarithm(in[0]);
    return natural && op == Op::log2 ? product(*natural, {logarithm(Interval{2, 2})}, -1) : natural;
  }
  if (op == Op::sin || op == Op::tanh) {
    // Both lie between x - x^3 / 3 and x.
    const Interval factor = kUnit + Interval{-(power(entry(in[0]).range, 2) / Interval{3, 3}).high, 0};
    if (is_narrow(factor)) return product(operand(0), {factor});
  }
  return std::nullopt;
}

std::optional<Estimates::Estimate> Estimates::of_sum(TermId sum_term) {
  std::optional<Estimate> total = Estimate{{0, 0}};
  for (const term::Run& run : store_.runs(sum_term)) {
    for (std::uint32_t i = 0; i < run.count && total; ++i) {
      const Estimate left = entry(run.left_at(i)).estimate;
      total = sum(*total, product(left, entry(run.right_at(i)).estimate));
    }
  }
  return total;
}

std::optional<Estimates::Estimate> Estimates::of_logarithm(TermId argument) {
  const term::Operands addends = store_.operands(argument);
  if (store_.op(argument) == Op::add && std::ranges::count(addends, term::kOne) == 1) {
    // log(1 + m) is within m^2 of a small m.
    const Entry rest = entry(addends[addends[0] == term::kOne ? 1 : 0]);
    if (const Interval factor = about_one(magnitude(rest.range)); is_narrow(factor))
      return product(rest.estimate, {factor});
  }
  const Estimate whole = entry(argument).estimate;
  if (whole.powers.size() != 1 || !whole.factor.positive()) return std::nullopt;
  const auto [atom, exponent] = *whole.powers.begin();
  if (store_.op(atom) != Op::exp && store_.op(atom) != Op::exp2) return std::nullopt;
  // log(c exp(u)^k) is u (k + log(c) / u).
  const Entry inner = entry(store_.operands(atom)[0]);
  if (!inner.range.nonzero()) return std::nullopt;
  const Interval scale = Interval::of(exponent) * (store_.op(atom) == Op::exp ? kUnit : logarithm(Interval{2, 2}));
  const Interval factor = scale + logarithm(whole.factor) / inner.range;
  return is_narrow(factor) ? std::optional(product(inner.estimate, {factor})) : std::nullopt;
}

std::optional<bool> Estimates::is_below(TermId x, TermId y) {
  const Interval left = entry(x).range;
  const Interval right = entry(y).range;
  return left.high < right.low || right.high < left.low ? std::optional(left.high < right.low) : std::nullopt;
}

std::optional<bool> Estimates::holds(TermId condition, int depth) {
  const Op op = store_.op(condition);
  const term::Operands in = store_.operands(condition);
  if (term::orders_reals(op)) {
    const std::optional<bool> rises = is_below(in[0], in[1]);
    return rises ? std::optional(*rises && op != Op::equal) : std::nullopt;
  }
  if (depth == 0 || (op != Op::logical_and && op != Op::logical_or)) return std::nullopt;
  const std::optional<bool> first = holds(in[0], depth - 1);
  const std::optional<bool> second = holds(in[1], depth - 1);
  const bool settling = op == Op::logical_or;
  if (first == settling || second == settling) return settling;
  return first && second ? first : std::nullopt;
}

std::optional<TermId> Estimates::taken(TermId choice) {
  const term::Operands in = store_.operands(choice);
  const Op op = store_.op(choice);
  const std::optional<bool> outcome = op == Op::select ? holds(in[0], 3) : is_below(in[0], in[1]);
  if (!outcome) return std::nullopt;
  if (op == Op::select) return in[*outcome ? 1 : 2];
  return in[*outcome == (op == Op::max) ? 1 : 0];
}

Estimates::Estimate Estimates::product(Estimate x, const Estimate& y, int exponent) {
  x.factor = exponent < 0 ? x.factor / y.factor : x.factor * y.factor;
  for (const auto& [atom, count] : y.powers) {
    if ((x.powers[atom] += exponent * count) == 0) x.powers.erase(atom);
  }
  return x;
}

std::optional<Estimates::Estimate> Estimates::sum(const Estimate& x, const Estimate& y) const {
  if (magnitude(x.factor).high == 0) return y;
  for (const auto& [large, small] : {std::pair{&x, &y}, {&y, &x}}) {
    // A logarithm makes an error smaller, so a sum may keep more of one than the result can.
    if (const Interval factor = kUnit + ratio(*small, *large); is_narrow(factor, 0x1p-16))
      return product(*large, {factor});
  }
  return std::nullopt;
}

Interval Estimates::ratio(const Estimate& x, const Estimate& y) const {
  if (!y.factor.nonzero()) return {};
  const Estimate quotient = product(x, y, -1);
  Interval result = quotient.factor;
  for (const auto& [atom, exponent] : quotient.powers) {
    const Interval& range = entries_.at(atom).range;
    if (exponent < 0 && !range.nonzero()) return {};
    result = result * power(range, exponent);
  }
  return result;
}

}  // namespace kerneq::prove
