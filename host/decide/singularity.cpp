#include "decide/singularity.h"

#include <algorithm>
#include <cmath>

#include "decide/masks/facts.h"
#include "decide/prove/finiteness.h"
#include "term/ops.h"
#include "term/sum.h"
#include "term/walk.h"

namespace kerneq::decide {
namespace {

using prove::Interval;
using term::Op;
using term::TermId;

constexpr TermId kSomeNegative = term::kMinusInfinity;

/// Whether a real in this range cannot have the value of a claim.
bool excludes(const Interval& range, TermId value) {
  return value == term::kZero ? range.nonzero() : range.nonnegative();
}

/// Of a comparison whose second operand, less its first, is within `gap`.
std::optional<TermId> outcome(Op comparison, const Interval& gap) {
  if (gap.negative() || (comparison == Op::less && gap.nonpositive())) return term::kFalse;
  if (comparison == Op::equal) return gap.nonzero() ? std::optional(term::kFalse) : std::nullopt;
  if (gap.positive() || (comparison == Op::less_equal && gap.nonnegative())) return term::kTrue;
  return std::nullopt;
}

/// The addends of a sum, as products.
std::vector<std::pair<TermId, TermId>> addends_of(const term::Store& store, TermId sum) {
  if (store.op(sum) == Op::sum) return masks::products_of(store, sum);
  return {{store.operands(sum)[0], term::kOne}, {store.operands(sum)[1], term::kOne}};
}

}  // namespace

std::vector<TermId> factors_that_may_vanish(Workbench& bench, TermId real) {
  std::vector<TermId> factors;
  absl::flat_hash_set<TermId> seen;
  for (std::vector<TermId> pending{real}; !pending.empty();) {
    const TermId term = pending.back();
    pending.pop_back();
    if (!seen.insert(term).second || bench.ranges.range(term).nonzero()) continue;
    const Op op = bench.store.op(term);
    const term::Operands in = bench.store.operands(term);
    if (op == Op::multiply) pending.push_back(in[1]);
    if (op == Op::multiply || op == Op::divide || op == Op::negate || op == Op::abs || op == Op::sqrt) {
      pending.push_back(in[0]);
    } else {
      factors.push_back(term);
    }
  }
  return factors;
}

Singularity::Singularity(Workbench& bench, Obligations& obligations, std::span<const TermId> operands, Failure failure)
    : bench_(bench), store_(bench.store), obligations_(obligations) {
  std::vector<Claim> pending;
  for (const TermId operand : operands)
    pending.push_back({operand, failure == Failure::zero ? term::kZero : kSomeNegative});
  std::vector<Claim> claims;
  absl::flat_hash_set<std::pair<TermId, TermId>> seen;
  while (!pending.empty()) {
    bench.budget.poll();
    const Claim claim = pending.back();
    pending.pop_back();
    if (!seen.emplace(claim.term, claim.value).second) continue;
    claims.push_back(claim);
    follow(claim, pending);
  }
  impossible_ = std::ranges::any_of(claims, [&](Claim claim) { return contradicts(claim); });
}

void Singularity::follow(Claim claim, std::vector<Claim>& pending) {
  if (claim.value == kSomeNegative) {
    negative_.insert(claim.term);
  } else {
    images_[claim.term] = claim.value;
  }
  const Op op = store_.op(claim.term);
  const term::Operands in = store_.operands(claim.term);
  if (claim.term.sort() == term::Sort::truth) {
    const bool holds = claim.value == term::kTrue;
    if (op == Op::logical_not) pending.push_back({in[0], store_.negation(claim.value)});
    if (op == (holds ? Op::logical_and : Op::logical_or))
      pending.insert(pending.end(), {{in[0], claim.value}, {in[1], claim.value}});
    return;
  }
  if (op == Op::select) {
    const auto is_out = [&](TermId arm) { return excludes(bench_.ranges.range(arm), claim.value); };
    if (is_out(in[1])) pending.insert(pending.end(), {{in[0], term::kFalse}, {in[2], claim.value}});
    if (is_out(in[2])) pending.insert(pending.end(), {{in[0], term::kTrue}, {in[1], claim.value}});
    return;
  }
  claim.value == term::kZero ? follow_zero(claim.term, pending) : follow_negative(claim.term, pending);
}

void Singularity::follow_zero(TermId real, std::vector<Claim>& pending) {
  const Op op = store_.op(real);
  const term::Operands in = store_.operands(real);
  const auto is_nonnegative = [&](TermId x) { return bench_.ranges.range(x).nonnegative(); };
  const auto vanishes = [&](TermId x, TermId y) {
    if (x == y || bench_.ranges.range(y).nonzero()) pending.push_back({x, term::kZero});
    if (bench_.ranges.range(x).nonzero()) pending.push_back({y, term::kZero});
  };
  if (op == Op::negate || op == Op::abs || op == Op::sqrt || op == Op::divide || op == Op::pow) {
    pending.push_back({in[0], term::kZero});
  } else if (op == Op::multiply) {
    vanishes(in[0], in[1]);
  } else if (op == Op::max) {
    for (const TermId operand : in) {
      if (is_nonnegative(operand)) pending.push_back({operand, term::kZero});
    }
  } else if (op == Op::add || op == Op::sum) {
    const auto addends = addends_of(store_, real);
    const auto rises = [&](const auto& x) {
      return x.first == x.second || (is_nonnegative(x.first) && is_nonnegative(x.second));
    };
    if (!std::ranges::all_of(addends, rises)) return;
    for (const auto& [x, y] : addends) vanishes(x, y);
  } else if (op == Op::subtract) {
    // An element becomes the mean that it equals, and the mean stays as it is.
    const TermId kept = in[0].is_variable() || store_.literal_value(in[1]) ? in[1] : in[0];
    const TermId replaced = kept == in[0] ? in[1] : in[0];
    if (!store_.literal_value(replaced)) images_.emplace(replaced, images_.emplace(kept, kept).first->second);
  }
}

void Singularity::follow_negative(TermId real, std::vector<Claim>& pending) {
  const Op op = store_.op(real);
  const term::Operands in = store_.operands(real);
  if (op != Op::multiply && op != Op::divide && op != Op::add && op != Op::max) return;
  for (const std::size_t side : {0U, 1U}) {
    if (op == Op::max || bench_.ranges.range(in[1 - side]).nonnegative()) pending.push_back({in[side], kSomeNegative});
  }
}

/// Works the term out from its operands, and not from what is supposed of it.
bool Singularity::contradicts(Claim claim) {
  const bool is_real = claim.term.sort() == term::Sort::real;
  if (is_real && excludes(bench_.ranges.range(claim.term), claim.value)) return true;
  if (claim.term.is_variable()) return false;
  std::vector<TermId> operands;
  term::for_each_node_operand(store_, claim.term, [&](TermId operand) { operands.push_back(operand); });
  for (const TermId operand : operands) static_cast<void>(there(operand));
  const TermId value = by_ranges(remade(claim.term));
  if (!is_real) return value == store_.negation(claim.value);
  const std::optional<Interval> range = finite_range(value);
  return range && excludes(*range, claim.value);
}

TermId Singularity::image(TermId term) const {
  const auto found = images_.find(term);
  return found == images_.end() ? term : found->second;
}

TermId Singularity::there(TermId root) {
  term::walk(
      store_, root, [&](TermId term) { return images_.contains(term); },
      [&](TermId term) {
        bench_.budget.poll();
        const TermId made = by_ranges(remade(term));
        images_.emplace(term, made);
      });
  return image(root);
}

TermId Singularity::remade(TermId term) {
  if (const auto value = on_negative(term)) return *value;
  const Op op = store_.op(term);
  if (op == Op::sum) {
    term::SumBuilder sum(store_);
    for (const auto& [x, y] : masks::products_of(store_, term)) sum.add(image(x), image(y));
    return sum.finish();
  }
  const term::Operands original = store_.operands(term);
  term::Operands in = original;
  // The anchor of a lookup is a place, and no value.
  for (std::size_t i = op == Op::element ? 1 : 0; i < in.size(); ++i) in[i] = image(in[i]);
  if (in == original) return term;
  if (op == Op::divide) return quotient(in[0], original[1]);
  if (op == Op::pow && in[0] == term::kZero) {
    const TermId unless_finite = store_.select(store_.make(Op::less, in[1], term::kZero), term::kInfinity, term::kNaN);
    return store_.select(store_.make(Op::equal, in[1], term::kZero), term::kOne,
                         store_.select(store_.make(Op::less, term::kZero, in[1]), term::kZero, unless_finite));
  }
  return store_.remake(store_, term, in);
}

/// The value of an operation that only the sign of a negative operand decides.
std::optional<TermId> Singularity::on_negative(TermId term) {
  const Op op = store_.op(term);
  const term::Operands in = store_.operands(term);
  if (std::ranges::none_of(in, [&](TermId operand) { return negative_.contains(operand); })) return std::nullopt;
  if (op == Op::sqrt || op == Op::log || op == Op::log2) return term::kNaN;
  if (const auto exponent = op == Op::pow ? store_.literal_value(in[1]) : std::nullopt)
    return *exponent != std::floor(*exponent) && negative_.contains(in[0]) ? std::optional(term::kNaN) : std::nullopt;
  if (!term::orders_reals(op)) return std::nullopt;
  const bool is_first = negative_.contains(in[0]);
  const std::optional<Interval> other = finite_range(image(in[is_first ? 1 : 0]));
  return other && other->nonnegative() ? outcome(op, Interval::of(is_first ? 1 : -1)) : std::nullopt;
}

/// Terms have one zero, which counts as +0. Dividing by one factor at a time gives 1 / (-x) its sign all the same.
TermId Singularity::quotient(TermId dividend, TermId divisor, int depth) {
  const TermId value = there(divisor);
  const term::Operands in = store_.operands(divisor);
  const Op op =
      depth > 0 && (value == term::kZero || value.has(TermId::kNonFinite)) ? store_.op(divisor) : Op::variable;
  if (op == Op::negate) return store_.make(Op::negate, quotient(dividend, in[0], depth - 1));
  if (op == Op::multiply) return quotient(quotient(dividend, in[0], depth - 1), in[1], depth - 1);
  if (op == Op::divide) return store_.make(Op::multiply, quotient(dividend, in[0], depth - 1), there(in[1]));
  return store_.make(Op::divide, dividend, value);
}

std::optional<Interval> Singularity::finite_range(TermId real) {
  if (real.has(TermId::kNonFinite) || !obligations_.is_total(real)) return std::nullopt;
  return bench_.ranges.range(real);
}

/// The store keeps `0 * u` and the tests of a `u` that has a partial operation in it, though that be defined
/// everywhere.
TermId Singularity::by_ranges(TermId term) {
  if (term.is_variable()) return term;
  if (term.has(TermId::kNonFinite) && store_.op(term) == Op::select) {
    const term::Extended parts = store_.split(term);
    return store_.join({settled(parts.nan), settled(parts.plus), settled(parts.minus), by_ranges(parts.finite)});
  }
  if (term.sort() == term::Sort::truth) return settled(term);
  const std::optional<Interval> range = term.sort() == term::Sort::real ? finite_range(term) : std::nullopt;
  return range && range->nonnegative() && range->nonpositive() ? term::kZero : term;
}

TermId Singularity::settled(TermId condition) {
  if (const auto known = settled_.find(condition); known != settled_.end()) return known->second;
  term::walk(
      store_, condition, [&](TermId term) { return term.sort() != term::Sort::truth || settled_.contains(term); },
      [&](TermId term) {
        const Op op = store_.op(term);
        term::Operands in = store_.operands(term);
        TermId made = term;
        if (const auto tested = prove::tested_for_finiteness(store_, term); tested && finite_range(*tested)) {
          made = term::kTrue;
        } else if (term::orders_reals(op)) {
          const auto x = finite_range(in[0]);
          const auto y = finite_range(in[1]);
          if (x && y) made = outcome(op, *y + -*x).value_or(term);
        } else if (!in.empty() && in.back().sort() == term::Sort::truth) {
          for (TermId& operand : in) operand = settled_.at(operand);
          made = store_.remake(store_, term, in);
        }
        settled_.emplace(term, made);
      });
  return settled_.at(condition);
}

}  // namespace kerneq::decide
