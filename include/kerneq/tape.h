// A tape is a straight-line program over a lane's two fields. Its one interpreter serves the CPU and the GPU.
//
// Slots are reused, so the order of instructions matters even where no value flows: `dependency_levels` knows which.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kerneq/field.h"
#include "kerneq/lanes.h"

namespace kerneq::eval {

enum class Opcode : std::uint8_t {
  variable,  ///< element (a, b) of stream c at the lane's point; argument c, if there is one, is added to the element
  constant,  ///< magnitude (a, b), with the scale c: see `scale_of`
  argument,  ///< a constant whose magnitude and scale are the instance's arguments a and a + 1
  sum,       ///< of b products, whose factors start at `Tape::factors[a]`
  add,
  subtract,
  multiply,
  hash,     ///< of slots a and b, which may be of either domain, under the key c
  nonzero,  ///< slot a, or one in place of zero
  invert,
  exp,     ///< from slot a in the domain of exponents, to the domain of values
  output,  ///< copies slot a to output c; has no result
};

/// (a, b) stands for the 64-bit number whose low word is a.
struct Instruction {
  Opcode opcode = Opcode::constant;
  Domain domain = Domain::values;
  std::uint32_t result = 0;
  std::uint32_t a = 0;
  std::uint32_t b = 0;
  std::uint32_t c = 0;
};

/// Packs the sign and the power of two that multiply a constant's magnitude.
constexpr std::int32_t scale_of(bool negative, std::int32_t exponent) { return 2 * exponent + (negative ? 1 : 0); }

struct Tape {
  std::vector<Instruction> instructions;
  std::vector<std::uint32_t> factors;  ///< slots, in pairs
  std::uint32_t slots = 0;
  std::uint32_t outputs = 0;
  std::uint64_t multiplications = 0;  ///< in one lane
};

/// Calls `visit` on each slot that the instruction reads.
template <class AnyInstruction, class Factor, class Visit>
void for_each_operand(AnyInstruction& instruction, Factor* factors, const Visit& visit) {
  if (instruction.opcode == Opcode::sum) {
    Factor* const end = factors + instruction.a + std::size_t{2} * instruction.b;
    for (Factor* factor = factors + instruction.a; factor != end; ++factor) visit(*factor);
  } else if (instruction.opcode > Opcode::sum) {
    visit(instruction.a);
    if (instruction.opcode <= Opcode::hash) visit(instruction.b);
  }
}

/// A level for each instruction, from 1 up. If levels run in order, the instructions of one may run all at once.
inline std::vector<std::uint32_t> dependency_levels(const Tape& tape) {
  std::vector<std::uint32_t> written(tape.slots);
  std::vector<std::uint32_t> touched(tape.slots);
  std::vector<std::uint32_t> levels;
  levels.reserve(tape.instructions.size());
  for (const Instruction& instruction : tape.instructions) {
    const bool writes = instruction.opcode != Opcode::output;
    std::uint32_t level = writes ? touched[instruction.result] + 1 : 1;
    for_each_operand(instruction, tape.factors.data(),
                     [&](std::uint32_t slot) { level = std::max(level, written[slot] + 1); });
    for_each_operand(instruction, tape.factors.data(),
                     [&](std::uint32_t slot) { touched[slot] = std::max(touched[slot], level); });
    if (writes) written[instruction.result] = touched[instruction.result] = level;
    levels.push_back(level);
  }
  return levels;
}

/// Where some neighbouring lanes of one instance keep their data. Pointers are to the first of those lanes.
struct Frame {
  const std::uint32_t* factors;
  const std::uint32_t* parameters;
  const std::uint32_t* powers;
  const std::int64_t* arguments;
  std::uint32_t* slots;
  std::uint32_t* outputs;  ///< `primes` apart
  std::uint32_t primes;
  std::uint32_t argument_count;
};

template <class Lane>
class Interpreter {
 public:
  using Word = typename Lane::Word;

  KERNEQ_SHARED Interpreter(const Frame& frame, std::size_t slot_stride) : frame_(frame), slot_stride_(slot_stride) {}

  KERNEQ_SHARED void run(const Instruction* first, const Instruction* last) const {
    for (const Instruction* next = first; next != last; ++next) {
      const Instruction instruction = *next;
      if (instruction.opcode == Opcode::output) {
        Lane::store(frame_.outputs + std::size_t{instruction.c} * frame_.primes, slot(instruction.a));
      } else {
        Lane::store(frame_.slots + instruction.result * slot_stride_, result_of(instruction));
      }
    }
  }

 private:
  [[nodiscard]] KERNEQ_SHARED Word slot(std::uint32_t index) const {
    return Lane::load(frame_.slots + index * slot_stride_);
  }

  [[nodiscard]] KERNEQ_SHARED Word result_of(const Instruction& instruction) const {
    const std::size_t row = static_cast<std::size_t>(instruction.domain) * kParameters;
    const Field<Lane> field(frame_.parameters + row * frame_.primes, frame_.primes);
    const std::uint32_t a = instruction.a;
    const std::uint32_t b = instruction.b;
    const std::uint32_t c = instruction.c;
    switch (instruction.opcode) {
      case Opcode::variable: return variable(field, c, std::uint64_t{b} << 32U | a);
      case Opcode::constant: return constant(field, std::uint64_t{b} << 32U | a, static_cast<std::int32_t>(c));
      case Opcode::argument:
        return constant(field, static_cast<std::uint64_t>(frame_.arguments[a]),
                        static_cast<std::int32_t>(frame_.arguments[a + 1]));
      case Opcode::sum: return field.sum(b, Products{*this, frame_.factors + a});
      case Opcode::add: return field.add(slot(a), slot(b));
      case Opcode::subtract: return field.subtract(slot(a), slot(b));
      case Opcode::multiply: return field.multiply(slot(a), slot(b));
      case Opcode::hash: return field.hash(Lane::splat(c & ~kVariableKey), slot(a), slot(b));
      case Opcode::nonzero: return field.nonzero(slot(a));
      case Opcode::invert: return field.invert(slot(a));
      // The exponent stays in Montgomery form: that only changes the generator for another.
      default: return field.power(frame_.powers, slot(a));
    }
  }

  [[nodiscard]] KERNEQ_SHARED Word variable(const Field<Lane>& field, std::uint32_t stream,
                                            std::uint64_t element) const {
    if (stream < frame_.argument_count) element += static_cast<std::uint64_t>(frame_.arguments[stream]);
    return field.hash(Lane::splat(stream | kVariableKey), Lane::splat(static_cast<std::uint32_t>(element)),
                      Lane::splat(static_cast<std::uint32_t>(element >> 32U)));
  }

  KERNEQ_SHARED static Word constant(const Field<Lane>& field, std::uint64_t magnitude, std::int32_t scale) {
    const Word value = field.dyadic(magnitude, scale >> 1);
    return (scale & 1) != 0 ? field.subtract(Lane::splat(0), value) : value;
  }

  struct Products {
    const Interpreter& interpreter;
    const std::uint32_t* factors;

    KERNEQ_SHARED typename Lane::Wide operator()(std::size_t i) const {
      return Lane::product(interpreter.slot(factors[2 * i]), interpreter.slot(factors[2 * i + 1]));
    }
  };

  /// Keeps variables apart from hashes, whose keys have 31 bits.
  static constexpr std::uint32_t kVariableKey = 1U << 31U;

  Frame frame_;
  std::size_t slot_stride_;
};

}  // namespace kerneq::eval
