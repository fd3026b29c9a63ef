#include "rounding/machine.h"

#include <algorithm>
#include <cmath>

#include "rounding/formats.h"
#include "term/round.h"
#include "term/word_values.h"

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

Number function_of(Op op, Number x) {
  switch (op) {
    case Op::negate: return -x;
    case Op::abs: return std::fabs(x);
    case Op::exp: return std::exp(x);
    case Op::exp2: return std::exp2(x);
    case Op::log: return std::log(x);
    case Op::log2: return std::log2(x);
    case Op::sqrt: return std::sqrt(x);
    case Op::sin: return std::sin(x);
    case Op::cos: return std::cos(x);
    case Op::tanh: return std::tanh(x);
    case Op::erf: return std::erf(x);
    case Op::floor: return std::floor(x);
    case Op::rint: return std::rint(x);
    case Op::logical_not: return 1 - x;
    default: return x;
  }
}

std::uint64_t bits_in(Number value) { return static_cast<std::uint64_t>(value); }

}  // namespace

Number Machine::on_words(const Node& node, const std::vector<Number>& values) const {
  const term::Store& store = dag_.store();
  const Node& first = dag_[node.operands.front()];
  const Number x = values[node.operands.front()];
  if (node.op == Op::to_bits) return static_cast<Number>(encode(store.format(node.term), x));
  if (first.is_real()) {
    const unsigned width = store.width(node.term);
    const Number span = std::ldexp(Number{1}, static_cast<int>(width));
    const Number least = node.op == Op::to_signed ? -span / 2 : 0;
    const Number whole = std::isnan(x) ? 0 : std::clamp(std::trunc(x), least, least + span - 1);
    return whole < 0 ? whole + span : whole;
  }
  const unsigned width = store.width(first.term);
  const Number y = values[node.operands.back()];
  const auto cut = [&](std::uint64_t bits) { return static_cast<Number>(bits & low_mask(store.width(node.term))); };
  switch (node.op) {
    case Op::from_signed: return static_cast<Number>(sign_extend(bits_in(x), width));
    case Op::from_unsigned: return x;
    case Op::from_bits: return decode(store.format(node.term), bits_in(x));
    case Op::concat: return cut(bits_in(x) << store.width(dag_[node.operands.back()].term) | bits_in(y));
    case Op::extract: return cut(bits_in(x) >> store.first_bit(node.term));
    case Op::sign_extend: return cut(static_cast<std::uint64_t>(sign_extend(bits_in(x), width)));
    default: return static_cast<Number>(term::word_result(node.op, width, bits_in(x), bits_in(y)));
  }
}

Number Machine::compute(const Node& node, const std::vector<Number>& values) const {
  if (node.has_products()) {
    Number sum = 0;
    for (std::size_t i = 0; i < node.operands.size(); i += 2)
      sum += values[node.operands[i]] * values[node.operands[i + 1]];
    return sum;
  }
  const Number x = values[node.operands.front()];
  const Number y = values[node.operands.back()];
  switch (node.op) {
    case Op::select: return x != 0 ? values[node.operands[1]] : y;
    case Op::add: return x + y;
    case Op::subtract: return x - y;
    case Op::multiply:
    case Op::logical_and: return x * y;
    case Op::divide: return x / y;
    case Op::max:
    case Op::logical_or: return std::fmax(x, y);
    case Op::min: return std::fmin(x, y);
    case Op::pow: return std::pow(x, y);
    case Op::round: return term::round_as(term::Stamp::of(bits_in(y)), x);
    case Op::less: return x < y ? 1 : 0;
    case Op::less_equal: return x <= y ? 1 : 0;
    case Op::equal: return x == y ? 1 : 0;
    case Op::differs: return x == y || (std::isnan(x) && std::isnan(y)) ? 0 : 1;
    default: break;
  }
  const bool has_words = node.term.sort() == term::Sort::word || dag_[node.operands[0]].term.sort() == term::Sort::word;
  return has_words ? on_words(node, values) : function_of(node.op, x);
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
