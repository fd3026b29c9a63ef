#include "term/ops.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "term/ball.h"

namespace kerneq::term {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();
constexpr double kNoLimit = std::numeric_limits<double>::quiet_NaN();
/// The double after `std::numbers::pi`, which is below the true number.
constexpr double kAbovePi = std::numbers::pi + 0x1p-51;
constexpr Interval kNotNegative{0, kEndless};
constexpr Interval kPositive{0, kEndless, true};
constexpr Interval kUnit{-1, 1};

template <void (*enclose)(arb_ptr, arb_srcptr, slong)>
void by_arb(Ball& y, const Ball& x, Precision precision) {
  enclose(y.get(), x.get(), precision);
}

void abs_of_ball(Ball& y, const Ball& x, Precision /*precision*/) { arb_abs(y.get(), x.get()); }
void log2_of_ball(Ball& y, const Ball& x, Precision precision) { arb_log_base_ui(y.get(), x.get(), 2, precision); }
void exp2_of_ball(Ball& y, const Ball& x, Precision precision) { arb_pow(y.get(), Ball(2).get(), x.get(), precision); }
/// Covers both neighbours of a tie.
void rint_of_ball(Ball& y, const Ball& x, Precision precision) {
  Ball below;
  arb_sub(below.get(), x.get(), Ball(0.5).get(), precision);
  arb_ceil(below.get(), below.get(), precision);
  arb_add(y.get(), x.get(), Ball(0.5).get(), precision);
  arb_floor(y.get(), y.get(), precision);
  arb_union(y.get(), y.get(), below.get(), precision);
}

template <void (*enclose)(arb_ptr, arb_srcptr, arb_srcptr, slong), int order>
void bessel_of_ball(Ball& y, const Ball& x, Precision precision) {
  constexpr Precision kLostToCancellation = 64;
  enclose(y.get(), Ball(order).get(), x.get(), precision + kLostToCancellation);
}
/// tanh(x) = 1 - 2 / (1 + exp(2x)), so the tails keep their precision.
void erfinv_tanh_of_ball(Ball& y, const Ball& x, Precision precision) {
  Ball inner;
  arb_abs(inner.get(), x.get());
  if (arb_lt(inner.get(), Ball(0x1p12).get()) == 0) return arb_indeterminate(y.get());
  precision += 16;
  if (arb_gt(inner.get(), Ball(1).get()) == 0) {
    arb_tanh(inner.get(), x.get(), precision);
    return arb_hypgeom_erfinv(y.get(), inner.get(), precision);
  }
  arb_mul_2exp_si(inner.get(), inner.get(), 1);
  arb_exp(inner.get(), inner.get(), precision);
  arb_add_ui(inner.get(), inner.get(), 1, precision);
  arb_ui_div(inner.get(), 2, inner.get(), precision);
  arb_hypgeom_erfcinv(y.get(), inner.get(), precision);
  if (arb_is_negative(x.get()) != 0) arb_neg(y.get(), y.get());
}

/// By bisection. Its argument is half the logarithm of a double, if it is finite.
Number erfinv_tanh(Number x) {
  if (!std::isfinite(x)) return x;
  const Number size = std::fabs(x);
  Number low = 0;
  Number high = std::min<Number>(size, 128);
  for (int step = 0; step < 80; ++step) {
    const Number y = (low + high) / 2;
    const bool is_below = size < 1 ? std::erf(y) < std::tanh(size) : std::erfc(y) > 2 / (1 + std::exp(2 * size));
    (is_below ? low : high) = y;
  }
  return std::copysign(high, x);
}
Number reciprocal_gamma(Number x) { return x < 0 && std::isfinite(x) && x == std::floor(x) ? 0 : 1 / std::tgamma(x); }
/// By its power series, whose terms have one sign.
template <int order>
Number modified_bessel(Number x) {
  Number term = order == 0 ? 1 : x / 2;
  Number total = std::isnan(x) ? x : term;
  for (int k = 1; std::fabs(term) > 0x1p-70L * std::fabs(total); ++k) {
    term *= x * x / (4.0L * k * (k + order));
    total += term;
  }
  return total;
}

constexpr double at_most_one(double /*near*/, double /*far*/) { return 1; }
double at_most_exp(double /*near*/, double far) { return std::exp(far); }
double slope_of_arc(double /*near*/, double far) { return 1 / std::sqrt((1 - far) * (1 + far)); }

constexpr Operator function_row(Op op, std::string_view name, Function function) {
  const bool is_partial = function.domain.low != -kEndless || function.domain.high != kEndless;
  return {op, name, Family::function, 1, Sort::real, name, Binding::call, 0, is_partial, function};
}
constexpr Operator plain_row(Op op, std::string_view name, Family family, std::uint8_t arity,
                             std::optional<Sort> sort = std::nullopt) {
  return {op, name, family, arity, sort, name};
}
constexpr Operator partial(Operator row) {
  row.is_partial = true;
  return row;
}
constexpr Operator commuting(Operator row) {
  row.commutes = true;
  return row;
}
constexpr Operator word_row(Op op, std::string_view name, std::string_view spelling, Binding binding) {
  return {op, name, Family::word_arithmetic, 2, Sort::word, spelling, binding};
}
constexpr Operator relation_row(Op op, std::string_view name, Family family, std::string_view spelling, int orders) {
  return {op, name, family, 2, Sort::truth, spelling, Binding::relation, static_cast<std::uint8_t>(orders)};
}

}  // namespace

// clang-format off
constexpr decltype(kOperators) kOperators{{
    plain_row(Op::variable, "variable", Family::structure, 0),
    plain_row(Op::constant, "constant", Family::structure, 0),
    {Op::mark, "mark", Family::structure, 0, {}, "uninitialized"},
    {Op::select, "select", Family::structure, 3, {}, " ? ", Binding::choice},
    plain_row(Op::element, "element", Family::structure, 2),
    plain_row(Op::carried, "carried", Family::structure, 0, Sort::real),
    plain_row(Op::pair, "pair", Family::structure, 2, Sort::real),
    plain_row(Op::loop, "loop", Family::structure, 1, Sort::real),

    commuting({Op::add, "add", Family::arithmetic, 2, Sort::real, " + ", Binding::sum}),
    {Op::subtract, "subtract", Family::arithmetic, 2, Sort::real, " - ", Binding::sum},
    commuting({Op::multiply, "multiply", Family::arithmetic, 2, Sort::real, "*", Binding::product}),
    partial({Op::divide, "divide", Family::arithmetic, 2, Sort::real, "/", Binding::product}),
    {Op::negate, "negate", Family::arithmetic, 1, Sort::real, "-", Binding::sum},
    {Op::sum, "sum", Family::arithmetic, 0, Sort::real, " + ", Binding::sum},
    commuting(plain_row(Op::max, "max", Family::arithmetic, 2, Sort::real)),
    commuting(plain_row(Op::min, "min", Family::arithmetic, 2, Sort::real)),

    function_row(Op::abs, "abs", {
        .range = kNotNegative, .parity = Parity::even,
        .at_minus_infinity = {kEndless}, .at_plus_infinity = {kEndless},
        .libm = fabsl, .arb = abs_of_ball, .steepest = at_most_one}),
    function_row(Op::exp, "exp", {
        .range = kPositive, .is_open = true, .slope = Slope::rising,
        .at_minus_infinity = {0}, .at_plus_infinity = {kEndless}, .point = {0, 1},
        .libm = expl, .arb = by_arb<arb_exp>,
        .steepest = at_most_exp, .ulps = 2}),
    function_row(Op::exp2, "exp2", {
        .range = kPositive, .is_open = true, .slope = Slope::rising,
        .at_minus_infinity = {0}, .at_plus_infinity = {kEndless}, .point = {0, 1},
        .libm = exp2l, .arb = exp2_of_ball,
        .steepest = [](double, double far) { return std::exp2(far) * std::numbers::ln2; }, .ulps = 2}),
    function_row(Op::log, "log", {
        .domain = kPositive, .slope = Slope::rising,
        .at_minus_infinity = {kNoLimit}, .at_plus_infinity = {kEndless}, .point = {1, 0},
        .libm = logl, .arb = by_arb<arb_log>,
        .steepest = [](double near, double) { return 1 / near; }, .ulps = 1}),
    function_row(Op::log2, "log2", {
        .domain = kPositive, .slope = Slope::rising,
        .at_minus_infinity = {kNoLimit}, .at_plus_infinity = {kEndless}, .point = {1, 0},
        .libm = log2l, .arb = log2_of_ball,
        .steepest = [](double near, double) { return std::numbers::log2e / near; }, .ulps = 1}),
    function_row(Op::sqrt, "sqrt", {
        .domain = kNotNegative, .range = kNotNegative, .slope = Slope::rising,
        .at_minus_infinity = {kNoLimit}, .at_plus_infinity = {kEndless},
        .libm = sqrtl, .arb = by_arb<arb_sqrt>,
        .steepest = [](double near, double) { return 0.5 / std::sqrt(near); }, .ulps = 1}),
    function_row(Op::sin, "sin", {
        .range = kUnit, .parity = Parity::odd,
        .at_minus_infinity = {kNoLimit}, .at_plus_infinity = {kNoLimit},
        .libm = sinl, .arb = by_arb<arb_sin>, .steepest = at_most_one, .ulps = 2}),
    function_row(Op::cos, "cos", {
        .range = kUnit, .parity = Parity::even,
        .at_minus_infinity = {kNoLimit}, .at_plus_infinity = {kNoLimit}, .point = {0, 1},
        .libm = cosl, .arb = by_arb<arb_cos>, .steepest = at_most_one, .ulps = 2}),
    function_row(Op::asin, "asin", {
        .domain = kUnit, .range = {-kAbovePi / 2, kAbovePi / 2}, .slope = Slope::rising, .parity = Parity::odd,
        .at_minus_infinity = {kNoLimit}, .at_plus_infinity = {kNoLimit},
        .libm = asinl, .arb = by_arb<arb_asin>, .steepest = slope_of_arc, .ulps = 4}),
    function_row(Op::acos, "acos", {
        .domain = kUnit, .range = {0, kAbovePi}, .slope = Slope::falling,
        .at_minus_infinity = {kNoLimit}, .at_plus_infinity = {kNoLimit}, .point = {1, 0},
        .libm = acosl, .arb = by_arb<arb_acos>, .steepest = slope_of_arc, .ulps = 3}),
    function_row(Op::atan, "atan", {
        .range = {-kAbovePi / 2, kAbovePi / 2}, .is_open = true, .slope = Slope::rising, .parity = Parity::odd,
        .at_minus_infinity = {-0.5, true}, .at_plus_infinity = {0.5, true},
        .libm = atanl, .arb = by_arb<arb_atan>,
        .steepest = [](double near, double) { return 1 / (1 + std::min(near * near, 1e300)); }, .ulps = 2}),
    function_row(Op::tanh, "tanh", {
        .range = kUnit, .is_open = true, .slope = Slope::rising, .parity = Parity::odd,
        .at_minus_infinity = {-1}, .at_plus_infinity = {1},
        .libm = tanhl, .arb = by_arb<arb_tanh>,
        .steepest = [](double near, double) { return std::pow(std::cosh(std::min(near, 300.0)), -2); }, .ulps = 2}),
    function_row(Op::erf, "erf", {
        .range = kUnit, .is_open = true, .slope = Slope::rising, .parity = Parity::odd,
        .at_minus_infinity = {-1}, .at_plus_infinity = {1},
        .libm = erfl, .arb = by_arb<arb_hypgeom_erf>,
        .steepest = [](double near, double) {
          return 2 * std::numbers::inv_sqrtpi * std::exp(-std::min(near * near, 600.0));
        }, .ulps = 2}),
    function_row(Op::erfinv_tanh, "erfinv_tanh", {
        .slope = Slope::rising, .parity = Parity::odd,
        .at_minus_infinity = {-kEndless}, .at_plus_infinity = {kEndless},
        .libm = erfinv_tanh, .arb = erfinv_tanh_of_ball, .steepest = at_most_one}),
    function_row(Op::rgamma, "rgamma", {
        .at_minus_infinity = {kNoLimit}, .at_plus_infinity = {0},
        .libm = reciprocal_gamma, .arb = by_arb<arb_hypgeom_rgamma>,
        .steepest = [](double, double far) { return 2 * std::tgamma(far + 2); }}),
    function_row(Op::j0, "j0", {
        .range = {-0.5, 1}, .parity = Parity::even, .point = {0, 1},
        .libm = j0l, .arb = bessel_of_ball<arb_hypgeom_bessel_j, 0>, .steepest = at_most_one}),
    function_row(Op::j1, "j1", {
        .range = {-0.625, 0.625}, .parity = Parity::odd,
        .libm = j1l, .arb = bessel_of_ball<arb_hypgeom_bessel_j, 1>, .steepest = at_most_one}),
    function_row(Op::y0, "y0", {
        .domain = kPositive, .range = {-kEndless, 0.625}, .at_minus_infinity = {kNoLimit}, .point = {kNoLimit},
        .libm = y0l, .arb = bessel_of_ball<arb_hypgeom_bessel_y, 0>,
        .steepest = [](double near, double) { return 1 + 1 / near; }}),
    function_row(Op::y1, "y1", {
        .domain = kPositive, .range = {-kEndless, 0.5}, .at_minus_infinity = {kNoLimit}, .point = {kNoLimit},
        .libm = y1l, .arb = bessel_of_ball<arb_hypgeom_bessel_y, 1>,
        .steepest = [](double near, double) { return std::pow(1 + 1 / near, 2); }}),
    function_row(Op::i0, "i0", {
        .range = {1, kEndless}, .parity = Parity::even,
        .at_minus_infinity = {kEndless}, .at_plus_infinity = {kEndless}, .point = {0, 1},
        .libm = modified_bessel<0>, .arb = bessel_of_ball<arb_hypgeom_bessel_i, 0>, .steepest = at_most_exp}),
    function_row(Op::i1, "i1", {
        .slope = Slope::rising, .parity = Parity::odd,
        .at_minus_infinity = {-kEndless}, .at_plus_infinity = {kEndless},
        .libm = modified_bessel<1>, .arb = bessel_of_ball<arb_hypgeom_bessel_i, 1>, .steepest = at_most_exp}),
    function_row(Op::floor, "floor", {
        .slope = Slope::steps,
        .at_minus_infinity = {-kEndless}, .at_plus_infinity = {kEndless},
        .libm = floorl, .arb = by_arb<arb_floor>}),
    function_row(Op::rint, "rint", {
        .slope = Slope::steps, .parity = Parity::odd,
        .at_minus_infinity = {-kEndless}, .at_plus_infinity = {kEndless},
        .libm = rintl, .arb = rint_of_ball}),

    partial(plain_row(Op::pow, "pow", Family::arithmetic, 2, Sort::real)),
    plain_row(Op::round, "round", Family::structure, 2, Sort::real),
    {Op::from_signed, "from_signed", Family::conversion, 1, Sort::real, "float"},
    {Op::from_unsigned, "from_unsigned", Family::conversion, 1, Sort::real, "float"},
    partial(plain_row(Op::from_bits, "from_bits", Family::conversion, 1, Sort::real)),
    plain_row(Op::rounded, "rounded", Family::structure, 2, Sort::real),

    commuting(word_row(Op::word_add, "word_add", " + ", Binding::sum)),
    word_row(Op::word_subtract, "word_subtract", " - ", Binding::sum),
    commuting(word_row(Op::word_multiply, "word_multiply", "*", Binding::product)),
    commuting(word_row(Op::word_and, "word_and", " & ", Binding::bits)),
    commuting(word_row(Op::word_or, "word_or", " | ", Binding::bits)),
    commuting(word_row(Op::word_xor, "word_xor", " ^ ", Binding::bits)),
    word_row(Op::shift_left, "shift_left", " << ", Binding::bits),
    word_row(Op::shift_right_unsigned, "shift_right_unsigned", " >> ", Binding::bits),
    word_row(Op::shift_right_signed, "shift_right_signed", " >> ", Binding::bits),
    word_row(Op::divide_unsigned, "divide_unsigned", "/", Binding::product),
    word_row(Op::divide_signed, "divide_signed", "/", Binding::product),
    word_row(Op::remainder_unsigned, "remainder_unsigned", " % ", Binding::product),
    word_row(Op::remainder_signed, "remainder_signed", " % ", Binding::product),
    plain_row(Op::concat, "concat", Family::packing, 2, Sort::word),
    {Op::extract, "extract", Family::packing, 1, Sort::word, "bits"},
    plain_row(Op::sign_extend, "sign_extend", Family::packing, 1, Sort::word),
    {Op::to_signed, "to_signed", Family::conversion, 1, Sort::word, "int"},
    {Op::to_unsigned, "to_unsigned", Family::conversion, 1, Sort::word, "unsigned"},
    plain_row(Op::to_bits, "to_bits", Family::conversion, 1, Sort::word),

    {Op::logical_not, "logical_not", Family::connective, 1, Sort::truth, "!"},
    commuting({Op::logical_and, "logical_and", Family::connective, 2, Sort::truth, " && ", Binding::logic}),
    commuting({Op::logical_or, "logical_or", Family::connective, 2, Sort::truth, " || ", Binding::logic}),
    relation_row(Op::less, "less", Family::real_comparison, " < ", Operator::kBelow),
    relation_row(Op::less_equal, "less_equal", Family::real_comparison, " <= ", Operator::kBelow | Operator::kEqual),
    commuting(relation_row(Op::equal, "equal", Family::real_comparison, " == ", Operator::kEqual)),
    commuting(relation_row(Op::differs, "differs", Family::real_comparison, " != ", Operator::kBelow | Operator::kAbove)),
    commuting(relation_row(Op::word_equal, "word_equal", Family::word_comparison, " == ", Operator::kEqual)),
    relation_row(Op::less_unsigned, "less_unsigned", Family::word_comparison, " < ", Operator::kBelow),
    relation_row(Op::less_signed, "less_signed", Family::word_comparison, " < ", Operator::kBelow),

    plain_row(Op::stamp, "stamp", Family::structure, 2, Sort::real),
}};
// clang-format on

static_assert(std::ranges::all_of(kOperators,
                                  [](const Operator& row) { return &row == &kOperators[static_cast<int>(row.op)]; }),
              "each operator needs a row, in the order of Op");

}  // namespace kerneq::term
