#include "exec/machine/functions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "exec/machine/format.h"

namespace kerneq::exec {
namespace {

template <double (*function)(double)>
double of_one(double x, double /*y*/, double /*z*/) {
  return function(x);
}
template <double (*function)(double, double)>
double of_two(double x, double y, double /*z*/) {
  return function(x, y);
}

double sum_of(double x, double y) { return x + y; }
double difference_of(double x, double y) { return x - y; }
double product_of(double x, double y) { return x * y; }
double quotient_of(double x, double y) { return x / y; }
double negation_of(double x) { return -x; }
double reciprocal_of(double x) { return 1 / x; }
double reciprocal_root(double x) { return 1 / std::sqrt(x); }
double reciprocal_cube_root(double x) { return 1 / std::cbrt(x); }
double power_of_ten(double x) { return std::pow(10.0, x); }
double normal_distribution(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double fast_power(double x, double y) { return std::exp2(y * std::log2(x)); }
double scaled_by_twos(double x, double twos) { return std::ldexp(x, static_cast<int>(twos)); }
double fused(double x, double y, double z) { return std::fma(x, y, z); }

double reciprocal_hypot(double x, double y) { return 1 / std::hypot(x, y); }
double bessel_j(double order, double x) { return order < 0 ? NAN : jn(static_cast<int>(order), x); }
double bessel_y(double order, double x) { return order < 0 ? NAN : yn(static_cast<int>(order), x); }

template <int order>
double bessel_i(double x) {
  constexpr double kOverflows = 720;
  const double size =
      std::fabs(x) > kOverflows ? INFINITY : static_cast<double>(std::cyl_bessel_il(order, std::fabs(x)));
  return order == 0 ? size : std::copysign(size, x);
}

/// Far out, by the start of its asymptotic series.
double scaled_erfc(double x) {
  const Number square = Number{x} * x;
  if (x > 100)
    return static_cast<double>((1 - (0.5L - (0.75L - 1.875L / square) / square) / square) / x) *
           std::numbers::inv_sqrtpi;
  return static_cast<double>(std::exp(square) * std::erfc(Number{x}));
}

/// The least double that is not negative and passes the test, which all greater ones pass too; or else infinity.
template <class Test>
double least_with(Test passes) {
  std::uint64_t low = 0;
  auto high = std::bit_cast<std::uint64_t>(double{INFINITY});
  while (low < high) {
    const std::uint64_t middle = low + (high - low) / 2;
    if (passes(Number{std::bit_cast<double>(middle)})) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return std::bit_cast<double>(low);
}
double inverse_erfc(double x) {
  if (!(x >= 0 && x <= 2)) return NAN;
  return x > 1 ? -inverse_erfc(2 - x) : least_with([x](Number y) { return x != 0 && std::erfc(y) <= x; });
}
double inverse_erf(double x) {
  const double size = std::fabs(x);
  return std::copysign(
      size < 0.5 ? least_with([size](Number y) { return std::erf(y) >= size; }) : inverse_erfc(1 - size), x);
}
double inverse_normal_distribution(double x) { return -std::numbers::sqrt2 * inverse_erfc(2 * x); }

/// PTX ISA, "div": the reciprocal of a divisor above 2^126 is flushed.
double fast_quotient(double x, double y) { return std::fabs(y) > 0x1p126 ? x * std::copysign(0.0, y) : x / y; }

/// The argument is reduced exactly, so that the zeros are zeros.
double sine_of_half_turns(double x) {
  const double turn = std::remainder(x, 2.0);
  if (turn == std::rint(turn)) return std::copysign(0.0, x);
  return std::sin(std::numbers::pi * (std::fabs(turn) > 0.5 ? std::copysign(1.0, turn) - turn : turn));
}
double cosine_of_half_turns(double x) { return std::sin(std::numbers::pi * (0.5 - std::fabs(std::remainder(x, 2.0)))); }

/// For operands narrower than a double, whose product is exact. Rounding the sum to odd makes the rounding to their
/// format the only one that counts (Boldo and Melquiond).
double fused_to_odd(double x, double y, double z) {
  const double product = x * y;
  const double total = product + z;
  const double from_z = total - product;
  const double lost = (product - (total - from_z)) + (z - from_z);
  if (!std::isfinite(total) || lost == 0 || (std::bit_cast<std::uint64_t>(total) & 1U) != 0) return total;
  return std::nextafter(total, std::copysign(INFINITY, lost));
}

constexpr MachineFunction kMachineFunctions[] = {
    {"add", "ff", of_two<sum_of>},
    {"sub", "ff", of_two<difference_of>},
    {"mul", "ff", of_two<product_of>},
    {"div", "ff", of_two<quotient_of>},
    {"fast_div", "ff", of_two<fast_quotient>},
    {"fast_fdivide", "ff", of_two<fast_quotient>},
    {"fma", "fff", fused},
    {"narrow_fma", "fff", fused_to_odd},
    {"neg", "f", of_one<negation_of>, false},
    {"abs", "f", of_one<std::fabs>, false},
    {"fabs", "f", of_one<std::fabs>, false},
    {"max", "ff", of_two<machine_max>, false},
    {"fmax", "ff", of_two<machine_max>, false},
    {"min", "ff", of_two<machine_min>, false},
    {"fmin", "ff", of_two<machine_min>, false},
    {"copysign", "ff", of_two<std::copysign>, false},
    {"fdim", "ff", of_two<std::fdim>},
    {"rcp", "f", of_one<reciprocal_of>},
    {"sqrt", "f", of_one<std::sqrt>},
    {"rsqrt", "f", of_one<reciprocal_root>},
    {"cbrt", "f", of_one<std::cbrt>},
    {"rcbrt", "f", of_one<reciprocal_cube_root>},
    {"hypot", "ff", of_two<std::hypot>},
    {"rhypot", "ff", of_two<reciprocal_hypot>},
    {"exp", "f", of_one<std::exp>},
    {"exp2", "f", of_one<std::exp2>},
    {"ex2", "f", of_one<std::exp2>},
    {"exp10", "f", of_one<power_of_ten>},
    {"expm1", "f", of_one<std::expm1>},
    {"log", "f", of_one<std::log>},
    {"log2", "f", of_one<std::log2>},
    {"lg2", "f", of_one<std::log2>},
    {"log10", "f", of_one<std::log10>},
    {"log1p", "f", of_one<std::log1p>},
    {"logb", "f", of_one<std::logb>},
    {"pow", "ff", of_two<std::pow>},
    {"powi", "fi", of_two<std::pow>},
    {"fast_pow", "ff", of_two<fast_power>},
    {"ldexp", "fi", of_two<scaled_by_twos>},
    {"scalbn", "fi", of_two<scaled_by_twos>},
    {"sin", "f", of_one<std::sin>},
    {"cos", "f", of_one<std::cos>},
    {"tan", "f", of_one<std::tan>},
    {"sinpi", "f", of_one<sine_of_half_turns>},
    {"cospi", "f", of_one<cosine_of_half_turns>},
    {"asin", "f", of_one<std::asin>},
    {"acos", "f", of_one<std::acos>},
    {"atan", "f", of_one<std::atan>},
    {"atan2", "ff", of_two<std::atan2>},
    {"sinh", "f", of_one<std::sinh>},
    {"cosh", "f", of_one<std::cosh>},
    {"tanh", "f", of_one<std::tanh>},
    {"asinh", "f", of_one<std::asinh>},
    {"acosh", "f", of_one<std::acosh>},
    {"atanh", "f", of_one<std::atanh>},
    {"erf", "f", of_one<std::erf>},
    {"erfc", "f", of_one<std::erfc>},
    {"normcdf", "f", of_one<normal_distribution>},
    {"erfcx", "f", of_one<scaled_erfc>},
    {"erfinv", "f", of_one<inverse_erf>},
    {"erfcinv", "f", of_one<inverse_erfc>},
    {"normcdfinv", "f", of_one<inverse_normal_distribution>},
    {"j0", "f", of_one<j0>},
    {"j1", "f", of_one<j1>},
    {"jn", "if", of_two<bessel_j>},
    {"y0", "f", of_one<y0>},
    {"y1", "f", of_one<y1>},
    {"yn", "if", of_two<bessel_y>},
    {"cyl_bessel_i0", "f", of_one<bessel_i<0>>},
    {"cyl_bessel_i1", "f", of_one<bessel_i<1>>},
    {"tgamma", "f", of_one<std::tgamma>},
    {"lgamma", "f", of_one<std::lgamma>},
    {"floor", "f", of_one<std::floor>, false},
    {"ceil", "f", of_one<std::ceil>, false},
    {"trunc", "f", of_one<std::trunc>, false},
    {"rint", "f", of_one<std::rint>, false},
    {"nearbyint", "f", of_one<std::rint>, false},
    {"round", "f", of_one<std::round>, false},
    {"fmod", "ff", of_two<std::fmod>, false},
    {"remainder", "ff", of_two<std::remainder>, false},
};

}  // namespace

const MachineFunction* machine_function(std::string_view name) {
  const auto* found = std::ranges::find(kMachineFunctions, name, &MachineFunction::name);
  return found != std::end(kMachineFunctions) ? found : nullptr;
}

MachineCall machine_call(std::string_view symbol) {
  constexpr std::string_view kPrefix = "__nv_";
  constexpr std::string_view kFast = "fast_";
  constexpr std::string_view kToNearest = "_rn";
  if (!symbol.starts_with(kPrefix)) return {};
  const std::string_view name = symbol.substr(kPrefix.size());
  if (name.ends_with(kToNearest) && (name.starts_with('f') || name.starts_with('d'))) {
    return {machine_function(name.substr(1, name.size() - 1 - kToNearest.size())),
            name.starts_with('f') ? Type::f32 : Type::f64};
  }
  if (const MachineFunction* function = machine_function(name)) return {function, Type::f64};
  if (!name.ends_with('f')) return {};
  const std::string_view of_doubles = name.substr(0, name.size() - 1);
  const MachineFunction* function = machine_function(of_doubles == "fma" ? "narrow_fma" : of_doubles);
  if (function == nullptr && name.starts_with(kFast)) function = machine_function(of_doubles.substr(kFast.size()));
  return {function, Type::f32};
}

}  // namespace kerneq::exec
