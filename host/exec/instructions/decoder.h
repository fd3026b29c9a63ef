// Reads the modifiers and operands of one instruction.
//
// A family takes the modifiers that it understands. One that is left over makes the instruction unmodelled: it is
// never ignored.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "exec/instructions/emitter.h"
#include "exec/instructions/requirements.h"
#include "exec/memory/addressing.h"
#include "ptx/kernel.h"

namespace kerneq::exec {

/// A type as an instruction names it.
struct OperandType {
  enum class Class : std::uint8_t { bits, unsigned_integer, signed_integer, floating, predicate };
  Class kind = Class::bits;
  unsigned width = 32;  ///< of one element
  unsigned count = 1;   ///< of elements that are packed in the operand
  Type format = Type::f32;

  [[nodiscard]] bool is_float() const { return kind == Class::floating; }
  [[nodiscard]] bool is_signed() const { return kind == Class::signed_integer; }
  [[nodiscard]] unsigned total_width() const { return width * count; }
  /// The type of one element, as a tensor would have it.
  [[nodiscard]] Type element() const;
};

inline constexpr OperandType kPredicate{OperandType::Class::predicate, 1};
inline constexpr OperandType kWord{OperandType::Class::unsigned_integer, 32};
[[nodiscard]] constexpr OperandType float_type(Type format) {
  return {OperandType::Class::floating, bit_size(format), 1, format};
}

/// Thrown for an instruction whose meaning is not modelled.
struct NotModelled {
  std::string what;  ///< empty to name the instruction
};

class Decoder {
 public:
  Decoder(Emitter& emitter, const ptx::Kernel& kernel, const Launch& launch, const Layout& layout,
          const ptx::Instruction& instruction);

  Emitter& emit;
  const ptx::Kernel& kernel;
  const Launch& launch;
  const ptx::Instruction& instruction;
  bool is_poll = false;  ///< whether it is one of `find_polls`

  // Requirements. `address` checks the state space, and `finish` the team.
  /// Each comes before the guard or the body that it is about.
  void check_guard();
  void check_operands();
  /// For an instruction that makes its threads meet, and so can tell whether they all came. Returns whether they must.
  bool take_team() { return std::exchange(requirements_.team, std::nullopt).has_value(); }

  // Modifiers. Each is taken at most once.
  bool take(std::string_view modifier);
  /// The first of the instruction's modifiers that is one of these, or "".
  std::string_view take_any(std::initializer_list<std::string_view> modifiers);
  void rename(std::string_view modifier, std::string_view as) { std::ranges::replace(modifiers_, modifier, as); }
  void drop_with_prefix(std::string_view prefix);
  [[nodiscard]] bool has_float_type() const;
  /// The first type that is left.
  OperandType take_type();
  std::optional<Space> take_space();
  /// With the rounding, `.approx`, `.full` and `.ftz`.
  FloatMode take_float_mode(Type format);

  // Operands.
  [[nodiscard]] std::size_t operand_count() const { return instruction.operands.size(); }
  void expect_operands(std::size_t least, std::size_t most) const;
  void expect_operands(std::size_t count) const { expect_operands(count, count); }
  [[nodiscard]] const ptx::Operand& operand(std::size_t position) const;
  /// The elements of a vector, or else the operand alone.
  [[nodiscard]] std::span<const ptx::Operand> elements(std::size_t position) const;
  [[nodiscard]] std::span<const ptx::Operand> elements(std::size_t position, std::size_t count) const;
  [[nodiscard]] Slot source(const ptx::Operand& operand, OperandType type);
  [[nodiscard]] Slot source(std::size_t position, OperandType type) { return source(operand(position), type); }
  [[nodiscard]] std::uint64_t immediate(std::size_t position) const;
  [[nodiscard]] Address address(std::size_t position, std::optional<Space> space, unsigned bytes, Deed deed);
  [[nodiscard]] Slot slot_of(const ptx::Operand& reg) const;

  /// Results are written after all else, so they may be sources too. A wider register gets the value extended.
  void result(const ptx::Operand& operand, Slot value, bool is_signed = false);
  void result(Slot value, bool is_signed = false) { result(operand(0), value, is_signed); }
  /// For `d` or `d|p`. `second` is called only if there is a `p`.
  void result_pair(Slot first, const std::function<Slot()>& second);

  /// Applies `each` to corresponding elements of packed sources, and packs what it gives.
  [[nodiscard]] Slot on_elements(OperandType type, std::span<const Slot> sources,
                                 const std::function<Slot(std::span<const Slot>)>& each);
  /// The same for the operands from 1 on, which must be `count` of `type`; the result goes to operand 0.
  void elementwise(OperandType type, std::size_t count, const std::function<Slot(std::span<const Slot>)>& each);

  /// An `InputError` at the instruction's line.
  [[noreturn]] void malformed(std::string_view cause) const;
  void finish();

 private:
  Slot literal(const ptx::Operand& operand, OperandType type);

  const Layout& layout_;
  Requirements requirements_;
  std::vector<std::string_view> modifiers_;
  std::vector<std::pair<Slot, Slot>> results_;
};

/// A 32-bit function of the number of a lane's thread.
[[nodiscard]] Slot by_thread(Emitter& emit, std::function<std::uint32_t(Agent)> of_thread);

/// The value of `%tid.x` and its kin.
[[nodiscard]] Slot special_register(Decoder& decoder, std::string_view name);

}  // namespace kerneq::exec
