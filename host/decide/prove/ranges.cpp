#include "decide/prove/ranges.h"

#include <cmath>

#include "base/types.h"
#include "term/round.h"
#include "term/walk.h"

namespace kerneq::prove {
namespace {

using term::Op;
using term::Sort;
using term::TermId;

constexpr Interval kLn2{0.693147180559, 0.693147180560};

bool is_small_integer(double x) { return x == std::floor(x) && std::fabs(x) < 1e9; }

bool satisfies(const Interval& range, Need need) {
  switch (need) {
    case Need::nonzero: return range.nonzero();
    case Need::nonnegative: return range.nonnegative();
    case Need::positive: return range.positive();
    default: return false;
  }
}

/// Of an odd function that rises from -1 to 1.
Interval squashed(const Interval& x) {
  return {x.nonnegative() ? 0.0 : -1.0, x.nonpositive() ? 0.0 : 1.0, x.nonzero()};
}

}  // namespace

std::optional<Obligation> obligation_of(const term::Store& store, TermId term) {
  if (!term.has(TermId::kPartial)) return std::nullopt;
  const auto on = [&](std::size_t operand, Need need) { return Obligation{term, store.operands(term)[operand], need}; };
  switch (store.op(term)) {
    case Op::divide: return on(1, Need::nonzero);
    case Op::sqrt: return on(0, Need::nonnegative);
    case Op::log:
    case Op::log2: return on(0, Need::positive);
    case Op::from_bits: return on(0, Need::finite_encoding);
    case Op::pow: {
      const auto exponent = store.literal_value(store.operands(term)[1]);
      if (!exponent) return on(0, Need::positive);
      if (*exponent != std::floor(*exponent)) return on(0, *exponent > 0 ? Need::nonnegative : Need::positive);
      return *exponent < 0 ? std::optional(on(0, Need::nonzero)) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

Ranges::Ranges(const term::Store& store, const Budget& budget)
    : store_(store), budget_(budget), dominance_(store, budget) {
  for (const Tensor& tensor : store.tensors()) tensors_.push_back(Interval::of(tensor));
}

Interval Ranges::range(TermId term) { return term.is_variable() ? known(term) : entry(term).range; }

bool Ranges::met(const Obligation& obligation) { return satisfies(range(obligation.operand), obligation.need); }

bool Ranges::doubtful(TermId term) { return term.has(TermId::kPartial) && entry(term).doubtful; }

const Ranges::Entry& Ranges::entry(TermId node) {
  if (entries_.size() < store_.size()) entries_.resize(store_.size());
  const auto finish = [&](TermId term) {
    budget_.poll();
    Entry made{.known = true};
    if (term.sort() != Sort::truth) made.range = term.sort() == Sort::real ? of_real(term) : of_word(term);
    if (term.has(TermId::kPartial)) {
      if (const Op op = store_.op(term); op == Op::multiply || op == Op::divide)
        made.range = meet(made.range, dominance_.range(term));
      const auto own = obligation_of(store_, term);
      made.doubtful = own && !satisfies(known(own->operand), own->need);
      term::for_each_node_operand(store_, term,
                                  [&](TermId operand) { made.doubtful |= entries_[operand.index()].doubtful; });
    }
    entries_[term.index()] = made;
  };
  term::walk(
      store_, node, [&](TermId term) { return entries_[term.index()].known; }, finish);
  return entries_[node.index()];
}

Interval Ranges::known(TermId term) const {
  if (!term.is_variable()) return entries_[term.index()].range;
  const Interval& range = tensors_[store_.tensor_index(term.stream())];
  if (term.sort() == Sort::real || range.fits(store_.width(term), true)) return range;
  return Interval::of_word(store_.width(term), true);
}

Interval Ranges::product(TermId left, TermId right) const {
  if (right == term::kOne) return known(left);
  return left == right ? power(known(left), 2) : known(left) * known(right);
}

Interval Ranges::of_sum(TermId sum) const {
  Interval total{0, 0};
  for (const term::Run& run : store_.runs(sum)) {
    const auto uniform = [](TermId first, std::int32_t step) { return first.is_variable() || step == 0; };
    if (!uniform(run.left, run.left_step) || !uniform(run.right, run.right_step)) {
      for (std::uint32_t i = 0; i < run.count; ++i) total = total + product(run.left_at(i), run.right_at(i));
      continue;
    }
    const Interval each =
        run.left_step == run.right_step ? product(run.left, run.right) : known(run.left) * known(run.right);
    // Unlike a multiple, a sum of numbers that are not 0 can be 0.
    total = total + (run.count == 1 ? each : each + each * Interval::of(run.count - 1));
  }
  return total;
}

Interval Ranges::of_real(TermId term) const {
  const term::Operands parts = store_.operands(term);
  const Interval x = parts.empty() ? Interval{} : known(parts[0]);
  const Interval y = parts.size() < 2 ? Interval{} : known(parts[1]);
  switch (store_.op(term)) {
    case Op::constant: return term.has(TermId::kNonFinite) ? Interval{} : Interval::of(*store_.literal_value(term));
    case Op::select: return hull(y, known(parts[2]));
    case Op::element: return x;
    case Op::add: return x + y;
    case Op::subtract: return x + -y;
    case Op::multiply: return product(parts[0], parts[1]);
    case Op::divide: return x * inverse(y);
    case Op::negate: return -x;
    case Op::sum: return of_sum(term);
    case Op::max: return greater(x, y);
    case Op::min: return -greater(-x, -y);
    case Op::abs: return magnitude(x);
    case Op::exp: return exponential(x);
    case Op::exp2: return exponential(x * kLn2);
    case Op::log: return logarithm(x);
    case Op::log2: return logarithm(x) * inverse(kLn2);
    case Op::sqrt: return fractional_power(x, 0.5);
    case Op::sin:
    case Op::cos: return {-1, 1};
    case Op::tanh:
    case Op::erf: return squashed(x);
    case Op::floor: return {std::floor(x.low), std::floor(x.high)};
    case Op::rint: return {std::nearbyint(x.low), std::nearbyint(x.high)};
    case Op::round: return rounded(x, term::stamp_of_round(store_, term));
    case Op::pow:
      if (y.low == y.high) {
        if (is_small_integer(y.low)) return power(x, static_cast<std::int64_t>(y.low));
        if (y.low != std::floor(y.low)) return fractional_power(x, y.low);
      }
      return x.positive() ? exponential(y * logarithm(x)) : Interval{};
    case Op::from_signed: return x;
    case Op::from_unsigned: return unsigned_value(parts[0]);
    default: return {};
  }
}

Interval Ranges::unsigned_value(TermId word) const {
  if (store_.is_input(word) && !is_signed_integer(store_.tensor(word).type)) return tensors_[store_.tensor_index(word)];
  return known(word).nonnegative() ? known(word) : Interval::of_word(store_.width(word), false);
}

Interval Ranges::of_word(TermId term) const {
  const unsigned width = store_.width(term);
  const term::Operands parts = store_.operands(term);
  const auto unwrapped = [&]() -> Interval {
    switch (store_.op(term)) {
      case Op::constant: return Interval::of(sign_extend(*store_.word_value(term), width));
      case Op::select: return hull(known(parts[1]), known(parts[2]));
      case Op::word_add: return known(parts[0]) + known(parts[1]);
      case Op::word_subtract: return known(parts[0]) + -known(parts[1]);
      case Op::word_multiply: return known(parts[0]) * known(parts[1]);
      case Op::element:
      case Op::sign_extend: return known(parts[0]);
      case Op::extract: return store_.first_bit(term) == 0 ? known(parts[0]) : Interval{};
      case Op::concat:
        return known(parts[0]) * Interval::of(std::ldexp(1.0, static_cast<int>(store_.width(parts[1])))) +
               unsigned_value(parts[1]);
      default: return {};
    }
  }();
  return unwrapped.fits(width, true) ? unwrapped : Interval::of_word(width, true);
}

}  // namespace kerneq::prove
