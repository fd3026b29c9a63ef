// Small programs of one thread with conversions, integers and bit tricks, and what a GPU computes for them, bit for
// bit. It shares no code with the checker: each operation is a line of PTX beside a line of plain C++.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace kerneq::testing::oracle {

/// The bits of a float, an integer or a predicate.
using Bits = std::uint32_t;

struct Operation {
  std::string_view name;
  std::string_view types;  ///< of the result and then the operands: f for f32, i for 32 bits, p for a predicate
  std::string_view ptx;    ///< {0} is the result, and %h a spare register of 16 bits
  Bits (*run)(Bits, Bits, Bits);
};
[[nodiscard]] std::span<const Operation> operations();

struct Step {
  char type = 'f';
  const Operation* operation = nullptr;  ///< none for an input or a constant
  std::vector<int> operands;             ///< earlier steps
  int input = -1;
  Bits constant = 0;
};

/// Its last step is its result. With `looks_up`, that is an index into a table of `kTableSize` integers.
struct Program {
  std::vector<Step> steps;
  bool looks_up = false;
};
inline constexpr Bits kTableSize = 8;

struct Result {
  Bits bits = 0;
  bool is_exact = true;    ///< whether it is also the value over the reals
  bool is_defined = true;  ///< false if it depends on the bits of a NaN, which are not specified
};
[[nodiscard]] Result run(const Program& program, std::span<const Bits> inputs);

}  // namespace kerneq::testing::oracle
