// Integer expressions of a thread's position, which can be evaluated in plain C++ and written as PTX.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "generated/assembly.h"
#include "generated/random.h"
#include "kerneq/spec.h"

namespace kerneq::testing {

enum class Index : std::uint32_t {};

/// `ctaid` along three axes, `tid.x`, and the counter of the kernel's loop.
using Position = std::array<std::uint32_t, 5>;

class Indices {
 public:
  enum class Op : std::uint8_t {
    // clang-format off
    constant, coordinate, look_up, resize, negate, abs, multiply_wide, select_less, select_equal,
    add, subtract, multiply, multiply_high, divide, remainder, min, max, bit_and, bit_or, bit_xor, shift_left, shift_right
    // clang-format on
  };
  static constexpr unsigned kThread = 3;
  static constexpr unsigned kCounter = 4;

  Index constant(std::int64_t value, unsigned width = 32);
  Index coordinate(unsigned axis);
  /// An element of `table`, which the kernel finds in the tensor of that name.
  Index look_up(Index element) { return add({Op::look_up, 32, false, {element}}); }
  Index resize(Index x, unsigned width, bool is_signed);
  /// Operands are first resized to what the operation needs. A divisor must be positive.
  Index apply(Op op, Index x, Index y, bool is_signed = false);
  Index apply(Op op, Index x, std::int64_t y, bool is_signed = false) {
    return apply(op, x, constant(y, width(x)), is_signed);
  }
  Index select(Op relation, bool is_signed, std::array<Index, 4> x_y_then_otherwise);
  /// Adds one to some constant that is no divisor and stays clear of the table's bounds.
  void nudge_a_constant(Random& random);

  [[nodiscard]] unsigned width(Index x) const { return node(x).width; }
  /// The value of every expression, by `Index`.
  void evaluate(const Position& position, std::vector<std::uint64_t>& values) const;
  /// Writes `x`, and what it needs that `written` does not hold yet.
  Operand write(Index x, Assembly& code, std::vector<Operand>& written) const;
  /// The `written` to start with.
  [[nodiscard]] std::vector<Operand> nothing_written(const Operand& counter) const;

  std::vector<std::int32_t> table;
  std::vector<Index> free_constants;

 private:
  struct Node {
    Op op = Op::constant;
    unsigned width = 32;
    bool is_signed = false;
    std::vector<Index> operands;
    std::uint64_t value = 0;
  };

  Index add(Node node);
  [[nodiscard]] const Node& node(Index x) const { return nodes_[static_cast<std::size_t>(x)]; }
  [[nodiscard]] std::uint64_t value_of(const Node& at, const Position& position, const std::uint64_t* values) const;

  std::vector<Node> nodes_;
};

}  // namespace kerneq::testing
