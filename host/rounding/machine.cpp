#include "rounding/machine.h"

#include <algorithm>
#include <cmath>

#include "rounding/formats.h"
#include "term/evaluate.h"

namespace kerneq::rounding {
namespace {

Number in_format(Type format, Number value, Rounding rounding = Rounding::nearest) {
  if (format == Type::f32 && rounding == Rounding::nearest) return static_cast<float>(value);
  return round_to(format, value, rounding);
}

Number cut_to_tf32(Number value) {
  if (!std::isnormal(value)) return value;
  const int shift = precision(Type::f16) - 1 - std::ilogb(value);
  return std::ldexp(std::trunc(std::ldexp(value, shift)), -shift);
}

/// A word is its bits, and a truth value 0 or 1. Nothing is rounded to a format but by an `Op::round`.
struct Floats {
  const term::Store& store;
  const Node& node;
  const std::vector<Number>& values;

  static std::uint64_t bits_in(Number word) { return static_cast<std::uint64_t>(word); }
  Number operator[](std::size_t i) const { return values[node.operands[i]]; }

  static Number leaf() { return NAN; }
  static Number meaningless() { return NAN; }
  static Number element() { return NAN; }
  static Number select(Number condition, Number x, Number y) { return condition != 0 ? x : y; }

  static Number add(Number x, Number y) { return x + y; }
  static Number subtract(Number x, Number y) { return x - y; }
  static Number multiply(Number x, Number y) { return x * y; }
  static Number divide(Number x, Number y) { return x / y; }
  static Number negate(Number x) { return -x; }
  [[nodiscard]] Number sum() const {
    Number total = 0;
    for (std::size_t i = 0; i < node.operands.size(); i += 2) total += (*this)[i] * (*this)[i + 1];
    return total;
  }
  static Number max(Number x, Number y) { return std::fmax(x, y); }
  static Number min(Number x, Number y) { return std::fmin(x, y); }
  static Number power(Number x, Number y) { return std::pow(x, y); }
  static Number function(Op op, Number x) { return term::function_of(op).libm(x); }
  static Number round(Number x, term::Stamp stamp) { return term::round_as(stamp, x); }

  static Number from_integer(Number x, unsigned width, bool is_signed) {
    return is_signed ? static_cast<Number>(sign_extend(bits_in(x), width)) : x;
  }
  static Number from_bits(Number x, Type format) { return decode(format, bits_in(x)); }
  static Number to_integer(Number x, unsigned width, bool is_signed) {
    const Number span = std::ldexp(Number{1}, static_cast<int>(width));
    const Number least = is_signed ? -span / 2 : 0;
    const Number whole = std::isnan(x) ? 0 : std::clamp(std::trunc(x), least, least + span - 1);
    return whole < 0 ? whole + span : whole;
  }
  static Number to_bits(Number x, Type format) { return static_cast<Number>(encode(format, x)); }
  [[nodiscard]] Number word(Op /*op*/, Number x, Number y) const {
    return static_cast<Number>(term::concrete_result(store, node.term, bits_in(x), bits_in(y)));
  }

  static Number negation(Number a) { return 1 - a; }
  static Number both(Number a, Number b) { return a * b; }
  static Number either(Number a, Number b) { return std::max(a, b); }
  static Number compare_reals(Op op, Number x, Number y) {
    if (std::isunordered(x, y)) return op == Op::differs && std::isnan(x) != std::isnan(y) ? 1 : 0;
    return term::operator_of(op).holds(x < y ? -1 : x > y ? 1 : 0) ? 1 : 0;
  }
  [[nodiscard]] Number compare_words(Op op, Number x, Number y) const { return word(op, x, y); }
};

}  // namespace

Number Machine::compute(const Node& node, const std::vector<Number>& values) const {
  const Floats floats{dag_.store(), node, values};
  return node.has_products() ? floats.sum() : term::evaluate(dag_.store(), node.term, floats);
}

Number Machine::stamped(const Node& node) const {
  if (node.value) return *node.value;
  const term::Stamp stamp = node.stamp;
  Number value = 0;
  if (stamp.accuracy == Accuracy::atomic) {
    for (std::size_t i = 0; i < node.operands.size(); i += 2)
      value = in_format(stamp.format, value + held_[node.operands[i]] * held_[node.operands[i + 1]]);
    return value;
  }
  value = compute(node, held_);
  if (stamp.accuracy == Accuracy::tf32) return cut_to_tf32(value);
  const bool is_other = kind_ == Kind::other;
  if (is_other && stamp.accuracy >= Accuracy::approximate) value += std::ldexp(value, 1 - precision(stamp.format));
  if (stamp.accuracy != Accuracy::exact && !(is_other && stamp.accuracy == Accuracy::fusable))
    value = in_format(stamp.format, value, stamp.rounding);
  return stamp.flushes && std::fabs(value) < least_normal(stamp.format) ? 0 : value;
}

void Machine::run(const Point& point) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    const Position variable = dag_.variables()[i];
    const Type type = dag_.tensor(variable).type;
    exact_[variable] = held_[variable] = is_float(type) ? point[i] : static_cast<Number>(encode(type, point[i]));
  }
  for (Position position = 0; position < dag_.size(); ++position) {
    const Node& node = dag_[position];
    if (node.op == Op::constant) exact_[position] = held_[position] = node.value.value_or(0);
    if (node.operands.empty()) continue;
    exact_[position] = compute(node, exact_);
    held_[position] = node.op == Op::stamp ? stamped(node) : compute(node, held_);
  }
}

Number Machine::exact_if(Position root, Position position, Number value) const {
  std::vector<Number> values = exact_;
  values[position] = value;
  const auto is_changed = [&](Position operand) { return values[operand] != exact_[operand]; };
  while (++position <= root) {
    if (std::ranges::any_of(dag_[position].operands, is_changed)) values[position] = compute(dag_[position], values);
  }
  return values[root];
}

std::optional<Position> Machine::first_spoiled(Position root) const {
  std::vector<bool> used(root + 1);
  used[root] = true;
  std::optional<Position> first;
  for (Position position = root + 1; position-- > 0;) {
    const Node& node = dag_[position];
    if (!used[position]) continue;
    if (node.is_placed() && !std::isfinite(held_[position])) first = position;
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      if (node.op != Op::select || i != (held_[node.operands[0]] != 0 ? 2 : 1)) used[node.operands[i]] = true;
    }
  }
  return first;
}

Point point_of(const Dag& dag, const Inputs& inputs) {
  Point point;
  point.reserve(dag.variables().size());
  for (const Position variable : dag.variables()) {
    const term::TermId term = dag[variable].term;
    point.push_back(inputs.value(dag.tensor(variable), term.is_variable() ? term.offset() : -1));
  }
  return point;
}

Inputs inputs_of(const Dag& dag, const Point& point) {
  Inputs inputs;
  for (const Tensor& tensor : dag.store().tensors()) {
    if (tensor.symbolic() && plainest(tensor) != inputs.value(tensor, -1))
      inputs.tensors[tensor.name].rest = plainest(tensor);
  }
  for (std::size_t i = 0; i < point.size(); ++i) {
    const Position variable = dag.variables()[i];
    const Tensor& tensor = dag.tensor(variable);
    if (point[i] != plainest(tensor)) inputs.tensors[tensor.name].elements[dag[variable].term.offset()] = point[i];
  }
  return inputs;
}

}  // namespace kerneq::rounding
