#include "decide/literals/masks.h"

#include <algorithm>
#include <cmath>

#include "base/types.h"
#include "decide/prove/substitution.h"
#include "term/cone.h"
#include "term/ops.h"
#include "term/sum.h"
#include "term/walk.h"

namespace kerneq::literals {
namespace {

using term::Op;
using term::TermId;

/// At or below these, an exponential to either base is 0 in single and in double precision.
constexpr double kSingleUnderflow = -150;
constexpr double kDoubleUnderflow = -1075;
/// A dot product of 64 inputs of size 100 outweighs -10000, which is a usual mask all the same.
constexpr std::array kSizes{std::numeric_limits<double>::infinity(), 100.0, 10.0, 1.0};

std::uint64_t bit_of(std::size_t tensor) { return std::uint64_t{1} << std::min<std::size_t>(tensor, 63); }

bool lacks_a_bound(const Tensor& tensor) { return is_float(tensor.type) && !(tensor.lower && tensor.upper); }

std::vector<prove::Interval> input_ranges(std::span<const Tensor> tensors, double size) {
  std::vector<prove::Interval> ranges;
  for (const Tensor& tensor : tensors) {
    prove::Interval& range = ranges.emplace_back(prove::Interval::of(tensor));
    if (!lacks_a_bound(tensor)) continue;
    if (!tensor.upper) range.high = std::min(range.high, std::max(range.low, 0.0) + size);
    if (!tensor.lower) range.low = std::max(range.low, std::min(range.high, 0.0) - size);
  }
  return ranges;
}

double underflow_for(std::span<const Tensor> tensors, const Masking& masking) {
  const bool is_double = std::ranges::count(tensors, Type::f64, &Tensor::type) != 0 ||
                         std::ranges::count(masking.literals, Type::f64, &Literal::format) != 0;
  return is_double ? kDoubleUnderflow : kSingleUnderflow;
}

bool is_very_negative(const term::Store& store, TermId term) {
  return !term.has(TermId::kNonFinite) && store.literal_value(term).value_or(0) <= kMaskLimit;
}

bool is_exponential(Op op) { return op == Op::exp || op == Op::exp2; }

bool carries_a_mask(Op op) {
  constexpr std::array kCarriers{Op::add, Op::subtract, Op::negate, Op::multiply, Op::divide,     Op::sum,
                                 Op::max, Op::min,      Op::select, Op::less,     Op::less_equal, Op::equal};
  return std::ranges::find(kCarriers, op) != kCarriers.end();
}

bool is_linear_in(const term::Store& store, TermId user, TermId operand) {
  constexpr std::array kLinear{Op::add, Op::subtract, Op::negate, Op::multiply, Op::sum, Op::select};
  return store.op(user) == Op::divide ? store.left(user) == operand : std::ranges::count(kLinear, store.op(user)) != 0;
}

/// Whether two inputs are multiplied, as in a dot product.
bool multiplies_inputs(const term::Store& store, const term::Cone& cone) {
  std::vector<bool> varies(cone.size());  // with a float input, and not through an exponential
  for (term::Cone::Position i = 0; i < cone.size(); ++i) {
    const Op op = store.op(cone.term(i));
    const auto in = cone.operands(i);
    for (std::size_t k = 0; (op == Op::multiply || op == Op::sum) && k < in.size(); k += 2) {
      if (varies[in[k]] && varies[in[k + 1]]) return true;
    }
    varies[i] =
        cone.term(i).sort() == term::Sort::real && !is_exponential(op) &&
        (store.is_input(cone.term(i)) || std::ranges::any_of(in, [&](auto operand) { return varies[operand]; }));
  }
  return false;
}

/// The `max` or `min` that a select is, if it chooses between the two sides of its comparison.
std::optional<Op> as_extremum(const term::Store& store, TermId select) {
  const term::Operands parts = store.operands(select);
  if (store.op(parts[0]) != Op::less && store.op(parts[0]) != Op::less_equal) return std::nullopt;
  const term::Operands sides = store.operands(parts[0]);
  if (!std::ranges::is_permutation(sides, term::Operands{parts[1], parts[2]})) return std::nullopt;
  return parts[1] == sides[1] ? Op::max : Op::min;
}

/// A real that is one of two constants, such as `1 - float(keep)`.
struct Switch {
  TermId condition;
  std::array<TermId, 2> arms;  ///< where it holds, and where it does not
};

std::optional<Switch> as_switch(term::Store& store, prove::Ranges& ranges, TermId real, int depth = 3) {
  const Op op = store.op(real);
  const term::Operands in = store.operands(real);
  const auto is_literal = [&](TermId x) { return store.op(x) == Op::constant; };
  if (op == Op::select && is_literal(in[1]) && is_literal(in[2])) return Switch{in[0], {in[1], in[2]}};
  if ((op == Op::from_signed || op == Op::from_unsigned) && ranges.range(real).is_within({0, 1}))
    return Switch{store.make(Op::word_equal, in[0], store.word(store.width(in[0]), 0)), {term::kZero, term::kOne}};
  if ((op != Op::add && op != Op::subtract) || depth == 0 || is_literal(in[0]) == is_literal(in[1]))
    return std::nullopt;
  std::optional<Switch> inner = as_switch(store, ranges, in[is_literal(in[0]) ? 1 : 0], depth - 1);
  if (!inner) return std::nullopt;
  for (TermId& arm : inner->arms) arm = is_literal(in[0]) ? store.make(op, in[0], arm) : store.make(op, arm, in[1]);
  return inner;
}

}  // namespace

Masks::Masks(term::Store& store, Masking masking, const Budget& budget)
    : store_(store),
      masking_(std::move(masking)),
      budget_(budget),
      ranges_(store, budget, input_ranges(store.tensors(), masking_.size)),
      underflow_(underflow_for(store.tensors(), masking_)) {
  nodes_.emplace(term::kZero, Node{.image = term::kZero});  // a sum's base, which a walk leaves out
  for (std::size_t i = 0; i < store.tensors().size() && std::isfinite(masking_.size); ++i) {
    if (lacks_a_bound(store.tensors()[i])) unbounded_ |= bit_of(i);
  }
}

Masking Masks::extended(term::Store& store, reduce::CellPair pair, const Masking& fixed, const Budget& budget) {
  Masking tried = fixed;
  const term::Cone cone(store, std::array{pair.reference, pair.candidate});
  for (term::Cone::Position i = 0; i < cone.size(); ++i) {
    if (is_very_negative(store, cone.term(i))) tried.literals.insert(Literal::of(store, cone.term(i)));
  }
  Masking best = fixed;
  std::size_t most = 0;
  for (const double size : kSizes) {
    if (size > fixed.size || (size < std::min(kSizes[1], fixed.size) && !multiplies_inputs(store, cone))) continue;
    Masks masks(store, {tried.literals, size}, budget);
    for (const TermId side : {pair.reference, pair.candidate}) static_cast<void>(masks.applied(side));
    if (masks.followed_.empty()) break;
    if (masks.met_offset_ || masks.underflows_ <= most) continue;
    most = masks.underflows_;
    best.literals.merge(masks.followed_);
    best.size = size;
  }
  return best;
}

TermId Masks::applied(TermId root) {
  if (root.is_variable()) return root;
  term::walk(
      store_, root, [&](TermId term) { return nodes_.contains(term); }, [&](TermId term) { survey(term); });
  term::walk(
      store_, root, [&](TermId term) { return nodes_.at(term).is_done; }, [&](TermId term) { rewrite(term); });
  const Node& node = nodes_.at(root);
  const bool is_offset = (node.hidden & unbounded_ & ~node.masked) != 0;
  met_offset_ |= is_offset;
  return is_offset ? root : node.image;
}

void Masks::survey(TermId term) {
  budget_.poll();
  const Op op = store_.op(term);
  Node node{.image = term};
  if (op == Op::sum) {
    for (const term::Run& run : store_.runs(term)) node.reads |= reads(run.left) | reads(run.right);
  } else {
    for (const TermId operand : store_.operands(term)) node.reads |= reads(operand);
  }
  bool has_load = false;
  term::for_each_node_operand(store_, term, [&](TermId operand) {
    const Node& below = nodes_.at(operand);
    node.reads |= below.reads;
    has_load |= below.is_loaded && operand.sort() == term::Sort::real;
  });
  node.is_loaded = is_very_negative(store_, term) ? masking_.literals.contains(Literal::of(store_, term))
                                                  : has_load && carries_a_mask(op);
  nodes_.emplace(term, node);
  if (has_load && is_exponential(op)) follow(store_.operands(term)[0]);
}

void Masks::follow(TermId argument) {
  const auto is_passed = [&](TermId term) { return !nodes_.at(term).is_loaded || nodes_.at(term).is_followed; };
  term::walk(store_, argument, is_passed, [&](TermId term) {
    Node& node = nodes_.at(term);
    node.is_followed = true;
    node.is_done = false;
    if (store_.op(term) == Op::constant) followed_.insert(Literal::of(store_, term));
  });
}

void Masks::rewrite(TermId term) {
  budget_.poll();
  Node& node = nodes_.at(term);
  node.is_done = true;
  bool changed = false;
  term::for_each_node_operand(store_, term, [&](TermId operand) {
    const Node& below = nodes_.at(operand);
    node.hidden |= below.hidden;
    node.masked |= below.masked;
    if (is_linear_in(store_, term, operand)) {
      node.hidden_addends |= below.hidden_addends;
      node.kept_addends |= below.kept_addends;
    }
    changed |= below.image != operand;
  });
  const Op op = store_.op(term);
  if (op == Op::add || op == Op::sum) node.masked |= node.hidden_addends & node.kept_addends;
  if (node.is_followed) cases_[term] = split(term);
  if (is_exponential(op)) {
    node.image = exponential(term, node);
  } else if (node.is_followed &&
             (op == Op::max || op == Op::min || op == Op::select || term.sort() != term::Sort::real)) {
    // A log-sum-exp adds its maximum back, so that must lose the masked scores too.
    node.image = joined(cases_.at(term));
  } else if (changed) {
    node.image = prove::with_operands(store_, term, [&](TermId operand) { return image(operand); });
  }
}

// match:  exp(a) or exp2(a), in a case in which a mask is part of a
// if:     a <= -150, or -1075 in double precision
// result: 0
TermId Masks::exponential(TermId term, Node& node) {
  return joined(in_each(cases_of(store_.operands(term)[0]), [&](const Case& argument, Level level) {
    (level == kBelow ? node.hidden_addends : node.kept_addends) |= argument.reads;
    node.hidden |= node.hidden_addends;
    if (level != kBelow) return only(store_.make(store_.op(term), argument.value), 0, false);
    ++underflows_;
    // A score that is NaN stays so under any mask.
    const bool may_be_nan = ranges_.doubtful(argument.value);
    return only(may_be_nan ? store_.make(Op::multiply, argument.value, term::kZero) : term::kZero, 0, false);
  }));
}

Masks::Cases Masks::cases_of(TermId term) const {
  const auto found = cases_.find(term);
  return found != cases_.end() ? found->second : Cases{Case{}, Case{}, Case{term::kTrue, image(term), reads(term)}};
}

Masks::Cases Masks::split(TermId term) {
  const term::Operands in = store_.operands(term);
  const Op op = store_.op(term);
  if (op == Op::constant) return only(term, 0, true);
  if (op == Op::sum) return split_sum(term);
  if (op == Op::negate) return combined(Op::subtract, cases_of(term::kZero), cases_of(in[0]));
  if (op != Op::select) return combined(op, cases_of(in[0]), cases_of(in[1]));
  const std::optional<Op> extremum = as_extremum(store_, term);
  if (extremum && !ranges_.doubtful(in[0])) return combined(*extremum, cases_of(in[1]), cases_of(in[2]));
  return chosen(image(in[0]), cases_of(in[1]), cases_of(in[2]));
}

Masks::Cases Masks::split_sum(TermId sum) {
  // Making terms may move the store's runs.
  const std::vector<term::Run> runs(store_.runs(sum).begin(), store_.runs(sum).end());
  Cases masked = cases_of(term::kZero);
  term::SumBuilder rest(store_);
  Tensors rest_reads = 0;
  for (const term::Run& run : runs) {
    for (std::uint32_t i = 0; i < run.count; ++i) {
      const TermId left = run.left_at(i);
      const TermId right = run.right_at(i);
      if (cases_.contains(left) || cases_.contains(right)) {
        masked = combined(Op::add, masked, combined(Op::multiply, cases_of(left), cases_of(right)));
      } else {
        rest.add(image(left), image(right));
        rest_reads |= reads(left) | reads(right);
      }
    }
  }
  return combined(Op::add, masked, only(rest.finish(), rest_reads, false));
}

Masks::Cases Masks::combined(Op op, const Cases& x, const Cases& y) {
  return in_each(x, [&](const Case& left, Level left_level) {
    return in_each(y, [&](const Case& right, Level right_level) {
      return combined(op, left, right, left_level != kOrdinary || right_level != kOrdinary);
    });
  });
}

// match:  max(a, b), min(a, b) or a comparison of the two, in a case in which a mask is part of either
// if:     their ranges are apart
// result: what their order gives
Masks::Cases Masks::combined(Op op, const Case& x, const Case& y, bool is_masked) {
  // A mask may be switched on by a factor, as in `(1 - keep) * -10000`.
  for (const auto& [factor, mask] : {std::pair{&x, &y}, {&y, &x}}) {
    const auto choice = is_masked && op == Op::multiply ? as_switch(store_, ranges_, factor->value) : std::nullopt;
    if (!choice) continue;
    const Cases then = only(store_.make(op, choice->arms[0], mask->value), mask->reads, true);
    return chosen(choice->condition, then, only(store_.make(op, choice->arms[1], mask->value), mask->reads, true));
  }
  const bool orders = op == Op::max || op == Op::min || term::orders_reals(op);
  if (is_masked && orders && !TermId(x.value.bits() | y.value.bits()).has(TermId::kNonFinite)) {
    const prove::Interval left = ranges_.range(x.value);
    const prove::Interval right = ranges_.range(y.value);
    if (const bool rises = left.high < right.low; rises || right.high < left.low) {
      const Case& winner = rises == (op == Op::max) ? y : x;
      const bool is_extremum = op == Op::max || op == Op::min;
      // A NaN loses to any number, and is in no order with it.
      if (is_extremum && !ranges_.doubtful(winner.value)) return only(winner.value, winner.reads, true);
      if (!is_extremum && !ranges_.doubtful(x.value) && !ranges_.doubtful(y.value))
        return only(rises && op != Op::equal ? term::kTrue : term::kFalse, 0, false);
    }
  }
  return only(store_.make(op, x.value, y.value), x.reads | y.reads, is_masked);
}

Masks::Cases Masks::chosen(TermId condition, const Cases& then, const Cases& otherwise) {
  Cases result;
  for (std::size_t level = 0; level < result.size(); ++level) {
    const Case& x = then[level];
    const Case& y = otherwise[level];
    const TermId value = x.when == term::kFalse   ? y.value
                         : y.when == term::kFalse ? x.value
                                                  : store_.select(condition, x.value, y.value);
    const TermId when = store_.select(condition, x.when, y.when);
    if (when != term::kFalse) result[level] = {when, value, x.reads | y.reads};
  }
  return result;
}

Masks::Cases Masks::in_each(const Cases& cases, absl::FunctionRef<Cases(const Case&, Level)> make) {
  std::optional<Cases> result;
  for (const Level level : {kBelow, kAbove, kOrdinary}) {
    if (cases[level].when == term::kFalse) continue;
    const Cases part = make(cases[level], level);
    result = result ? chosen(cases[level].when, part, *result) : part;
  }
  return result.value_or(Cases{});
}

Masks::Cases Masks::only(TermId value, Tensors reads, bool is_masked) {
  Level level = kOrdinary;
  if (is_masked && value.sort() == term::Sort::real && !value.has(TermId::kNonFinite)) {
    const prove::Interval range = ranges_.range(value);
    level = range.high <= underflow_ ? kBelow : range.low >= -underflow_ ? kAbove : kOrdinary;
  }
  Cases result;
  result[level] = {term::kTrue, value, reads};
  return result;
}

TermId Masks::joined(const Cases& cases) {
  return in_each(cases, [&](const Case& one, Level /*level*/) { return only(one.value, 0, false); })[kOrdinary].value;
}

TermId Masks::image(TermId term) const { return term.is_variable() ? term : nodes_.at(term).image; }

Masks::Tensors Masks::reads(TermId term) const {
  return term.is_variable() ? bit_of(store_.tensor_index(term)) : nodes_.at(term).reads;
}

}  // namespace kerneq::literals
