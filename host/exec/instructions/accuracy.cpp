#include "exec/instructions/accuracy.h"

#include <algorithm>
#include <array>

#include "term/ops.h"

namespace kerneq::exec {
namespace {

using ptx::Opcode;
using term::Accuracy;
using term::Stamp;

/// A relative error of 2^-k is at most 2^(24 - k) ulps of an f32.
template <class Name>
struct Documented {
  Name name;
  std::uint16_t ulps = 0;
  std::uint8_t floor = 0;
  Accuracy accuracy = Accuracy::approximate;
};

constexpr Documented<Opcode> kSingleInstructions[] = {{Opcode::div, 2},
                                                      {Opcode::rcp, 1},
                                                      {Opcode::sqrt, 2},
                                                      {Opcode::rsqrt, 3},
                                                      {Opcode::ex2, 2},
                                                      {Opcode::lg2, 4, 22},
                                                      {Opcode::tanh, 1 << 13},
                                                      {Opcode::sin, 0, 0, Accuracy::fast_sine},
                                                      {Opcode::cos, 0, 0, Accuracy::fast_sine}};
constexpr Documented<Opcode> kHalfInstructions[] = {{Opcode::ex2, 3}, {Opcode::tanh, 0, 10}};
constexpr Documented<Opcode> kBrainInstructions[] = {{Opcode::ex2, 2}, {Opcode::tanh, 0, 8}};

/// The larger of the figures for floats and for doubles. An operator has its figure in its row.
constexpr Documented<std::string_view> kPreciseFunctions[] = {
    {"exp10", 2}, {"expm1", 1},   {"log10", 2}, {"log1p", 1}, {"tan", 4},   {"sinpi", 2}, {"cospi", 2},
    {"sinh", 3},  {"cosh", 2},    {"asinh", 3}, {"acosh", 4}, {"atanh", 3}, {"atan2", 3}, {"pow", 4},
    {"erfc", 5},  {"normcdf", 5}, {"cbrt", 1},  {"rcbrt", 1}, {"hypot", 3}, {"rsqrt", 2}, {"rhypot", 2},
};
/// Their errors grow with an operand, or are absolute near a zero, or are not known here.
constexpr std::string_view kUnboundedFunctions[] = {
    "powi", "erfcx", "erfinv", "erfcinv", "normcdfinv", "tgamma",        "lgamma",       "j0",
    "j1",   "jn",    "y0",     "y1",      "yn",         "cyl_bessel_i0", "cyl_bessel_i1"};
constexpr Documented<std::string_view> kFastFunctions[] = {
    {"exp", 2, 0, Accuracy::fast_exp},
    {"exp10", 2, 0, Accuracy::fast_exp},
    {"log", 3, 21},
    {"log2", 2, 22},
    {"log10", 3, 24},
    {"div", 2},
    {"tanh", 1 << 13},
    {"sin", 0, 0, Accuracy::fast_sine},
    {"cos", 0, 0, Accuracy::fast_sine},
};

Stamp looked_up(const auto& table, auto name, Stamp otherwise) {
  if (const auto* found = std::ranges::find(table, name, &Documented<decltype(name)>::name); found != std::end(table)) {
    otherwise.accuracy = found->accuracy;
    otherwise.ulps = found->ulps;
    otherwise.floor = found->floor;
  }
  return otherwise;
}

}  // namespace

Stamp stamp_of_instruction(Opcode opcode, FloatMode mode) {
  Stamp stamp{Accuracy::rounded, mode.format, mode.rounding, mode.flushes};
  if (opcode == Opcode::neg || opcode == Opcode::abs || opcode == Opcode::min || opcode == Opcode::max ||
      opcode == Opcode::copysign) {
    stamp.accuracy = Accuracy::exact;
  } else if (opcode == Opcode::mul && !mode.names_rounding) {
    stamp.accuracy = Accuracy::fusable;
  }
  if (!mode.approximate) return stamp;
  stamp.accuracy = Accuracy::undocumented;
  if (mode.format == Type::f64) return stamp;
  if (mode.format == Type::f32) return looked_up(kSingleInstructions, opcode, stamp);
  return looked_up(mode.format == Type::f16 ? kHalfInstructions : kBrainInstructions, opcode, stamp);
}

Stamp stamp_of_function(std::string_view name, bool is_fast, Type format) {
  const bool is_unbounded = std::ranges::find(kUnboundedFunctions, name) != std::end(kUnboundedFunctions);
  // Whether the library was built to flush does not show in a call.
  const Stamp plain{is_fast || is_unbounded ? Accuracy::undocumented : Accuracy::rounded, format, Rounding::nearest,
                    format == Type::f32};
  if (is_fast) return looked_up(kFastFunctions, name, plain);
  const auto* row = std::ranges::find(term::kOperators, name, &term::Operator::name);
  if (row == term::kOperators.end() || row->function.ulps == 0) return looked_up(kPreciseFunctions, name, plain);
  return looked_up(std::array{Documented<std::string_view>{name, row->function.ulps}}, name, plain);
}

}  // namespace kerneq::exec
