#include "decide/witness/boundary.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "decide/exact/operations.h"
#include "term/ops.h"

namespace kerneq::witness {
namespace {

using exact::Evaluator;
using term::Op;
using Position = term::Cone::Position;

enum class Edge : std::uint8_t {
  none,
  operands_meet,
  first_is_zero,
  last_is_zero,
  domain_ends,
  at_integer,
  at_half,
  saturates
};

Edge edge_of(Op op) {
  const auto is_among = [op](std::initializer_list<Op> ops) { return std::ranges::count(ops, op) != 0; };
  if (term::is_comparison(op) || is_among({Op::max, Op::min})) return Edge::operands_meet;
  if (term::is_function(op) && term::operator_of(op).is_partial) return Edge::domain_ends;
  if (is_among({Op::abs, Op::pow, Op::exp, Op::exp2})) return Edge::first_is_zero;
  if (is_among({Op::divide, Op::divide_signed, Op::divide_unsigned, Op::remainder_signed, Op::remainder_unsigned}))
    return Edge::last_is_zero;
  if (op == Op::floor) return Edge::at_integer;
  if (op == Op::rint) return Edge::at_half;
  return is_among({Op::to_signed, Op::to_unsigned}) ? Edge::saturates : Edge::none;
}

Edge edge_at(const Evaluator& evaluator, Position position) {
  return edge_of(evaluator.store().op(evaluator.cone().term(position)));
}

/// Zero on the boundary, and otherwise signed. NaN where that cannot be told.
Number distance(Evaluator& evaluator, Position boundary) {
  const auto as_real = [&](Position operand) {
    const exact::Value& value = evaluator.value(operand);
    if (value.kind() != exact::Value::Kind::word) return value;
    const unsigned width = evaluator.store().width(evaluator.cone().term(operand));
    return exact::Value(exact::Rational(sign_extend(value.bits(), width)));
  };
  const exact::Value first = as_real(evaluator.cone().operands(boundary).front());
  const exact::Value last = as_real(evaluator.cone().operands(boundary).back());
  const Number x = first.approximate();
  switch (edge_at(evaluator, boundary)) {
    case Edge::operands_meet: return exact::real_binary(Op::subtract, first, last, evaluator.precision()).approximate();
    case Edge::last_is_zero: return last.approximate();
    case Edge::saturates: {
      const term::TermId word = evaluator.cone().term(boundary);
      return x - low_mask(evaluator.store().width(word) - (evaluator.store().op(word) == Op::to_signed ? 1 : 0));
    }
    case Edge::domain_ends: {
      const term::Interval& domain = term::function_of(evaluator.store().op(evaluator.cone().term(boundary))).domain;
      return std::min(x - domain.low, domain.high - x);
    }
    case Edge::at_integer: return x - std::rint(x);
    case Edge::at_half: return x - std::floor(x) - Number{0.5};
    default: return x;
  }
}

std::optional<Point::Variable> pick_variable(const Point& point, Position boundary, std::mt19937_64& random) {
  const term::Cone& cone = point.evaluator().cone();
  const auto pick = [&](std::span<const Position> operands) {
    const std::size_t start = random() % operands.size();
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Position operand = operands[(start + i) % operands.size()];
      if (point.evaluator().store().op(cone.term(operand)) != Op::constant) return operand;
    }
    return operands.front();
  };
  std::span<const Position> operands = cone.operands(boundary);
  if (edge_at(point.evaluator(), boundary) == Edge::last_is_zero) operands = operands.last(1);
  Position position = pick(operands);
  while (!cone.operands(position).empty() && !point.evaluator().store().is_input(cone.term(position)))
    position = pick(cone.operands(position));
  return point.find(cone.term(position));
}

}  // namespace

std::vector<Position> find_boundaries(const Evaluator& evaluator) {
  std::vector<Position> boundaries;
  // Behind a large offset an exponential is a step, which a random input never lands on either.
  constexpr double kLargeOffset = 1000;
  bool has_offset = false;
  for (Position position = 0; position < evaluator.cone().size(); ++position) {
    const term::TermId term = evaluator.cone().term(position);
    const double literal = evaluator.store().literal_value(term).value_or(0);
    has_offset |= std::isfinite(literal) && std::fabs(literal) >= kLargeOffset;
    const Op op = evaluator.store().op(term);
    if (op == Op::exp || op == Op::exp2 ? has_offset : edge_of(op) != Edge::none) boundaries.push_back(position);
  }
  return boundaries;
}

std::vector<Position> jumps_after_rounding(const Evaluator& evaluator, std::span<const Position> boundaries) {
  if (!evaluator.store().has_made(Op::round)) return {};
  std::vector<Position> steps;
  std::vector<Position> comparisons;
  for (const Position boundary : boundaries) {
    const Edge edge = edge_at(evaluator, boundary);
    if (edge == Edge::at_integer || edge == Edge::at_half) steps.push_back(boundary);
    if (term::is_comparison(evaluator.store().op(evaluator.cone().term(boundary)))) comparisons.push_back(boundary);
  }
  return steps.empty() ? comparisons : steps;
}

std::optional<Point::Variable> move_to_boundary(Point& point, Position boundary, std::mt19937_64& random) {
  constexpr int kSteps = 12;
  const std::optional<Point::Variable> picked = pick_variable(point, boundary, random);
  if (!picked) return std::nullopt;
  const Point::Variable variable = *picked;
  const exact::Domain& domain = point.domain(variable);
  Number x = point[variable];
  Number gap = distance(point.evaluator(), boundary);
  Number best = x;
  Number least_gap = std::fabs(gap);

  // A first step of a fraction stays within one tooth of a rounding.
  const int direction = x == domain.greatest() || (x != domain.least() && random() % 2 == 0) ? -1 : 1;
  Number next = domain.nearest(x + direction * Number{1} / 64);
  if (next == x) next = domain.next(x, direction);
  for (int step = 0; step < kSteps && gap != 0 && next != x; ++step) {
    point.set(variable, next);
    const Number next_gap = distance(point.evaluator(), boundary);
    if (std::fabs(next_gap) < least_gap || std::isnan(least_gap)) {
      best = next;
      least_gap = std::fabs(next_gap);
    }
    // Where the distance is flat, as under a max that another operand wins, stride on.
    const bool flat = next_gap == gap || !std::isfinite(next_gap - gap);
    if (flat && step >= 3) break;
    const Number stride = flat ? 32 * (next - x) : -next_gap * (next - x) / (next_gap - gap);
    x = std::exchange(next, domain.nearest(next + stride));
    gap = next_gap;
  }
  point.set(variable, best);
  return variable;
}

}  // namespace kerneq::witness
