// What a generated program computes, apart from how its threads do it, and an evaluator that shares nothing with
// kerneq.
//
// out[r, c] = cell(x[r, c], y[r, c], w[c], total[r]), where total[r] is the sum, the maximum or the minimum over c of
// summand(x[r, c], y[r, c], w[c]).
#pragma once

#include <gmpxx.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "generated/random.h"

namespace kerneq::testing {

/// Divisors are positive, and neither a condition nor an exponent holds an `exp2`: conditions are decided exactly.
struct Expression {
  enum class Op : std::uint8_t {
    // clang-format off
    constant, x, y, w, total, negate, abs, exp2, add, subtract, multiply, divide, min, max, fma,
    if_less, if_at_most  ///< operands: a, b, then, otherwise
    // clang-format on
  };

  Op op = Op::constant;
  std::vector<Expression> operands;
  float value = 0;

  [[nodiscard]] bool holds(Op wanted) const;
};

struct Formula {
  int rows = 1;
  int columns = 1;
  std::optional<Expression::Op> reduction;  ///< `add`, `min` or `max`
  int reduced_columns = 1;
  Expression summand;
  Expression cell;

  /// Whether `evaluate` is exact. If not, each `exp2` is good to 53 bits.
  [[nodiscard]] bool is_rational() const;
};

/// The value of an element of x, y or w.
using Input = std::function<double(const std::string& tensor, int element)>;

[[nodiscard]] mpq_class evaluate(const Formula& formula, const Input& input, int cell);

[[nodiscard]] Formula random_formula(Random& random);
/// The same function over the reals.
[[nodiscard]] Formula rewritten(Formula formula, Random& random);
/// A small change, which `evaluate` has shown to make another function.
[[nodiscard]] Formula mutated(const Formula& formula, Random& random);

}  // namespace kerneq::testing
