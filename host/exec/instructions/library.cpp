#include "exec/instructions/library.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "exec/instructions/float.h"
#include "term/ops.h"

namespace kerneq::exec {
namespace {

using term::Op;
using In = std::span<const Slot>;

template <Op op>
Slot function(Emitter& e, FloatMode m, In in) {
  return e.real(op, m, in[0]);
}

template <Op op>
Slot of_both(Emitter& e, FloatMode m, In in) {
  return e.real(op, m, in[0], in[1]);
}

Slot plus(Emitter& e, FloatMode m, Slot x, double addend) { return e.real(Op::add, m, x, e.literal(m.format, addend)); }
Slot times(Emitter& e, FloatMode m, Slot x, double factor) {
  return e.real(Op::multiply, m, x, e.literal(m.format, factor));
}
Slot reciprocal(Emitter& e, FloatMode m, Slot x) { return e.real(Op::divide, m, e.literal(m.format, 1), x); }
Slot of_constant(Emitter& e, FloatMode m, Op op, double x) { return e.real(op, m, e.literal(m.format, x)); }

/// `then` where x has that value.
Slot except_at(Emitter& e, FloatMode m, Slot x, double value, Slot then, Slot otherwise) {
  return e.select_real(m.format, e.compare_reals(Op::equal, m.format, x, e.literal(m.format, value)), then, otherwise);
}

Slot exp10(Emitter& e, FloatMode m, In in) {
  return e.real(Op::exp, m, e.real(Op::multiply, m, in[0], of_constant(e, m, Op::log, 10)));
}
Slot expm1(Emitter& e, FloatMode m, In in) { return plus(e, m, e.real(Op::exp, m, in[0]), -1); }
Slot log10(Emitter& e, FloatMode m, In in) {
  return e.real(Op::divide, m, e.real(Op::log, m, in[0]), of_constant(e, m, Op::log, 10));
}
Slot log1p(Emitter& e, FloatMode m, In in) { return e.real(Op::log, m, plus(e, m, in[0], 1)); }
Slot tan(Emitter& e, FloatMode m, In in) {
  return e.real(Op::divide, m, e.real(Op::sin, m, in[0]), e.real(Op::cos, m, in[0]));
}
Slot erfc(Emitter& e, FloatMode m, In in) {
  return e.real(Op::subtract, m, e.literal(m.format, 1), e.real(Op::erf, m, in[0]));
}
Slot rsqrt(Emitter& e, FloatMode m, In in) { return reciprocal(e, m, e.real(Op::sqrt, m, in[0])); }
/// `__powf`, which `--use_fast_math` makes of `powf`. It is NaN for a negative base, whatever the exponent.
Slot fast_pow(Emitter& e, FloatMode m, In in) {
  return e.real(Op::exp2, m, e.real(Op::multiply, m, in[1], e.real(Op::log2, m, in[0])));
}
Slot powi(Emitter& e, FloatMode m, In in) { return e.real(Op::pow, m, in[0], e.integer_to_real(m, true, in[1])); }
Slot copysign(Emitter& e, FloatMode m, In in) { return copy_sign(e, m.format, in[0], in[1]); }

template <Op op>
Slot of_half_turns(Emitter& e, FloatMode m, In in) {
  return e.real(op, m, times(e, m, in[0], std::numbers::pi));
}

Slot cbrt(Emitter& e, FloatMode m, In in) {
  const Slot third = reciprocal(e, m, e.literal(m.format, 3));
  return copy_sign(e, m.format, e.real(Op::pow, m, e.real(Op::abs, m, in[0]), third), in[0]);
}
Slot rcbrt(Emitter& e, FloatMode m, In in) { return reciprocal(e, m, cbrt(e, m, in)); }

template <Op op>
Slot hyperbolic(Emitter& e, FloatMode m, In in) {
  const Slot rising = e.real(Op::exp, m, in[0]);
  return times(e, m, e.real(op, m, rising, e.real(Op::exp, m, e.real(Op::negate, m, in[0]))), 0.5);
}

/// asinh for +1, and acosh for -1.
template <int addend>
Slot area(Emitter& e, FloatMode m, In in) {
  const Slot root = e.real(Op::sqrt, m, e.multiply_add(m, in[0], in[0], e.literal(m.format, addend)));
  const Slot value = e.real(Op::log, m, e.real(Op::add, m, in[0], root));
  return addend < 0 ? value : except_at(e, m, in[0], -INFINITY, in[0], value);
}

Slot atanh(Emitter& e, FloatMode m, In in) {
  const Slot below = e.real(Op::subtract, m, e.literal(m.format, 1), in[0]);
  return times(e, m, e.real(Op::log, m, e.real(Op::divide, m, plus(e, m, in[0], 1), below)), 0.5);
}

/// As C defines it for zeros of both signs, and for infinities.
Slot atan2(Emitter& e, FloatMode m, In in) {
  const Slot y = in[0];
  const Slot x = in[1];
  const Slot one = e.literal(m.format, 1);
  const Slot size = e.real(Op::abs, m, x);
  const auto where_both_are = [&](double value, Slot a, Slot b, Slot then, Slot otherwise) {
    const auto is_it = [&](Slot each) {
      return e.compare_reals(Op::equal, m.format, each, e.literal(m.format, value));
    };
    const Slot inner = e.select_real(m.format, is_it(b), then, otherwise);
    return e.select_real(m.format, is_it(a), inner, otherwise);
  };
  const Slot height = e.real(Op::abs, m, y);
  const Slot rise = where_both_are(INFINITY, size, height, copy_sign(e, m.format, one, y), y);
  const Slot run = where_both_are(0, x, y, one, where_both_are(INFINITY, size, height, one, size));
  const Slot angle = e.real(Op::atan, m, e.real(Op::divide, m, rise, run));
  const Slot half_turn = copy_sign(e, m.format, of_constant(e, m, Op::acos, -1), y);
  const Slot mirrored = e.real(Op::subtract, m, half_turn, angle);
  return e.select_real(m.format, e.extract(x, x.width - 1, 1), mirrored, angle);
}

Slot normcdf(Emitter& e, FloatMode m, In in) {
  return times(e, m, plus(e, m, e.real(Op::erf, m, e.real(Op::divide, m, in[0], of_constant(e, m, Op::sqrt, 2))), 1),
               0.5);
}

Slot hypot(Emitter& e, FloatMode m, In in) {
  return e.real(Op::sqrt, m, e.multiply_add(m, in[0], in[0], e.real(Op::multiply, m, in[1], in[1])));
}

Slot rhypot(Emitter& e, FloatMode m, In in) { return reciprocal(e, m, hypot(e, m, in)); }

Slot erfcx(Emitter& e, FloatMode m, In in) {
  const Slot scale = e.real(Op::exp, m, e.real(Op::multiply, m, in[0], in[0]));
  return except_at(e, m, in[0], INFINITY, e.literal(m.format, 0), e.real(Op::multiply, m, scale, erfc(e, m, in)));
}

/// The y for which 1 + erf(y) and 1 - erf(y) are these.
Slot between_tails(Emitter& e, FloatMode m, Slot below, Slot above) {
  const Slot odds = e.real(Op::subtract, m, e.real(Op::log, m, below), e.real(Op::log, m, above));
  return e.real(Op::erfinv_tanh, m, times(e, m, odds, 0.5));
}
Slot erfinv(Emitter& e, FloatMode m, In in) {
  const Slot above = e.real(Op::subtract, m, e.literal(m.format, 1), in[0]);
  return except_at(e, m, in[0], 0, in[0], between_tails(e, m, plus(e, m, in[0], 1), above));
}
Slot erfcinv(Emitter& e, FloatMode m, In in) {
  return between_tails(e, m, e.real(Op::subtract, m, e.literal(m.format, 2), in[0]), in[0]);
}
Slot normcdfinv(Emitter& e, FloatMode m, In in) {
  const Slot tail = erfcinv(e, m, std::array{times(e, m, in[0], 2)});
  return e.real(Op::multiply, m, e.real(Op::negate, m, tail), of_constant(e, m, Op::sqrt, 2));
}

/// NaN at the negative integers.
Slot tgamma(Emitter& e, FloatMode m, In in) {
  const Slot inverse = e.real(Op::rgamma, m, in[0]);
  const Slot value = reciprocal(e, m, inverse);
  const Slot is_negative = e.compare_reals(Op::less, m.format, in[0], e.literal(m.format, 0));
  return e.select_real(m.format, is_negative, except_at(e, m, inverse, 0, e.literal(m.format, NAN), value), value);
}
Slot lgamma(Emitter& e, FloatMode m, In in) {
  const Slot of_inverse = e.real(Op::log, m, e.real(Op::abs, m, e.real(Op::rgamma, m, in[0])));
  const Slot value = e.real(Op::subtract, m, e.literal(m.format, 0), of_inverse);
  return except_at(e, m, in[0], -INFINITY, e.literal(m.format, INFINITY), value);
}

/// A Bessel function of any order, by the recurrence from the orders 0 and 1. A negative order gives NaN.
template <Op zeroth, Op first>
Slot bessel(Emitter& e, FloatMode m, In in) {
  constexpr int kHighestOrder = 32;
  const Slot order = in[0];
  const Slot x = in[1];
  const Slot at_zero = e.literal(m.format, zeroth == Op::j0 ? 0 : -INFINITY);
  std::array latest{e.real(zeroth, m, x), e.real(first, m, x)};
  Slot value = e.literal(m.format, NAN);
  for (int n = 0; n <= kHighestOrder; ++n) {
    const Slot own = n < 2 ? latest[0] : except_at(e, m, x, 0, at_zero, latest[0]);
    value = e.select_real(m.format, e.word(Op::word_equal, order, n), own, value);
    const Slot scaled = e.real(Op::divide, m, times(e, m, latest[1], 2 * (n + 1)), x);
    latest = {latest[1], e.real(Op::subtract, m, scaled, latest[0])};
  }
  return e.undefined_if(e.word(Op::less_signed, e.constant(order.width, kHighestOrder), order), value,
                        "a Bessel function of an order above 32");
}

Slot ldexp(Emitter& e, FloatMode m, In in) {
  return e.real(Op::multiply, m, in[0], e.real(Op::exp2, m, e.integer_to_real(m, true, in[1])));
}

template <Rounding rounding>
Slot to_integer(Emitter& e, FloatMode m, In in) {
  return e.round_to_integer(m.format, rounding, in[0]);
}

/// Ties go away from zero.
Slot round(Emitter& e, FloatMode m, In in) {
  const Slot magnitude = e.round_to_integer(m.format, Rounding::down, plus(e, m, e.real(Op::abs, m, in[0]), 0.5));
  return copy_sign(e, m.format, magnitude, in[0]);
}

template <Rounding rounding>
Slot remainder(Emitter& e, FloatMode m, In in) {
  const Slot whole = e.round_to_integer(m.format, rounding, e.real(Op::divide, m, in[0], in[1]));
  // An infinite divisor goes 0 times into a finite number, and 0 * inf would be NaN.
  const Slot is_infinite =
      e.compare_reals(Op::equal, m.format, e.real(Op::abs, m, in[1]), e.literal(m.format, INFINITY));
  const Slot divisor = e.select_real(m.format, is_infinite, e.literal(m.format, 0), in[1]);
  return e.real(Op::subtract, m, in[0], e.real(Op::multiply, m, whole, divisor));
}

/// Those that are not operators themselves.
const LibraryFunction kComposed[] = {
    {"exp10", "f", exp10},
    {"expm1", "f", expm1},
    {"log10", "f", log10},
    {"log1p", "f", log1p},
    {"sinpi", "f", of_half_turns<Op::sin>},
    {"cospi", "f", of_half_turns<Op::cos>},
    {"tan", "f", tan},
    {"sinh", "f", hyperbolic<Op::subtract>},
    {"cosh", "f", hyperbolic<Op::add>},
    {"asinh", "f", area<1>},
    {"acosh", "f", area<-1>},
    {"atanh", "f", atanh},
    {"atan2", "ff", atan2},
    {"erfc", "f", erfc},
    {"normcdf", "f", normcdf},
    {"erfcx", "f", erfcx},
    {"erfinv", "f", erfinv},
    {"erfcinv", "f", erfcinv},
    {"normcdfinv", "f", normcdfinv},
    {"tgamma", "f", tgamma},
    {"lgamma", "f", lgamma},
    {"j0", "f", function<Op::j0>},
    {"j1", "f", function<Op::j1>},
    {"jn", "if", bessel<Op::j0, Op::j1>},
    {"y0", "f", function<Op::y0>},
    {"y1", "f", function<Op::y1>},
    {"yn", "if", bessel<Op::y0, Op::y1>},
    {"cyl_bessel_i0", "f", function<Op::i0>},
    {"cyl_bessel_i1", "f", function<Op::i1>},
    {"rsqrt", "f", rsqrt},
    {"cbrt", "f", cbrt},
    {"rcbrt", "f", rcbrt},
    {"hypot", "ff", hypot},
    {"rhypot", "ff", rhypot},
    {"pow", "ff", of_both<Op::pow>},
    {"powi", "fi", powi},
    {"ldexp", "fi", ldexp},
    {"scalbn", "fi", ldexp},
    {"floor", "f", to_integer<Rounding::down>},
    {"ceil", "f", to_integer<Rounding::up>},
    {"trunc", "f", to_integer<Rounding::toward_zero>},
    {"rint", "f", to_integer<Rounding::nearest>},
    {"nearbyint", "f", to_integer<Rounding::nearest>},
    {"round", "f", round},
    {"fmod", "ff", remainder<Rounding::toward_zero>},
    {"remainder", "ff", remainder<Rounding::nearest>},
    {"copysign", "ff", copysign},
    {"fabs", "f", function<Op::abs>},
    {"fmax", "ff", of_both<Op::max>},
    {"fmin", "ff", of_both<Op::min>},
};

/// What Triton calls where it wants no fused or approximate operation: `__nv_fdiv_rn` and its like.
const std::array<LibraryFunction, 6> kRounded{{
    {"div", "ff", of_both<Op::divide>},
    {"add", "ff", of_both<Op::add>},
    {"sub", "ff", of_both<Op::subtract>},
    {"mul", "ff", of_both<Op::multiply>},
    {"sqrt", "f", function<Op::sqrt>},
    {"rsqrt", "f", rsqrt},
}};

const LibraryFunction* named(std::string_view name) {
  const auto found = std::ranges::find(library_functions(), name, &LibraryFunction::name);
  return found != library_functions().end() ? &*found : nullptr;
}

}  // namespace

std::span<const LibraryFunction> library_functions() {
  static const std::vector<LibraryFunction> functions = [] {
    std::vector<LibraryFunction> all(std::begin(kComposed), std::end(kComposed));
    for (const term::Operator& row : term::kOperators) {
      if (row.function.ulps != 0)
        all.push_back({row.name, "f", [op = row.op](Emitter& e, FloatMode m, In in) { return e.real(op, m, in[0]); }});
    }
    return all;
  }();
  return functions;
}

LibraryCall find_library_function(std::string_view symbol) {
  static const LibraryFunction kFastPow{"pow", "ff", fast_pow};
  if (symbol == "__nv_fast_powf") return {&kFastPow, Type::f32};
  if (symbol == "__nv_fast_fdividef") return {&kRounded.front(), Type::f32};
  if (symbol.ends_with("_rn") && (symbol.starts_with("__nv_f") || symbol.starts_with("__nv_d"))) {
    const std::string_view name = symbol.substr(6, symbol.size() - 9);
    const auto* found = std::ranges::find(kRounded, name, &LibraryFunction::name);
    if (found != kRounded.end()) return {found, symbol[5] == 'f' ? Type::f32 : Type::f64};
  }
  for (const std::string_view prefix : {"__nv_fast_", "__nv_"}) {
    if (!symbol.starts_with(prefix)) continue;
    const std::string_view name = symbol.substr(prefix.size());
    if (const LibraryFunction* function = named(name)) return {function, Type::f64};
    if (name.ends_with('f')) return {named(name.substr(0, name.size() - 1)), Type::f32};
  }
  return {};
}

std::optional<std::vector<Slot>> call_sources(Decoder& d, std::string_view arguments, Type format) {
  const std::vector<ptx::Operand>& results = d.operand(0).elements;
  const std::vector<ptx::Operand>& given = d.operand(2).elements;
  const auto in_memory = [](const ptx::Operand& operand) { return operand.kind == ptx::Operand::Kind::variable; };
  if (results.size() != 1 || given.size() != arguments.size() || in_memory(results[0]) ||
      std::ranges::any_of(given, in_memory))
    return std::nullopt;
  std::vector<Slot> sources;
  for (std::size_t i = 0; i < given.size(); ++i)
    sources.push_back(d.source(given[i], arguments[i] == 'f' ? float_type(format) : kWord));
  return sources;
}

}  // namespace kerneq::exec
