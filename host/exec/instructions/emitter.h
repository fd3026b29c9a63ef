// The primitives that instructions are made of.
//
// Each works on concrete values, on their drifts and on terms, so an instruction that is written as a composition of
// them is all three at once. Each returns a temporary slot, which lasts to the end of the instruction.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>

#include "exec/cta/code.h"
#include "term/stamp.h"

namespace kerneq::exec {

struct FloatMode {
  Type format = Type::f32;
  Rounding rounding = Rounding::nearest;
  bool approximate = false;  ///< so that the machine's result for concrete operands is not known to the last bit
  bool flushes = false;
  bool names_rounding = true;  ///< if not, the assembler may fuse the operation with another
};

class Emitter {
 public:
  using Compute = decltype(action::Compute::run);

  Emitter(Code& code, std::uint32_t register_slots);

  void begin_instruction(std::uint32_t instruction, std::uint32_t location);
  void add(decltype(Action::what) what);
  [[nodiscard]] Slot temporary(unsigned width);
  /// A slot that is the same in every instruction, for passing values between threads that meet at different ones.
  [[nodiscard]] Slot exchange(unsigned number, unsigned width) const;
  /// The carry flag.
  [[nodiscard]] Slot carry();
  [[nodiscard]] Slot constant(unsigned width, const Value& value);
  [[nodiscard]] Slot constant(unsigned width, std::uint64_t bits) {
    return constant(width, Value{bits & low_mask(width)});
  }
  [[nodiscard]] std::optional<std::uint64_t> constant_bits(Slot slot) const;
  [[nodiscard]] Slot compute(unsigned width, Compute run);
  void assume(std::string assumption) { code_.assumptions.insert(std::move(assumption)); }
  void copy(Slot to, Slot from);
  /// Like `copy`, for a temporary that nothing will read again.
  void move(Slot to, Slot from);

  // words.cpp
  /// For the operations and comparisons of `term::word_result`.
  [[nodiscard]] Slot word(term::Op op, Slot x, Slot y);
  [[nodiscard]] Slot word(term::Op op, Slot x, std::uint64_t y) { return word(op, x, constant(x.width, y)); }
  [[nodiscard]] Slot complement(Slot x) { return word(term::Op::word_xor, x, ~std::uint64_t{0}); }
  [[nodiscard]] Slot extract(Slot x, unsigned first_bit, unsigned width);
  [[nodiscard]] Slot concat(Slot high, Slot low);
  /// Extends or truncates.
  [[nodiscard]] Slot resize(Slot x, unsigned width, bool is_signed = false);
  [[nodiscard]] Slot select(Slot condition, Slot then, Slot otherwise);
  /// `value`, except that the verdict is `unknown` if it is used where `condition` holds.
  [[nodiscard]] Slot undefined_if(Slot condition, Slot value, std::string what);

  // reals.cpp
  [[nodiscard]] Slot literal(Type format, double value) { return constant(bit_size(format), encode(format, value)); }
  [[nodiscard]] Slot real(term::Op op, FloatMode mode, Slot x);
  [[nodiscard]] Slot real(term::Op op, FloatMode mode, Slot x, Slot y);
  [[nodiscard]] Slot multiply_add(FloatMode mode, Slot x, Slot y, Slot z);
  [[nodiscard]] Slot compare_reals(term::Op op, Type format, Slot x, Slot y);
  [[nodiscard]] Slot select_real(Type format, Slot condition, Slot then, Slot otherwise);
  [[nodiscard]] Slot round_to_integer(Type format, Rounding rounding, Slot x);
  [[nodiscard]] Slot convert_real(FloatMode to, Type from, Slot x);
  [[nodiscard]] Slot integer_to_real(FloatMode to, bool is_signed, Slot x);
  /// `x` has an integer value.
  [[nodiscard]] Slot real_to_integer(Type to, Type from, Slot x);

  /// From here on, results are stamped with that launch.
  void start_stamping(std::uint32_t launch);
  /// With the place of the instruction; none unless results are stamped.
  [[nodiscard]] std::optional<term::Stamp> placed(term::Stamp stamp) const;
  /// `x` itself, unless results are stamped.
  [[nodiscard]] Slot stamped(term::Stamp stamp, Slot x);

 private:
  static constexpr unsigned kExchangeSlots = 8;

  Code& code_;
  std::uint32_t first_exchange_;
  std::uint32_t next_temporary_ = 0;
  std::uint32_t instruction_ = 0;
  std::uint32_t location_ = 0;
  std::size_t first_action_ = 0;
  std::uint32_t launch_ = 0;
  absl::flat_hash_map<std::pair<std::uint64_t, AllocationId>, std::uint32_t> constants_;
};

/// Emits `each(cta, strand)`, for the strands in order.
template <class Each>
void for_each_strand(Emitter& emit, Each each) {
  emit.add(action::Compute{[each](Cta& cta, Strands strands, Slot /*out*/) {
    for (const Strand strand : strands) each(cta, strand);
  }});
}

}  // namespace kerneq::exec
