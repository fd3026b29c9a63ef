// The table of operators: all that is known of each, apart from the identities that relate it to others.
//
// Every stage takes a function's meaning from its row, so a row is trusted as a rule is. To add a function, name it in
// `Op`, give it a row in ops.cpp, and list it with the others in evaluate.h.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "term/interval.h"
#include "term/term.h"

namespace kerneq::term {

class Ball;

enum class Family : std::uint8_t {
  structure,   ///< leaves, selects, lookups, and what says how the machine holds a real
  arithmetic,  ///< reals to a real, other than a `function`
  function,    ///< a real to a real, as its `Function` says
  conversion,  ///< a word to a real, or a real to a word
  word_arithmetic,
  packing,  ///< moves the bits of words
  connective,
  real_comparison,
  word_comparison,
};

enum class Slope : std::uint8_t {
  none,
  rising,   ///< strictly
  falling,  ///< strictly
  steps,    ///< rises by jumps, from integer to integer
};

enum class Parity : std::uint8_t { none, odd, even };

/// What a function gives at an infinity, which may be an infinity or NaN.
struct Limit {
  double value = 0;
  bool times_pi = false;
};

/// A function of one real. Outside its domain it is NaN, but -inf at a zero that the domain excludes.
struct Function {
  Interval domain;
  Interval range;        ///< of its finite values, rounded outward
  bool is_open = false;  ///< whether it never reaches an end of `range`
  Slope slope = Slope::none;
  Parity parity = Parity::none;
  Limit at_minus_infinity;
  Limit at_plus_infinity;
  /// One point of its graph; x is NaN if none is known exactly.
  struct {
    double x = 0;
    double y = 0;
  } point;
  /// Near its value, and exact only for `abs` and for steps. No proof may rest on the others.
  Number (*libm)(Number x) = nullptr;
  /// Encloses its values on `x`, or is not finite.
  void (*arb)(Ball& y, const Ball& x, long precision) = nullptr;
  /// Bounds the size of its derivative where |x| is from `near` to `far`. None for steps.
  double (*steepest)(double near, double far) = nullptr;
  /// The greater of the errors that CUDA documents for floats and for doubles; 0 if it is not modelled as one call.
  std::uint16_t ulps = 0;

  [[nodiscard]] bool has_point() const { return !std::isnan(point.x); }
  [[nodiscard]] bool is_monotonic() const { return slope == Slope::rising || slope == Slope::falling; }
};

/// How tightly an operator binds in print. Operators on bits are always bracketed, since few readers know their order.
enum class Binding : std::uint8_t { choice, logic, relation, bits, sum, product, call };

struct Operator {
  /// The outcomes of a comparison of two numbers.
  enum Order : std::uint8_t { kBelow = 1, kEqual = 2, kAbove = 4 };

  Op op{};
  /// A function's is its name in C.
  std::string_view name;
  Family family{};
  std::uint8_t arity = 0;     ///< 0 for a sum, whose operands are its runs
  std::optional<Sort> sort;   ///< of the result; none if it can be any
  std::string_view spelling;  ///< in print
  Binding binding = Binding::call;
  std::uint8_t orders = 0;  ///< those in which a comparison holds
  bool is_partial = false;  ///< whether finite operands can give an infinity or NaN
  Function function;        ///< only for `Family::function`
  bool commutes = false;

  /// For a comparison of x with y, neither NaN, given the sign of x - y.
  [[nodiscard]] bool holds(int sign) const { return (orders & (sign < 0 ? kBelow : sign > 0 ? kAbove : kEqual)) != 0; }
};

/// In the order of `Op`.
extern const std::array<Operator, static_cast<std::size_t>(Op::stamp) + 1> kOperators;

[[nodiscard]] inline const Operator& operator_of(Op op) { return kOperators[static_cast<std::size_t>(op)]; }
[[nodiscard]] inline Family family_of(Op op) { return operator_of(op).family; }
[[nodiscard]] inline bool is_function(Op op) { return family_of(op) == Family::function; }
[[nodiscard]] inline bool is_comparison(Op op) { return operator_of(op).orders != 0; }
/// A comparison that a kernel can make of floats, which `differs` is not.
[[nodiscard]] constexpr bool orders_reals(Op op) { return op == Op::less || op == Op::less_equal || op == Op::equal; }
[[nodiscard]] inline const Function& function_of(Op op) { return operator_of(op).function; }

}  // namespace kerneq::term
