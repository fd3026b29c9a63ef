#include "generated/formula.h"

#include <algorithm>
#include <cmath>

namespace kerneq::testing {
namespace {

using enum Expression::Op;

Expression literal(float value) { return {constant, {}, value}; }

mpq_class power_of_two(const mpq_class& exponent) {
  const double whole = std::floor(exponent.get_d());
  const mpq_class rest(std::exp2(mpq_class(exponent - whole).get_d()));
  const auto shift = static_cast<unsigned>(std::min(std::fabs(whole), 1e7));
  return whole < 0 ? mpq_class(rest >> shift) : mpq_class(rest << shift);
}

struct Point {
  const Input& input;
  int element;
  int column;
  mpq_class row_total;
};

mpq_class value_at(const Expression& e, const Point& point) {
  const auto in = [&](int i) { return value_at(e.operands[i], point); };
  switch (e.op) {
    case constant: return e.value;
    case x: return point.input("x", point.element);
    case y: return point.input("y", point.element);
    case w: return point.input("w", point.column);
    case total: return point.row_total;
    case negate: return -in(0);
    case abs: return ::abs(in(0));
    case exp2: return power_of_two(in(0));
    case add: return in(0) + in(1);
    case subtract: return in(0) - in(1);
    case multiply: return in(0) * in(1);
    case divide: return in(0) / in(1);
    case min: return std::min(in(0), in(1));
    case max: return std::max(in(0), in(1));
    case fma: return in(0) * in(1) + in(2);
    case if_less: return in(in(0) < in(1) ? 2 : 3);
    default: return in(in(0) <= in(1) ? 2 : 3);
  }
}

struct Allowed {
  bool exp2 = true;
  bool total = false;
  bool total_is_rational = false;

  [[nodiscard]] Allowed rational() const { return {false, total && total_is_rational, total_is_rational}; }
};

Expression random_expression(Random& random, int depth, Allowed allowed) {
  if (depth <= 0) {
    if (random.one_in(5)) return literal(random.among({0.0F, 1.0F, -1.0F, 2.0F, 0.5F, 3.0F, -0.25F}));
    return {allowed.total && random.one_in(4) ? total : random.among({x, x, y, w})};
  }
  const auto any = [&] { return random_expression(random, depth - random.between(1, 2), allowed); };
  const auto rational = [&] { return random_expression(random, random.below(std::min(depth, 2)), allowed.rational()); };
  const auto positive = [&]() -> Expression {
    const Expression e = rational();
    if (allowed.exp2 && random.one_in(3)) return {add, {{exp2, {e}}, literal(1)}};
    return {add, {random.one_in(2) ? Expression{multiply, {e, e}} : Expression{abs, {e}}, literal(2)}};
  };
  switch (const auto op = random.among({add, add, add, subtract, multiply, multiply, multiply, negate, abs, exp2,
                                        divide, min, max, if_less, if_at_most})) {
    case negate:
    case abs: return {op, {any()}};
    case exp2: return allowed.exp2 ? Expression{exp2, {rational()}} : any();
    case divide: return {op, {any(), positive()}};
    case if_less:
    case if_at_most: return {op, {rational(), rational(), any(), any()}};
    default: return {op, {any(), any()}};
  }
}

Expression minus(const Expression& e) { return {negate, {e}}; }

Expression rewrite_arithmetic(const Expression& e, Random& random) {
  const Expression& a = e.operands[0];
  const Expression& b = e.operands[1];
  if (e.op == subtract) return random.one_in(2) ? Expression{add, {a, minus(b)}} : minus({subtract, {b, a}});
  if (e.op == divide) {
    if (a.op == add) return {add, {{divide, {a.operands[0], b}}, {divide, {a.operands[1], b}}}};
    return {multiply, {a, {divide, {literal(1), b}}}};
  }
  if (a.op == e.op && !random.one_in(4)) return {e.op, {a.operands[0], {e.op, {a.operands[1], b}}}};
  if (e.op == add && a.op == multiply) return {fma, {a.operands[0], a.operands[1], b}};
  if (e.op == multiply && (a.op == add || a.op == subtract)) {
    return {a.op, {{multiply, {a.operands[0], b}}, {multiply, {a.operands[1], b}}}};
  }
  if (e.op == multiply && a.op == exp2 && b.op == exp2) return {exp2, {{add, {a.operands[0], b.operands[0]}}}};
  if (a.op == if_less) {
    return {if_less, {a.operands[0], a.operands[1], {e.op, {a.operands[2], b}}, {e.op, {a.operands[3], b}}}};
  }
  return {e.op, {b, a}};
}

Expression rewrite_root(const Expression& e, Random& random) {
  const std::vector<Expression>& in = e.operands;
  const bool may_compare = !e.holds(exp2) && !e.holds(total) && random.one_in(3);
  switch (e.op) {
    case negate: return {multiply, {in[0], literal(-1)}};
    case abs:
      if (may_compare) return {if_less, {in[0], literal(0), minus(in[0]), in[0]}};
      return random.one_in(2) ? Expression{max, {in[0], minus(in[0])}} : Expression{abs, {minus(in[0])}};
    case exp2:
      if (in[0].op != add && in[0].op != subtract)
        return {multiply, {{exp2, {{subtract, {in[0], literal(1)}}}}, literal(2)}};
      return {in[0].op == add ? multiply : divide, {{exp2, {in[0].operands[0]}}, {exp2, {in[0].operands[1]}}}};
    case min:
    case max:
      if (may_compare) return {if_less, {in[0], in[1], in[e.op == min ? 0 : 1], in[e.op == min ? 1 : 0]}};
      if (random.one_in(3)) return minus({e.op == min ? max : min, {minus(in[0]), minus(in[1])}});
      return rewrite_arithmetic(e, random);
    case add:
    case subtract:
    case multiply:
    case divide: return rewrite_arithmetic(e, random);
    case if_less:
    case if_at_most:
      if (random.one_in(3)) return {e.op, {{subtract, {in[0], in[1]}}, literal(0), in[2], in[3]}};
      return {e.op == if_less ? if_at_most : if_less, {in[1], in[0], in[3], in[2]}};
    default: return e;
  }
}

void rewrite(Expression& e, Random& random) {
  for (Expression& operand : e.operands) rewrite(operand, random);
  if (random.one_in(2)) e = rewrite_root(e, random);
}

/// Leaves divisors alone, so that they stay positive.
void mutate(Expression& e, Random& random) {
  if (!e.operands.empty() && !random.one_in(3)) {
    return mutate(e.operands[e.op == divide ? 0 : random.below(std::ssize(e.operands))], random);
  }
  switch (e.op) {
    case constant: e.value += random.among({1.0F, -0.125F}); break;
    case x: e.op = y; break;
    case y: e.op = w; break;
    case w:
    case total: e.op = x; break;
    case add: e.op = subtract; break;
    case subtract: e.op = max; break;
    case multiply: e.op = add; break;
    case min: e.op = max; break;
    case max: e.op = min; break;
    case if_less: e.op = if_at_most; break;
    case if_at_most: e.op = if_less; break;
    default: e = Expression(e.operands[0]);
  }
}

/// Few values, so that the two sides of a condition are often equal.
bool are_seen_to_differ(const Formula& a, const Formula& b, Random& random) {
  for (int attempt = 0; attempt < 12; ++attempt) {
    std::vector<double> values(std::size_t{3} * a.columns);
    for (double& value : values) value = random.among({-2.0, -1.0, 0.0, 0.5, 1.0, 2.0});
    const Input input = [&](const std::string& tensor, int element) { return values[3 * element + tensor[0] - 'w']; };
    const int cell = random.below(a.columns);
    const mpq_class first = evaluate(a, input, cell);
    const mpq_class second = evaluate(b, input, cell);
    if (::abs(first - second) > (1 + ::abs(first)) / 1000) return true;
  }
  return false;
}

}  // namespace

bool Expression::holds(Op wanted) const {
  return op == wanted || std::ranges::any_of(operands, [&](const Expression& e) { return e.holds(wanted); });
}

bool Formula::is_rational() const { return !cell.holds(exp2) && !summand.holds(exp2); }

mpq_class evaluate(const Formula& formula, const Input& input, int cell) {
  const int column = cell % formula.columns;
  mpq_class row_total;
  for (int c = 0; formula.reduction && c < formula.reduced_columns; ++c) {
    const mpq_class next = value_at(formula.summand, {input, cell - column + c, c});
    if (formula.reduction == add) {
      row_total += next;
    } else if (c == 0 || (formula.reduction == min ? next < row_total : next > row_total)) {
      row_total = next;
    }
  }
  return value_at(formula.cell, {input, cell, column, row_total});
}

Formula random_formula(Random& random) {
  Formula formula{.rows = random.between(2, 7), .columns = random.among({2, 3, 4, 4, 6, 8, 12})};
  formula.reduced_columns = formula.columns;
  if (random.one_in(3)) {
    formula.cell = random_expression(random, random.between(2, 4), {});
    return formula;
  }
  formula.reduction = random.among({add, add, add, add, max, min});
  formula.summand = random_expression(random, random.between(0, 2), {});
  const Expression rest = random_expression(random, random.between(0, 3), {true, true, formula.is_rational()});
  formula.cell = {random.among({add, subtract, multiply}), {rest, {total}}};
  return formula;
}

Formula rewritten(Formula formula, Random& random) {
  rewrite(formula.summand, random);
  rewrite(formula.cell, random);
  return formula;
}

Formula mutated(const Formula& formula, Random& random) {
  for (int attempt = 0;; ++attempt) {
    Formula mutant = formula;
    if (attempt > 20) {  // nothing that was tried matters, as in 0 * e
      mutant.cell = {add, {formula.cell, {multiply, {{x}, literal(static_cast<float>(attempt))}}}};
    } else if (formula.reduction && random.one_in(6)) {
      --mutant.reduced_columns;
    } else {
      mutate(formula.reduction && random.one_in(2) ? mutant.summand : mutant.cell, random);
    }
    if (are_seen_to_differ(formula, mutant, random)) return mutant;
  }
}

}  // namespace kerneq::testing
