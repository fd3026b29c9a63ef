// A tape in the making: every value has a number of its own, and `assemble` gives them slots.
//
// An instruction is placed outside all the open loops in whose turns its operands do not vary. Nothing checks that the
// operands of an arithmetic instruction are in its domain, or that a value of a closed loop's body is not used again:
// that is the caller's to keep.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/budget.h"
#include "kerneq/check.h"
#include "kerneq/tape.h"

namespace kerneq::eval {

enum class Value : std::uint32_t {};
/// A place in `Tape::streams`.
enum class StreamId : std::uint32_t {};

/// A finite number as the `constant` and `argument` instructions take it.
struct Dyadic {
  std::uint64_t magnitude = 0;
  std::int32_t scale = 0;

  [[nodiscard]] static Dyadic of(Number number);
};

class Program {
 public:
  /// `shift` is an argument. `steps` has an entry for each open loop, or fewer.
  StreamId stream(std::uint32_t tensor, std::uint32_t shift = kAbsent, std::span<const std::int64_t> steps = {});
  Value variable(Domain domain, StreamId stream, std::int64_t element) {
    const auto wide = static_cast<std::uint64_t>(element);
    return emit(depth(stream), {Opcode::variable, domain, 0, low(wide), low(wide >> 32U), number(stream)});
  }
  /// `index` is in the domain of values.
  Value gather(Domain domain, StreamId stream, Value index) {
    return emit(std::max(depth(stream), depth(index)), {Opcode::gather, domain, 0, number(index), 0, number(stream)});
  }
  /// `count` is at least 1.
  Value dot(Domain domain, const Dot& vectors, std::uint32_t count);
  Value constant(Domain domain, Number number);
  Value argument(std::uint32_t first) { return emit(0, {Opcode::argument, Domain::values, 0, first}); }

  Value add(Value a, Value b) { return binary(Opcode::add, domain(a), a, b); }
  Value subtract(Value a, Value b) { return binary(Opcode::subtract, domain(a), a, b); }
  Value multiply(Value a, Value b) { return binary(Opcode::multiply, domain(a), a, b); }
  Value negate(Value a) { return subtract(constant(domain(a), 0), a); }
  /// One where `a` is zero: `guarded` finds those lanes. Each value is inverted once.
  Value invert(Value a);
  Value exp(Value exponent) { return emit(depth(exponent), {Opcode::exp, Domain::values, 0, number(exponent)}); }
  /// `key` has 31 bits.
  Value hash(Domain domain, std::uint32_t key, Value a, Value b) { return binary(Opcode::hash, domain, a, b, key); }

  /// The sum of the products of `value_of(factors[2 * i])` and `value_of(factors[2 * i + 1])`, which emits nothing.
  template <class Factors, class ValueOf>
  Value sum(Domain domain, const Factors& factors, const ValueOf& value_of) {
    const std::size_t first = tape_.factors.size();
    if (first + factors.size() > kMaxSize) too_large();
    for (const auto factor : factors) tape_.factors.push_back(number(value_of(factor)));
    std::uint32_t deepest = 0;
    for (std::size_t i = first; !bodies_.empty() && i < tape_.factors.size(); ++i)
      deepest = std::max(deepest, depth(Value{tape_.factors[i]}));
    return emit(deepest, {Opcode::sum, domain, 0, low(first), low(factors.size() / 2)});
  }

  /// Opens a loop inside those that are open. `turns` is an argument.
  void open_loop(std::uint32_t turns);
  /// What each turn of the innermost loop finds, which in the first is `initial`.
  Value carried(Value initial);
  struct Carry {
    Value carried;
    Value next;
  };
  /// Returns what each of `carries` holds after the last turn.
  std::vector<Value> close_loop(std::vector<Carry> carries);
  [[nodiscard]] std::uint32_t open_loops() const { return low(bodies_.size()); }
  /// How many of the open loops it is computed in.
  [[nodiscard]] std::uint32_t depth(Value a) const { return values_[number(a)].depth; }

  /// For an output: `a`, or `kDropped` in the lanes in which anything that has been inverted so far was zero.
  Value guarded(Value a) { return divisors_ ? binary(Opcode::guard, domain(a), a, *divisors_) : a; }
  /// Returns the output's index. No loop is open. The sooner this follows the value, the sooner its slot is free.
  std::uint32_t output(Value a) {
    tape_.instructions.push_back({Opcode::output, domain(a), 0, number(a), 0, tape_.outputs});
    return tape_.outputs++;
  }

  void reserve(std::size_t instructions, std::size_t factors) {
    tape_.instructions.reserve(instructions);
    tape_.factors.reserve(factors);
  }
  [[nodiscard]] Domain domain(Value a) const { return values_[number(a)].domain; }
  /// As it was written, with a slot for each value. It cannot be run.
  [[nodiscard]] const Tape& draft() const { return tape_; }

  [[nodiscard]] Tape assemble(const Budget& budget) &&;

 private:
  /// Leaves room for the instructions that batch inversion adds.
  static constexpr std::size_t kMaxSize = std::size_t{1} << 29U;

  struct Facts {
    Domain domain = Domain::values;
    std::uint8_t depth = 0;
  };
  struct Body {
    std::uint32_t turns = 0;
    std::vector<Instruction> instructions;
    std::optional<Value> divisors;
  };

  static std::uint32_t low(std::uint64_t wide) { return static_cast<std::uint32_t>(wide); }
  static std::uint32_t number(Value a) { return static_cast<std::uint32_t>(a); }
  static std::uint32_t number(StreamId stream) { return static_cast<std::uint32_t>(stream); }
  [[noreturn]] static void too_large();

  [[nodiscard]] std::uint32_t depth(StreamId stream) const { return tape_.streams[number(stream)].depths; }
  std::vector<Instruction>& block(std::uint32_t depth) {
    return depth == 0 ? tape_.instructions : bodies_[depth - 1].instructions;
  }
  Value emit(std::uint32_t depth, Instruction instruction) {
    if (tape_.slots == kMaxSize) too_large();
    instruction.result = tape_.slots++;
    values_.push_back({instruction.domain, static_cast<std::uint8_t>(depth)});
    block(depth).push_back(instruction);
    return Value{instruction.result};
  }
  Value binary(Opcode opcode, Domain domain, Value a, Value b, std::uint32_t c = 0) {
    return emit(std::max(depth(a), depth(b)), {opcode, domain, 0, number(a), number(b), c});
  }
  Value copy(std::uint32_t depth, Value a) { return emit(depth, {Opcode::copy, domain(a), 0, number(a)}); }
  void note_divisor(Value divisor);

  Tape tape_;
  std::vector<Facts> values_;
  std::vector<Body> bodies_;
  /// The product of those outside all loops, in the domain of values, where a word of either is zero only if it was.
  std::optional<Value> divisors_;
  absl::flat_hash_map<Value, Value> inverses_;
  absl::flat_hash_map<std::tuple<Domain, std::uint64_t, std::int32_t>, Value> constants_;
  absl::flat_hash_map<std::tuple<std::uint32_t, std::uint32_t, std::vector<std::int64_t>>, StreamId> streams_;
};

}  // namespace kerneq::eval
