#include "twins/oracle.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <cmath>

namespace kerneq::testing::oracle {
namespace {

constexpr Bits kSignBit = 0x80000000;
constexpr Bits kNotANumber = 0x7fffffff;

float f(Bits bits) { return std::bit_cast<float>(bits); }
std::int32_t s(Bits bits) { return static_cast<std::int32_t>(bits); }
Bits of(float value) { return std::isnan(value) ? kNotANumber : std::bit_cast<Bits>(value); }
Bits of(bool holds) { return holds ? 1 : 0; }

Bits to_integer(float whole, double low, double high) {
  return std::isnan(whole) ? 0 : static_cast<Bits>(static_cast<std::int64_t>(std::clamp<double>(whole, low, high)));
}
Bits to_s32(float whole) { return to_integer(whole, -0x1p31, 0x1p31 - 1); }

/// To nearest, in a format with so many bits, whose least normal number is 2^least.
Bits narrowed(float value, int bits, int least, double most) {
  if (!std::isfinite(value) || value == 0) return of(value);
  const int shift = bits - 1 - std::max(std::ilogb(value), least);
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(static_cast<double>(value), shift)), -shift);
  const auto held = static_cast<float>(std::fabs(rounded) > most ? rounded * INFINITY : rounded);
  if (held != value) std::feraiseexcept(FE_INEXACT);
  return of(held);
}

Bits chopped(Bits x) {
  if ((x & 0xffffU) != 0) std::feraiseexcept(FE_INEXACT);
  return std::isnan(f(x)) ? kNotANumber : x & 0xffff0000U;
}

Bits greater(Bits x, Bits y) { return f(x) == f(y) ? x & y : of(std::fmax(f(x), f(y))); }
Bits lesser(Bits x, Bits y) { return f(x) == f(y) ? x | y : of(std::fmin(f(x), f(y))); }

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define RUN(expression) \
  []([[maybe_unused]] Bits x, [[maybe_unused]] Bits y, [[maybe_unused]] Bits z) -> Bits { return expression; }

constexpr Operation kOperations[] = {
    {"add", "fff", "add.rn.f32 {0}, {1}, {2}", RUN(of(f(x) + f(y)))},
    {"sub", "fff", "sub.rn.f32 {0}, {1}, {2}", RUN(of(f(x) - f(y)))},
    {"mul", "fff", "mul.rn.f32 {0}, {1}, {2}", RUN(of(f(x) * f(y)))},
    {"div", "fff", "div.rn.f32 {0}, {1}, {2}", RUN(of(f(x) / f(y)))},
    {"fma", "ffff", "fma.rn.f32 {0}, {1}, {2}, {3}", RUN(of(std::fma(f(x), f(y), f(z))))},
    {"sqrt", "ff", "sqrt.rn.f32 {0}, {1}", RUN(of(std::sqrt(f(x))))},
    {"neg", "ff", "neg.f32 {0}, {1}", RUN(x ^ kSignBit)},
    {"abs", "ff", "abs.f32 {0}, {1}", RUN(x & ~kSignBit)},
    {"max", "fff", "max.f32 {0}, {1}, {2}", RUN(greater(x, y))},
    {"min", "fff", "min.f32 {0}, {1}, {2}", RUN(lesser(x, y))},
    {"copysign", "fff", "copysign.f32 {0}, {2}, {1}", RUN((x & ~kSignBit) | (y & kSignBit))},
    {"floor", "ff", "cvt.rmi.f32.f32 {0}, {1}", RUN(of(std::floor(f(x))))},
    {"ceil", "ff", "cvt.rpi.f32.f32 {0}, {1}", RUN(of(std::ceil(f(x))))},
    {"rint", "ff", "cvt.rni.f32.f32 {0}, {1}", RUN(of(std::nearbyint(f(x))))},
    {"trunc", "ff", "cvt.rzi.f32.f32 {0}, {1}", RUN(of(std::trunc(f(x))))},
    {"half", "ff", "cvt.rn.f16.f32 %h, {1}; cvt.f32.f16 {0}, %h", RUN(narrowed(f(x), 11, -14, 65504))},
    {"brain", "ff", "cvt.rn.bf16.f32 %h, {1}; cvt.f32.bf16 {0}, %h", RUN(narrowed(f(x), 8, -126, 0x1.fep127))},
    {"chop", "ff", "cvt.rz.bf16.f32 %h, {1}; cvt.f32.bf16 {0}, %h", RUN(chopped(x))},
    {"pick", "fpff", "selp.f32 {0}, {2}, {3}, {1}", RUN(x != 0 ? y : z)},
    {"float", "fi", "cvt.rn.f32.s32 {0}, {1}", RUN(of(static_cast<float>(s(x))))},
    {"ufloat", "fi", "cvt.rn.f32.u32 {0}, {1}", RUN(of(static_cast<float>(x)))},
    {"decode", "fi", "mov.b32 {0}, {1}", RUN(x)},
    {"bits", "if", "mov.b32 {0}, {1}", RUN(x)},
    {"int", "if", "cvt.rzi.s32.f32 {0}, {1}", RUN(to_s32(std::trunc(f(x))))},
    {"nearest", "if", "cvt.rni.s32.f32 {0}, {1}", RUN(to_s32(std::nearbyint(f(x))))},
    {"below", "if", "cvt.rmi.s32.f32 {0}, {1}", RUN(to_s32(std::floor(f(x))))},
    {"unsigned", "if", "cvt.rzi.u32.f32 {0}, {1}", RUN(to_integer(std::trunc(f(x)), 0, 0x1p32 - 1))},
    {"iadd", "iii", "add.s32 {0}, {1}, {2}", RUN(x + y)},
    {"isub", "iii", "sub.s32 {0}, {1}, {2}", RUN(x - y)},
    {"imul", "iii", "mul.lo.s32 {0}, {1}, {2}", RUN(x* y)},
    {"imax", "iii", "max.s32 {0}, {1}, {2}", RUN(s(x) > s(y) ? x : y)},
    {"imin", "iii", "min.s32 {0}, {1}, {2}", RUN(s(x) < s(y) ? x : y)},
    {"and", "iii", "and.b32 {0}, {1}, {2}", RUN(x& y)},
    {"or", "iii", "or.b32 {0}, {1}, {2}", RUN(x | y)},
    {"xor", "iii", "xor.b32 {0}, {1}, {2}", RUN(x ^ y)},
    {"shl", "iii", "shl.b32 {0}, {1}, {2}", RUN(y < 32 ? x << y : 0)},
    {"shr", "iii", "shr.u32 {0}, {1}, {2}", RUN(y < 32 ? x >> y : 0)},
    {"sar", "iii", "shr.s32 {0}, {1}, {2}", RUN(static_cast<Bits>(s(x) >> std::min(y, 31U)))},
    {"ipick", "ipii", "selp.b32 {0}, {2}, {3}, {1}", RUN(x != 0 ? y : z)},
    {"lt", "pff", "setp.lt.f32 {0}, {1}, {2}", RUN(of(f(x) < f(y)))},
    {"le", "pff", "setp.le.f32 {0}, {1}, {2}", RUN(of(f(x) <= f(y)))},
    {"eq", "pff", "setp.eq.f32 {0}, {1}, {2}", RUN(of(f(x) == f(y)))},
    {"ltu", "pff", "setp.ltu.f32 {0}, {1}, {2}", RUN(of(!(f(x) >= f(y))))},
    {"finite", "pf", "testp.finite.f32 {0}, {1}", RUN(of(static_cast<bool>(std::isfinite(f(x)))))},
    {"ilt", "pii", "setp.lt.s32 {0}, {1}, {2}", RUN(of(s(x) < s(y)))},
    {"ieq", "pii", "setp.eq.s32 {0}, {1}, {2}", RUN(of(x == y))},
    {"not", "pp", "not.pred {0}, {1}", RUN(x ^ 1U)},
};

#undef RUN

}  // namespace

std::span<const Operation> operations() { return kOperations; }

Result run(const Program& program, std::span<const Bits> inputs) {
  std::vector<Result> results;
  for (const Step& step : program.steps) {
    Result result{step.input >= 0 ? inputs[step.input] : step.constant};
    if (step.operation != nullptr) {
      std::array<Bits, 3> in{};
      for (std::size_t i = 0; i < step.operands.size(); ++i) {
        const Result& operand = results[step.operands[i]];
        in.at(i) = operand.bits;
        result.is_exact &= operand.is_exact;
        result.is_defined &= operand.is_defined;
      }
      const std::string_view name = step.operation->name;
      std::feclearexcept(FE_INEXACT);
      result.bits = step.operation->run(in[0], in[1], in[2]);
      result.is_exact &= std::fetestexcept(FE_INEXACT) == 0;
      // Over the reals as well, an integer is made from what the machine holds.
      const bool makes_whole = step.operation->ptx.starts_with("cvt.r") && step.operation->ptx[6] == 'i';
      if (makes_whole) result.is_exact = step.type == 'i' || std::isfinite(f(result.bits));
      if ((name == "bits" && std::isnan(f(in[0]))) || (name == "copysign" && std::isnan(f(in[1]))) ||
          (name == "decode" && std::isnan(f(in[0]))))
        result.is_defined = false;
    }
    results.push_back(result);
  }
  return results.back();
}

}  // namespace kerneq::testing::oracle
