#include "generated/indices.h"

#include <algorithm>

namespace kerneq::testing {
namespace {

std::uint64_t truncated(std::uint64_t bits, unsigned width) { return width == 64 ? bits : bits & 0xffffffffU; }

__int128_t as_number(std::uint64_t bits, unsigned width, bool is_signed) {
  if (!is_signed) return bits;
  return width == 64 ? static_cast<std::int64_t>(bits) : static_cast<std::int32_t>(bits);
}

}  // namespace

Index Indices::add(Node node) {
  nodes_.push_back(std::move(node));
  return static_cast<Index>(nodes_.size() - 1);
}

Index Indices::constant(std::int64_t value, unsigned width) {
  return add({Op::constant, width, false, {}, truncated(value, width)});
}

Index Indices::coordinate(unsigned axis) { return add({Op::coordinate, 32, false, {}, axis}); }

Index Indices::resize(Index x, unsigned width, bool is_signed) {
  return node(x).width == width ? x : add({Op::resize, width, is_signed, {x}});
}

Index Indices::apply(Op op, Index x, Index y, bool is_signed) {
  if (op == Op::negate || op == Op::abs) return add({op, width(x), true, {x}});
  if (op == Op::multiply_wide) return add({op, 64, is_signed, {resize(x, 32, false), resize(y, 32, false)}});
  return add({op, width(x), is_signed, {x, resize(y, op >= Op::shift_left ? 32 : width(x), is_signed)}});
}

Index Indices::select(Op relation, bool is_signed, std::array<Index, 4> x_y_then_otherwise) {
  const auto [x, y, then, otherwise] = x_y_then_otherwise;
  return add({relation,
              width(then),
              is_signed,
              {x, resize(y, width(x), is_signed), then, resize(otherwise, width(then), is_signed)}});
}

void Indices::nudge_a_constant(Random& random) {
  if (free_constants.empty()) return;
  Node& chosen = nodes_[static_cast<std::size_t>(free_constants[random.below(std::ssize(free_constants))])];
  chosen.value = truncated(chosen.value + 1, chosen.width);
}

std::uint64_t Indices::value_of(const Node& at, const Position& position, const std::uint64_t* values) const {
  if (at.op == Op::constant) return at.value;
  if (at.op == Op::coordinate) return position[at.value];
  const Index* const in = at.operands.data();
  const auto bits = [&](int i) { return values[static_cast<std::size_t>(in[i])]; };
  const unsigned from = width(in[0]);
  const __int128_t x = as_number(bits(0), from, at.is_signed);
  const __int128_t y = at.op < Op::multiply_wide ? 0 : as_number(bits(1), from, at.is_signed);
  switch (at.op) {
    case Op::look_up: return table.at(bits(0));
    case Op::resize: return x;
    case Op::negate: return -x;
    case Op::abs: return x < 0 ? -x : x;
    case Op::select_less: return bits(x < y ? 2 : 3);
    case Op::select_equal: return bits(x == y ? 2 : 3);
    case Op::add: return x + y;
    case Op::subtract: return x - y;
    case Op::multiply:
    case Op::multiply_wide: return static_cast<__uint128_t>(x) * y;
    case Op::multiply_high: return static_cast<__uint128_t>(x) * y >> from;
    case Op::divide: return x / y;
    case Op::remainder: return x % y;
    case Op::min: return std::min(x, y);
    case Op::max: return std::max(x, y);
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::shift_left: return bits(1) >= from ? 0 : bits(0) << bits(1);
    default: return x >> std::min<std::uint64_t>(bits(1), from);
  }
}

void Indices::evaluate(const Position& position, std::vector<std::uint64_t>& values) const {
  values.resize(nodes_.size());
  std::uint64_t* next = values.data();
  for (const Node& at : nodes_) *next++ = truncated(value_of(at, position, values.data()), at.width);
}

std::vector<Operand> Indices::nothing_written(const Operand& counter) const {
  std::vector<Operand> written(nodes_.size());
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    if (nodes_[i].op == Op::coordinate && nodes_[i].value == kCounter) written[i] = counter;
  }
  return written;
}

Operand Indices::write(Index x, Assembly& code, std::vector<Operand>& written) const {
  Operand& result = written[static_cast<std::size_t>(x)];
  if (!result.text.empty()) return result;
  const Node& at = node(x);
  Operands in;
  in.reserve(at.operands.size());
  for (const Index operand : at.operands) in.push_back(write(operand, code, written));
  const char sign = at.is_signed ? 's' : 'u';
  const auto make = [&](std::string_view name, char kind, const Operands& operands) {
    return result = code.make(at.width, fmt::format("{}.{}{}", name, kind, at.width), operands);
  };
  switch (at.op) {
    case Op::constant: return make("mov", 'b', {fmt::format("{:#x}", at.value)});
    case Op::coordinate:
      return result = code.special(std::array{"ctaid.x", "ctaid.y", "ctaid.z", "tid.x"}.at(at.value));
    case Op::look_up: return make("ld.global", 'u', {code.element("table", in[0])});
    case Op::resize:
      return result = code.make(at.width, fmt::format("cvt.{0}{1}.{0}{2}", sign, at.width, 96 - at.width), in);
    case Op::negate: return make("neg", 's', in);
    case Op::abs: return make("abs", 's', in);
    case Op::multiply_wide: return result = code.wide(fmt::format("mul.wide.{}32", sign), in);
    case Op::select_less:
    case Op::select_equal: {
      const auto relation = fmt::format("{}.{}{}", at.op == Op::select_less ? "lt" : "eq", sign, width(at.operands[0]));
      return make("selp", 'b', {in[2], in[3], code.test(relation, in[0], in[1])});
    }
    default: {
      constexpr std::array kNames{"add", "sub", "mul.lo", "mul.hi", "div", "rem", "min",
                                  "max", "and", "or",     "xor",    "shl", "shr"};
      const bool is_untyped = at.op >= Op::bit_and && at.op <= Op::shift_left;
      return make(kNames.at(static_cast<int>(at.op) - static_cast<int>(Op::add)), is_untyped ? 'b' : sign, in);
    }
  }
}

}  // namespace kerneq::testing
