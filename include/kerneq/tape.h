// A tape is a program over a lane's two fields, for many instances. Its one interpreter serves the CPU and the GPU.
//
// An instance gives the tape its arguments: how far each stream is shifted, and how many turns each loop takes. So row
// i of a lower triangle, the sum over j <= i of (q[i] . k[j]) * v[j], is one tape with the arguments (i * d, i + 1):
//
//   total = copy 0
//   loop                 as many turns as argument 1 says
//     s = dot q, k       q is shifted by argument 0, and k steps by d in each turn
//     w = variable v     v steps by 1 in each turn
//     t = multiply s, w
//     u = add total, t
//     total = carry u
//   repeat
//   output total
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kerneq/field.h"
#include "kerneq/lanes.h"

namespace kerneq::eval {

enum class Opcode : std::uint8_t {
  variable,  ///< element (a, b) of stream c, at the lane's point
  constant,  ///< magnitude (a, b), with the scale c: see `scale_of`
  argument,  ///< a constant whose magnitude and scale are the instance's arguments a and a + 1
  dot,       ///< of b products of variables, which `Tape::dots[a]` describes
  sum,       ///< of b products, whose factors start at `Tape::factors[a]`
  add,
  subtract,
  multiply,
  guard,    ///< slot a, or `kDropped` where slot b is zero. Only an output may read it
  hash,     ///< of slots a and b, which may be of either domain, under the key c
  nonzero,  ///< slot a, or one in place of zero
  invert,   ///< slot a, which must not be zero
  exp,      ///< from slot a in the domain of exponents, to the domain of values
  gather,   ///< the element of stream c that slot a names, if it is given, and otherwise a hash of its place
  copy,
  carry,  ///< a copy at the end of a turn, into a slot that was first written before the loop
  // These have no result.
  output,  ///< copies slot a to output c
  loop,    ///< starts a loop of depth c, which takes as many turns as argument a says, and at least one
  repeat,  ///< ends a turn of that loop, whose body is the b instructions before it. It has the same a and c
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

/// How deep loops may be nested.
inline constexpr std::uint32_t kDepths = 8;
/// In place of an argument or a stream.
inline constexpr std::uint32_t kAbsent = ~0U;
/// In place of a residue, in a lane in which a divisor was zero.
inline constexpr std::uint32_t kDropped = ~0U;

/// A place in a tensor, from which elements are counted. It moves with the instance, and with each turn of a loop.
struct Stream {
  std::uint32_t tensor = 0;
  std::uint32_t shift = kAbsent;  ///< an argument
  std::uint32_t depths = 0;       ///< of the loops around it, how many have a step here, from the outermost in
  std::int64_t steps[kDepths] = {};
};

/// The elements `first + i * stride` of a stream. With no stream, each is the number one.
struct Vector {
  std::uint32_t stream = kAbsent;
  std::int32_t stride = 0;
  std::int64_t first = 0;
};

struct Dot {
  Vector left;
  Vector right;
};

struct Tape {
  std::vector<Instruction> instructions;
  std::vector<std::uint32_t> factors;  ///< slots, in pairs
  std::vector<Stream> streams;
  std::vector<Dot> dots;
  std::uint32_t slots = 0;
  std::uint32_t outputs = 0;
};

constexpr bool has_result(const Instruction& instruction) { return instruction.opcode < Opcode::output; }

/// Calls `visit` on each slot that the instruction reads.
template <class AnyInstruction, class Factor, class Visit>
void for_each_operand(AnyInstruction& instruction, Factor* factors, const Visit& visit) {
  if (instruction.opcode == Opcode::sum) {
    Factor* const end = factors + instruction.a + std::size_t{2} * instruction.b;
    for (Factor* factor = factors + instruction.a; factor != end; ++factor) visit(*factor);
  } else if (instruction.opcode > Opcode::sum && instruction.opcode <= Opcode::output) {
    visit(instruction.a);
    if (instruction.opcode <= Opcode::hash) visit(instruction.b);
  }
}

/// Where some neighbouring lanes keep their data. Pointers are to the first of those lanes, in the first instance.
struct Frame {
  const std::uint32_t* factors;
  const Stream* streams;
  const Dot* dots;
  const std::uint32_t* parameters;
  const std::uint32_t* powers;
  const Window* windows;          ///< see `Buffers`
  const std::uint32_t* residues;  ///< `primes` apart
  const std::int64_t* arguments;
  std::uint32_t* slots;
  std::uint32_t* outputs;  ///< `primes` apart
  std::size_t slot_stride;
  std::uint32_t primes;
  std::uint32_t window_count;
  std::uint32_t argument_count;  ///< of an instance
  std::uint32_t output_count;
};

/// How far a run has come.
struct Cursor {
  std::uint32_t next = 0;
  std::uint32_t running = 1;  ///< a bit for each instance of the group that takes part in this turn
  std::uint32_t entered[kDepths] = {};
  std::int64_t turns[kDepths] = {};  ///< that each open loop has finished
};

/// Runs a group of up to `kGroup` consecutive instances in lockstep, so that what they all read is fetched once. Their
/// copies of a slot lie side by side.
template <class Lane, std::uint32_t kGroup = 1>
class Interpreter {
 public:
  using Word = typename Lane::Word;

  KERNEQ_SHARED Interpreter(const Frame& frame, Cursor& cursor) : frame_(frame), cursor_(cursor) {}

  /// Moves the cursor on, until it reaches `count` or about `fuel` instructions have run.
  KERNEQ_SHARED void run(const Instruction* instructions, std::uint32_t count, std::int64_t fuel) const {
    std::uint32_t next = cursor_.next;
    for (; next != count && fuel > 0; --fuel) {
      const Instruction instruction = instructions[next++];
      if (instruction.opcode == Opcode::dot) fuel -= instruction.b / 8;
      if (instruction.opcode != Opcode::repeat) {
        execute(instruction);
      } else if (turns_again(instruction)) {
        next -= instruction.b + 1;
      }
    }
    cursor_.next = next;
  }

  /// Any instruction but a `repeat`.
  KERNEQ_SHARED void execute(const Instruction& instruction) const {
    const std::size_t row = static_cast<std::size_t>(instruction.domain) * kParameters;
    const Field<Lane> field(frame_.parameters + row * frame_.primes, frame_.primes);
    const std::uint32_t a = instruction.a;
    const std::uint32_t b = instruction.b;
    const std::uint32_t c = instruction.c;
    const auto each = [&](const auto& value) KERNEQ_INLINED {
      for_each_member([&](std::uint32_t m) KERNEQ_INLINED { Lane::store(place(instruction.result, m), value(m)); });
    };
    switch (instruction.opcode) {
      case Opcode::variable: return variables(field, instruction);
      case Opcode::constant:
      case Opcode::argument: return each([&](std::uint32_t m) KERNEQ_INLINED { return number(field, instruction, m); });
      case Opcode::dot: return each([&](std::uint32_t m) KERNEQ_INLINED { return dot(field, instruction, m); });
      case Opcode::sum: return each([&](std::uint32_t m) KERNEQ_INLINED { return sum(field, instruction, m); });
      case Opcode::add: return each([&](std::uint32_t m) KERNEQ_INLINED { return field.add(slot(a, m), slot(b, m)); });
      case Opcode::subtract:
        return each([&](std::uint32_t m) KERNEQ_INLINED { return field.subtract(slot(a, m), slot(b, m)); });
      case Opcode::multiply:
        return each([&](std::uint32_t m) KERNEQ_INLINED { return field.multiply(slot(a, m), slot(b, m)); });
      case Opcode::guard:
        return each([&](std::uint32_t m) KERNEQ_INLINED {
          return Field<Lane>::unless_zero(slot(b, m), slot(a, m), Lane::splat(kDropped));
        });
      case Opcode::hash: {
        const Word key = field.keyed(Lane::splat(c & ~kVariableKey));
        return each([&](std::uint32_t m) KERNEQ_INLINED { return field.hash_under(key, slot(a, m), slot(b, m)); });
      }
      case Opcode::nonzero: return each([&](std::uint32_t m) KERNEQ_INLINED { return field.nonzero(slot(a, m)); });
      case Opcode::invert: return invert(field, instruction);
      // The exponent stays in Montgomery form: that only changes the generator for another.
      case Opcode::exp:
        return each([&](std::uint32_t m) KERNEQ_INLINED { return field.power(frame_.powers, place(a, m)); });
      case Opcode::gather: return each([&](std::uint32_t m) KERNEQ_INLINED { return gather(field, instruction, m); });
      case Opcode::copy:
      case Opcode::carry: return each([&](std::uint32_t m) KERNEQ_INLINED { return slot(a, m); });
      case Opcode::output:
        return for_each_member([&](std::uint32_t m) KERNEQ_INLINED {
          Lane::store(frame_.outputs + (std::size_t{m} * frame_.output_count + c) * frame_.primes, slot(a, m));
        });
      default: cursor_.turns[c] = 0; cursor_.entered[c] = cursor_.running;
    }
  }

  /// Ends a turn, and says whether any instance takes another.
  [[nodiscard]] KERNEQ_SHARED bool turns_again(const Instruction& repeat) const {
    const std::int64_t done = ++cursor_.turns[repeat.c];
    std::uint32_t again = 0;
    for_each_member([&](std::uint32_t m) KERNEQ_INLINED { again |= (done < argument(repeat.a, m) ? 1U : 0U) << m; });
    cursor_.running = again != 0 ? again : cursor_.entered[repeat.c];
    return again != 0;
  }

 private:
  template <class Visit>
  KERNEQ_SHARED void for_each_member(const Visit& visit) const {
    const std::uint32_t running = kGroup == 1 ? 1 : cursor_.running;
    for (std::uint32_t member = 0; member != kGroup; ++member) {
      if ((running >> member & 1U) != 0) visit(member);
    }
  }

  [[nodiscard]] KERNEQ_SHARED std::uint32_t* place(std::uint32_t index, std::uint32_t member) const {
    return frame_.slots + index * frame_.slot_stride + std::size_t{member} * Lane::kWidth;
  }
  [[nodiscard]] KERNEQ_SHARED Word slot(std::uint32_t index, std::uint32_t member) const {
    return Lane::load(place(index, member));
  }
  [[nodiscard]] KERNEQ_SHARED std::int64_t argument(std::uint32_t index, std::uint32_t member) const {
    return frame_.arguments[std::size_t{member} * frame_.argument_count + index];
  }

  /// Of the stream's element 0, in its tensor.
  [[nodiscard]] KERNEQ_SHARED std::int64_t position(const Stream& stream, std::uint32_t member) const {
    std::int64_t element = stream.shift == kAbsent ? 0 : argument(stream.shift, member);
    for (std::uint32_t depth = 0; depth != stream.depths; ++depth)
      element += stream.steps[depth] * cursor_.turns[depth];
    return element;
  }

  /// Null unless a buffer holds both elements.
  [[nodiscard]] KERNEQ_SHARED const std::uint32_t* resident(std::uint32_t tensor, Domain domain, std::int64_t first,
                                                            std::int64_t last) const {
    const std::uint32_t index = window_index(tensor, domain);
    if (index >= frame_.window_count) return nullptr;
    const Window& window = frame_.windows[index];
    if (!window.holds(first) || !window.holds(last)) return nullptr;
    return frame_.residues + (window.row + (first - window.first)) * frame_.primes;
  }

  [[nodiscard]] KERNEQ_SHARED Word read(const Field<Lane>& field, Domain domain, std::uint32_t tensor,
                                        std::int64_t element) const {
    const std::uint32_t* const held = resident(tensor, domain, element, element);
    return held != nullptr ? Lane::load(held) : random_residue(field, tensor, element);
  }

  KERNEQ_SHARED void variables(const Field<Lane>& field, const Instruction& instruction) const {
    const Stream& stream = frame_.streams[instruction.c];
    const auto offset = static_cast<std::int64_t>(std::uint64_t{instruction.b} << 32U | instruction.a);
    std::int64_t last = INT64_MIN;
    Word value = Lane::splat(0);
    for_each_member([&](std::uint32_t m) KERNEQ_INLINED {
      const std::int64_t element = position(stream, m) + offset;
      if (element != last) value = read(field, instruction.domain, stream.tensor, element);
      last = element;
      Lane::store(place(instruction.result, m), value);
    });
  }

  [[nodiscard]] KERNEQ_SHARED Word number(const Field<Lane>& field, const Instruction& instruction,
                                          std::uint32_t member) const {
    const bool given = instruction.opcode == Opcode::argument;
    const std::uint64_t magnitude = given ? static_cast<std::uint64_t>(argument(instruction.a, member))
                                          : std::uint64_t{instruction.b} << 32U | instruction.a;
    const auto scale = static_cast<std::int32_t>(given ? argument(instruction.a + 1, member) : instruction.c);
    const Word value = field.dyadic(magnitude, scale >> 1);
    return (scale & 1) != 0 ? field.subtract(Lane::splat(0), value) : value;
  }

  [[nodiscard]] KERNEQ_SHARED Word sum(const Field<Lane>& field, const Instruction& instruction,
                                       std::uint32_t member) const {
    const std::uint32_t* const factors = frame_.factors + instruction.a;
    return field.sum(instruction.b, [&](std::size_t i) KERNEQ_INLINED {
      return Lane::product(slot(factors[2 * i], member), slot(factors[2 * i + 1], member));
    });
  }

  /// A `Vector` in one turn of one instance.
  struct Factors {
    std::uint32_t tensor;
    std::int64_t first;
    const std::uint32_t* held;  ///< null unless all are resident
    std::int64_t pitch;
  };

  [[nodiscard]] KERNEQ_SHARED Factors locate(const Vector& vector, const Instruction& instruction,
                                             std::uint32_t member) const {
    const std::size_t ones = static_cast<std::size_t>(instruction.domain) * kParameters + kRadix;
    if (vector.stream == kAbsent) return {kAbsent, 0, frame_.parameters + ones * frame_.primes, 0};
    const Stream& stream = frame_.streams[vector.stream];
    const std::int64_t first = position(stream, member) + vector.first;
    const std::int64_t stride = vector.stride;
    return {stream.tensor, first,
            resident(stream.tensor, instruction.domain, first, first + stride * (instruction.b - 1)),
            stride * frame_.primes};
  }

  [[nodiscard]] KERNEQ_SHARED Word dot(const Field<Lane>& field, const Instruction& instruction,
                                       std::uint32_t member) const {
    const Dot& vectors = frame_.dots[instruction.a];
    const Factors left = locate(vectors.left, instruction, member);
    const Factors right = locate(vectors.right, instruction, member);
    if (left.held != nullptr && right.held != nullptr) {
      return field.sum(instruction.b, [&](std::size_t i) KERNEQ_INLINED {
        const auto n = static_cast<std::int64_t>(i);
        return Lane::product(Lane::load(left.held + n * left.pitch), Lane::load(right.held + n * right.pitch));
      });
    }
    Word total = Lane::splat(0);
    for (std::int64_t i = 0; i != instruction.b; ++i) {
      const auto factor = [&](const Factors& side, std::int64_t stride) KERNEQ_INLINED {
        return side.held != nullptr ? Lane::load(side.held + i * side.pitch)
                                    : read(field, instruction.domain, side.tensor, side.first + i * stride);
      };
      total = field.add(total, field.multiply(factor(left, vectors.left.stride), factor(right, vectors.right.stride)));
    }
    return total;
  }

  /// The group shares one inversion (Montgomery's trick).
  KERNEQ_SHARED void invert(const Field<Lane>& field, const Instruction& instruction) const {
    if (kGroup == 1) return Lane::store(place(instruction.result, 0), field.invert(slot(instruction.a, 0)));
    Word before[kGroup] = {};
    Word product = field.one();
    for_each_member([&](std::uint32_t m) KERNEQ_INLINED {
      before[m] = product;
      product = field.multiply(product, slot(instruction.a, m));
    });
    Word inverse = field.invert(product);
    for (std::uint32_t m = kGroup; m-- != 0;) {
      if ((cursor_.running >> m & 1U) == 0) continue;
      const Word divisor = slot(instruction.a, m);
      Lane::store(place(instruction.result, m), field.multiply(inverse, before[m]));
      inverse = field.multiply(inverse, divisor);
    }
  }

  [[nodiscard]] KERNEQ_SHARED Word gather(const Field<Lane>& field, const Instruction& instruction,
                                          std::uint32_t member) const {
    const Field<Lane> values(frame_.parameters, frame_.primes);
    const Stream& stream = frame_.streams[instruction.c];
    const std::int64_t start = position(stream, member);
    const Word distance = values.dyadic(static_cast<std::uint64_t>(start < 0 ? -start : start), 0);
    const Word index = slot(instruction.a, member);
    const Word element = values.to_integer(start < 0 ? values.subtract(index, distance) : values.add(index, distance));
    alignas(Word) std::uint32_t elements[Lane::kWidth];
    alignas(Word) std::uint32_t residues[Lane::kWidth];
    Lane::store(elements, element);
    Lane::store(residues, field.hash(Lane::splat(stream.tensor | kVariableKey), element, Lane::splat(kVariableKey)));
    const std::uint32_t window = window_index(stream.tensor, instruction.domain);
    const bool is_given = window < frame_.window_count && frame_.windows[window].is_given;
    for (std::uint32_t lane = 0; is_given && lane != Lane::kWidth; ++lane) {
      const std::uint32_t* const held = resident(stream.tensor, instruction.domain, elements[lane], elements[lane]);
      if (held != nullptr) residues[lane] = held[lane];
    }
    return Lane::load(residues);
  }

  Frame frame_;
  Cursor& cursor_;
};

}  // namespace kerneq::eval
