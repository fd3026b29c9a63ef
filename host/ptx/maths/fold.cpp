// Operations on constants, as the machine does them.

#include <algorithm>
#include <bit>
#include <cmath>

#include "ptx/maths/values.h"

namespace kerneq::ptx::maths {
namespace {

using Folded = std::optional<std::uint64_t>;

std::int64_t as_signed(unsigned bits, std::uint64_t number) {
  return static_cast<std::int64_t>(number << (64 - bits)) >> (64 - bits);
}

Folded fold_words(std::string_view op, unsigned bits, std::uint64_t a, std::uint64_t b) {
  if (op == "add") return a + b;
  if (op == "neg") return -a;
  if (op == "mul") return a * b;
  if (op == "and") return a & b;
  if (op == "or") return a | b;
  if (op == "xor") return a ^ b;
  if (op == "shl") return b < bits ? a << b : 0;
  if (op == "shr.u") return b < bits ? a >> b : 0;
  if (op == "shr.s") return as_signed(bits, a) >> std::min<std::uint64_t>(b, 63);
  if (op == "eq") return a == b;
  if (op == "lt.u") return a < b;
  if (op == "lt.s") return as_signed(bits, a) < as_signed(bits, b);
  if (op == "low" || op == "cvt.u64.u32") return a;
  if (op == "cvt.s64.s32") return as_signed(bits, a);
  if (op == "high") return a >> 32U;
  if (op == "pack") return a | b << 32U;
  if (op == "abs") return a & (top_bit(bits) - 1);
  return std::nullopt;
}

// A double has bits enough that rounding twice does no harm to one operation on floats.
std::optional<double> fold_floats(std::string_view op, double a, double b) {
  if (op == "fadd") return a + b;
  if (op == "fmul") return a * b;
  if (op == "div.f32" || op == "div.f64") return a / b;
  if (op == "rcp.f32" || op == "rcp.f64") return 1 / a;
  if (op == "cvt.f64.f32" || op == "cvt.f32.f64") return a;
  if (op == "cvt.rzi.f32.f32" || op == "cvt.rzi.f64.f64") return std::trunc(a);
  if (op == "cvt.rmi.f32.f32" || op == "cvt.rmi.f64.f64") return std::floor(a);
  if (op == "cvt.rni.f32.f32" || op == "cvt.rni.f64.f64") return std::nearbyint(a);
  return std::nullopt;
}

}  // namespace

double decode_float(unsigned bits, std::uint64_t number) {
  return bits == 32 ? std::bit_cast<float>(static_cast<std::uint32_t>(number)) : std::bit_cast<double>(number);
}

std::uint64_t encode_float(unsigned bits, double number) {
  return bits == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(number)) : std::bit_cast<std::uint64_t>(number);
}

std::optional<std::uint64_t> fold(const Values& values, const Node& node) {
  if (node.sources.size() > 2) return std::nullopt;
  const unsigned bits = values[node.sources.front()].bits;
  const std::uint64_t a = *values.as_constant(node.sources.front());
  const std::uint64_t b = *values.as_constant(node.sources.back());
  if (const Folded word = fold_words(node.op, bits, a, b)) return word;
  if (node.op == "cvt.f32.s32") return encode_float(32, static_cast<double>(as_signed(32, a)));

  const double x = decode_float(bits, a);
  const double y = decode_float(bits, b);
  if (node.op == "flt") return x < y;
  if (node.op == "fle") return x <= y;
  if (node.op == "feq") return x == y;
  const std::optional<double> number = fold_floats(node.op, x, y);
  return number && !std::isnan(*number) ? Folded(encode_float(node.bits, *number)) : std::nullopt;
}

}  // namespace kerneq::ptx::maths
