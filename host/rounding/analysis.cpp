#include "rounding/analysis.h"

#include "rounding/arithmetic.h"
#include "rounding/formats.h"
#include "rounding/shifts.h"
#include "rounding/stamps.h"
#include "term/bounds.h"
#include "term/evaluate.h"

namespace kerneq::rounding {

/// The first and the last operand may be narrower than `known` says.
struct Analysis::Errors {
  using In = const Enclosure&;
  const Analysis& analysis;
  const Node& node;
  const Enclosures& known;
  In first;
  In last;

  In operator[](std::size_t i) const { return i == 0 ? first : last; }
  [[nodiscard]] bool has_one_operand_twice() const { return node.operands[0] == node.operands[1]; }
  [[nodiscard]] Enclosure of_word() const { return analysis.of_word(node, known); }

  static Enclosure leaf() { return {}; }
  static Enclosure meaningless() { return {}; }
  static Enclosure element() { return {}; }
  Enclosure select(In /*condition*/, In /*x*/, In /*y*/) {
    return node.term.sort() == term::Sort::word ? of_word() : analysis.of_select(node, known);
  }

  static Enclosure add(In x, In y) { return x + y; }
  Enclosure subtract(In x, In y) {
    const bool cancels = has_one_operand_twice() && !x.may_be_nan && std::isfinite(most(x.held));
    return cancels ? Enclosure::exactly(Interval::of(0)) : x + -y;
  }
  /// Of the operands at `i` and after it.
  Enclosure multiply(In x, In y, std::size_t i = 0) {
    const auto& in = node.operands;
    Enclosure result = product(x, y, in[i] == in[i + 1]);
    // A value that was loaded or computed twice has two stamps.
    if (analysis.dag_.bare(in[i]) == analysis.dag_.bare(in[i + 1])) {
      result.exact.low = std::max(result.exact.low, 0.0);
      result.tighten();
    }
    return result;
  }
  static Enclosure divide(In x, In y) { return product(x, reciprocal(y)); }
  static Enclosure negate(In x) { return -x; }
  Enclosure sum() {
    const auto addend = [&](std::size_t i) {
      return multiply(known[node.operands[i]], known[node.operands[i + 1]], i);
    };
    Enclosure total = addend(0);
    for (std::size_t i = 2; i < node.operands.size(); i += 2) total = total + addend(i);
    return total;
  }
  static Enclosure max(In x, In y) { return greater_of(x, y); }
  static Enclosure min(In x, In y) { return -greater_of(-x, -y); }
  static Enclosure power(In x, In y) { return power_of(x, y); }
  static Enclosure function(Op op, In x) { return rounding::function_of(op, x); }
  static Enclosure round(In x, term::Stamp stamp) { return rounding::round(x, stamp); }

  Enclosure from_integer(In /*x*/, unsigned /*width*/, bool /*is_signed*/) { return of_word(); }
  static Enclosure from_bits(In /*x*/, Type /*format*/) { return {}; }
  Enclosure to_integer(In /*x*/, unsigned /*width*/, bool /*is_signed*/) { return of_word(); }
  Enclosure to_bits(In /*x*/, Type /*format*/) { return of_word(); }
  Enclosure word(Op /*op*/, In /*x*/, In /*y*/) { return of_word(); }

  static Enclosure negation(In a) { return truth(Op::logical_not, a, a); }
  static Enclosure both(In a, In b) { return truth(Op::logical_and, a, b); }
  static Enclosure either(In a, In b) { return truth(Op::logical_or, a, b); }
  Enclosure compare_reals(Op op, In x, In y) {
    const bool tests_for_nan = op == Op::equal && has_one_operand_twice() && !x.may_be_nan;
    return tests_for_nan ? Enclosure::exactly({1, 1}) : truth(op, x, y);
  }
  Enclosure compare_words(Op /*op*/, In /*x*/, In /*y*/) { return of_word(); }
};

Analysis::Analysis(const Dag& dag, bool reads_literals, const Budget& budget)
    : dag_(dag), reads_literals_(reads_literals), budget_(budget) {
  start_.reserve(dag.size());
  for (const Interval& range : ranges_from_shifts(dag)) start_.push_back({.exact = range});
  for (const Position variable : dag.variables()) {
    const Tensor& tensor = dag.tensor(variable);
    start_[variable] = Enclosure::exactly(Interval::between(admitted(tensor, -INFINITY), admitted(tensor, INFINITY)));
  }
  for (Position position = 0; position < dag.size(); ++position) {
    if (dag[position].op == Op::constant) start_[position] = of_constant(dag[position]);
  }
}

Enclosure Analysis::of_constant(const Node& node) const {
  const auto value = static_cast<double>(node.value.value_or(0));
  if (std::isnan(value)) return {};
  Enclosure constant = Enclosure::exactly({value, value});
  if (!reads_literals_ || !node.is_real() || value == 0 || std::isinf(value)) return constant;
  const Type format = dag_.store().format(node.term);
  const double significand = std::ldexp(value, precision(format) / 2 - 1 - std::ilogb(value));
  const bool is_count =
      bit_size(format) >= 32 && value == std::floor(value) && spacing(format, precision(format), std::fabs(value)) < 1;
  if (is_count || significand == std::floor(significand)) return constant;
  const double reach = (bit_size(format) < 32 ? 0.5 : 2) * spacing(format, precision(format), std::fabs(value));
  constant.exact = constant.exact + Interval{-reach, reach};
  constant.absolute = reach;
  constant.relative = reach / least(constant.exact);
  constant.tighten();
  return constant;
}

Enclosure Analysis::of_stamp(const Node& node, const Enclosures& known) const {
  const auto& in = node.operands;
  if (node.value) {
    const auto held = static_cast<double>(*node.value);
    Enclosure constant{.exact = known[in[0]].exact, .held = {held, held}, .may_be_nan = !std::isfinite(held)};
    constant.tighten();
    constant.relative = constant.absolute == 0 ? 0 : constant.absolute / least(constant.exact);
    constant.rest = 0;
    constant.tighten();
    return constant;
  }
  if (!node.has_products()) {
    const Node& inner = dag_[in[0]];
    Enclosure result =
        after(node.stamp, known[in[0]], inner.operands.empty() ? 0 : most(known[inner.operands[0]].held));
    // div.approx gives 0 for a divisor above 2^126.
    if (inner.op == Op::divide && node.stamp.accuracy == Accuracy::approximate && node.stamp.format == Type::f32 &&
        most(known[inner.operands[1]].held) > 0x1p126) {
      const double lost = most(known[inner.operands[0]].held) * 0x1p-126;
      result.held = prove::hull(result.held, Interval::of(0));
      result.absolute += lost;
      result.rest += lost;
      result.tighten();
    }
    return result;
  }
  Enclosures addends;
  addends.reserve(in.size() / 2);
  for (std::size_t i = 0; i < in.size(); i += 2)
    addends.push_back(product(known[in[i]], known[in[i + 1]], in[i] == in[i + 1]));
  return after_sum(node.stamp, addends);
}

Enclosure Analysis::given(Position position, Position value, const Enclosure& narrow, const Enclosures& known,
                          int depth) const {
  const Node& node = dag_[position];
  if (position == value) return narrow;
  if (position < value || depth == 0 || !node.is_real() || node.operands.empty() || node.has_products() ||
      node.op == Op::select || node.value || !dag_[node.operands[0]].is_real()) {
    return known[position];
  }
  const Enclosure x = given(node.operands.front(), value, narrow, known, depth - 1);
  if (node.op == Op::stamp) return meet(known[position], after(node.stamp, x, kUnbounded));
  const Enclosure y = node.operands.size() == 1 ? x : given(node.operands.back(), value, narrow, known, depth - 1);
  return meet(known[position], term::evaluate(dag_.store(), node.term, Errors{*this, node, known, x, y}));
}

Enclosure Analysis::of_select(const Node& node, const Enclosures& known) const {
  const auto& in = node.operands;
  const Enclosure& test = known[in[0]];
  const auto arm = [&](const Interval& truth, Interval Enclosure::*part) {
    if (truth.low == truth.high) return known[in[truth.low == 1 ? 1 : 2]].*part;
    return prove::hull(known[in[1]].*part, known[in[2]].*part);
  };
  if (test.absolute == 0 && test.exact.low == test.exact.high) return known[in[test.exact.low == 1 ? 1 : 2]];
  Enclosure result = hull(known[in[1]], known[in[2]]);
  result.exact = arm(test.exact, &Enclosure::exact);
  result.held = arm(test.held, &Enclosure::held);
  if (test.absolute == 0) return result;

  // The machine may take the other arm, but only where the two sides of the comparison are within their errors.
  Position condition = in[0];
  while (dag_[condition].op == Op::logical_not) condition = dag_[condition].operands[0];
  double jump = most(known[in[1]].exact + -known[in[2]].exact);
  if (const auto& sides = dag_[condition].operands; sides.size() == 2 && dag_[sides[0]].is_real()) {
    const double doubt = known[sides[0]].absolute + known[sides[1]].absolute;
    const auto bare = [&](Position a, Position b) { return std::minmax({dag_.bare(a), dag_.bare(b)}); };
    if (bare(sides[0], sides[1]) == bare(in[1], in[2])) jump = std::min(jump, doubt);
    for (const std::size_t side : {0U, 1U}) {
      constexpr int kDepth = 8;
      Enclosure narrow = known[sides[side]];
      narrow.exact = prove::meet(narrow.exact, known[sides[1 - side]].exact + Interval{-doubt, doubt});
      if (narrow.is_empty()) continue;
      narrow.tighten();
      const auto there = [&](Position each) { return given(each, sides[side], narrow, known, kDepth).exact; };
      jump = std::min(jump, most(there(in[1]) + -there(in[2])));
    }
  }
  result.absolute += jump;
  result.rest = kUnbounded;
  result.tighten();
  return result;
}

/// Of a word, of a comparison of words, or of a real that is made from a word.
Enclosure Analysis::of_word(const Node& node, const Enclosures& known) const {
  const bool agrees = std::ranges::all_of(node.operands, [&](Position each) { return known[each].absolute == 0; });
  Interval range;
  if (node.term.sort() == term::Sort::truth) return {{0, 1}, {0, 1}, agrees ? 0.0 : 1.0, 0, agrees ? 0.0 : 1.0, false};
  if (node.is_real()) {
    const term::WordRange words =
        term::range_of_word(dag_.store(), dag_[node.operands[0]].term, node.op == Op::from_signed);
    range = Interval::between(static_cast<Number>(words.low), static_cast<Number>(words.high));
    if (const Node& word = dag_[node.operands[0]]; word.op == Op::to_signed && node.op == Op::from_signed) {
      const Enclosure& whole = known[word.operands[0]];
      if (most(whole.exact) <= range.high && most(whole.held) <= range.high) return whole;
    }
  }
  return agrees ? Enclosure::exactly(range) : Enclosure{.exact = range, .held = range, .may_be_nan = false};
}

Enclosure Analysis::compute(Position position, const Enclosures& known) const {
  const Node& node = dag_[position];
  const auto& in = node.operands;
  if (node.op == Op::stamp) return of_stamp(node, known);
  return term::evaluate(dag_.store(), node.term, Errors{*this, node, known, known[in.front()], known[in.back()]});
}

bool Analysis::propagate(Enclosures& known) const {
  budget_.poll();
  for (Position position = 0; position < dag_.size(); ++position) {
    if (dag_[position].operands.empty()) continue;
    Enclosure& own = known[position];
    own = meet(own, compute(position, known));
    if (own.is_empty()) return false;
    own.tighten();
  }
  return true;
}

Enclosures Analysis::within(std::span<const Interval> box) const {
  Enclosures known = start_;
  for (std::size_t i = 0; i < box.size(); ++i) known[dag_.variables()[i]] = Enclosure::exactly(box[i]);
  if (!propagate(known)) std::ranges::fill(known, Enclosure{});
  return known;
}

Enclosures Analysis::at(const Machine& machine) const {
  Enclosures known = start_;
  for (Position position = 0; position < dag_.size(); ++position) {
    const Node& node = dag_[position];
    const bool is_given =
        node.op == Op::variable || (node.is_integral && (!node.is_real() || !dag_[node.operands[0]].is_real()));
    if (is_given && std::isfinite(machine.exact(position)))
      known[position] = Enclosure::exactly(Interval::of(machine.exact(position)));
  }
  if (!propagate(known)) std::ranges::fill(known, Enclosure{});
  return known;
}

}  // namespace kerneq::rounding
