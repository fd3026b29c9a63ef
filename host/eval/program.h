// A tape in the making: every value has a number of its own, and `assemble` gives them slots.
//
// Nothing checks that the operands of an arithmetic instruction are in its domain: that is the caller's to keep.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/budget.h"
#include "kerneq/check.h"
#include "kerneq/tape.h"

namespace kerneq::eval {

/// The position of the instruction that computes it.
enum class Value : std::uint32_t {};

/// A finite number as the `constant` and `argument` instructions take it.
struct Dyadic {
  std::uint64_t magnitude = 0;
  std::int32_t scale = 0;

  [[nodiscard]] static Dyadic of(Number number);
};

class Program {
 public:
  Value variable(Domain domain, std::uint32_t stream, std::int64_t element) {
    return emit_wide(Opcode::variable, domain, static_cast<std::uint64_t>(element), stream);
  }
  Value constant(Domain domain, Number number);
  Value argument(std::uint32_t first) { return emit(Opcode::argument, Domain::values, first); }

  Value add(Value a, Value b) { return arithmetic(Opcode::add, a, b); }
  Value subtract(Value a, Value b) { return arithmetic(Opcode::subtract, a, b); }
  Value multiply(Value a, Value b) { return arithmetic(Opcode::multiply, a, b); }
  Value negate(Value a) { return subtract(constant(domain(a), 0), a); }
  /// One where `a` is zero: make `a` an output to find those lanes. Each value is inverted once.
  Value invert(Value a);
  Value exp(Value exponent) { return emit(Opcode::exp, Domain::values, number(exponent)); }
  /// `key` has 31 bits.
  Value hash(Domain domain, std::uint32_t key, Value a, Value b) {
    return emit(Opcode::hash, domain, number(a), number(b), key);
  }

  /// The sum of the products of `value_of(factors[2 * i])` and `value_of(factors[2 * i + 1])`.
  template <class ValueOf>
  Value sum(Domain domain, std::span<const std::uint32_t> factors, const ValueOf& value_of) {
    const std::size_t first = factors_.size();
    if (first + factors.size() > kMaxSize) too_large();
    for (const std::uint32_t factor : factors) factors_.push_back(number(value_of(factor)));
    return emit(Opcode::sum, domain, static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(factors.size() / 2));
  }

  /// Returns the output's index. The sooner this follows the value, the sooner its slot is free.
  std::uint32_t output(Value a) {
    emit(Opcode::output, domain(a), number(a), 0, outputs_);
    return outputs_++;
  }

  void reserve(std::size_t instructions, std::size_t factors) {
    instructions_.reserve(instructions);
    factors_.reserve(factors);
  }
  [[nodiscard]] Domain domain(Value a) const { return instructions_[number(a)].domain; }
  [[nodiscard]] std::span<const Instruction> instructions() const { return instructions_; }
  [[nodiscard]] std::span<const std::uint32_t> factors() const { return factors_; }
  /// About the multiplications in one lane.
  [[nodiscard]] std::uint64_t work() const { return instructions_.size() + factors_.size() / 2; }

  /// The tape runs on either back end, and is laid out to suit `target`.
  [[nodiscard]] Tape assemble(Backend target, const Budget& budget) &&;

 private:
  /// Leaves room for the instructions that batch inversion adds.
  static constexpr std::size_t kMaxSize = std::size_t{1} << 29U;

  static std::uint32_t number(Value a) { return static_cast<std::uint32_t>(a); }
  [[noreturn]] static void too_large();

  Value emit(Opcode opcode, Domain domain, std::uint32_t a, std::uint32_t b = 0, std::uint32_t c = 0) {
    if (instructions_.size() == kMaxSize) too_large();
    const auto result = static_cast<std::uint32_t>(instructions_.size());
    instructions_.push_back({opcode, domain, result, a, b, c});
    return Value{result};
  }
  Value emit_wide(Opcode opcode, Domain domain, std::uint64_t wide, std::uint32_t c) {
    return emit(opcode, domain, static_cast<std::uint32_t>(wide), static_cast<std::uint32_t>(wide >> 32U), c);
  }
  Value arithmetic(Opcode opcode, Value a, Value b) { return emit(opcode, domain(a), number(a), number(b)); }

  std::vector<Instruction> instructions_;
  std::vector<std::uint32_t> factors_;
  std::uint32_t outputs_ = 0;
  absl::flat_hash_map<Value, Value> inverses_;
  absl::flat_hash_map<std::tuple<Domain, std::uint64_t, std::int32_t>, Value> constants_;
};

}  // namespace kerneq::eval
