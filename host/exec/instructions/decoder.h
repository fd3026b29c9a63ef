// Reads the modifiers and operands of one instruction.
//
// A family takes the modifiers and types that it understands. One that is left over makes the instruction unmodelled:
// it is never ignored.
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
#include "ptx/instruction.h"

namespace kerneq::exec {

using ptx::bit_type, ptx::float_type, ptx::kPredicate, ptx::kWord;
using ptx::MatrixShape, ptx::Modifier, ptx::Opcode, ptx::OperandType, ptx::Outcomes;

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

  [[nodiscard]] std::uint32_t position() const { return static_cast<std::uint32_t>(&instruction - kernel.code.data()); }
  [[nodiscard]] const ClusterShape& cluster() const { return layout_.cluster(); }
  [[nodiscard]] bool has_float_type() const { return std::ranges::any_of(instruction.types, &OperandType::is_float); }

  // Requirements. `address` checks the state space, and `finish` the team.
  /// Each comes before the guard or the body that it is about.
  void check_guard();
  void check_operands();
  /// For an instruction that makes its threads meet, and so can tell whether they all came. Returns whether they must.
  bool take_team() { return std::exchange(requirements_.team, std::nullopt).has_value(); }

  // Modifiers and types. Each is taken at most once, and what `require` does not find makes the instruction unmodelled.
  bool take(Modifier modifier) { return take_any({modifier}).has_value(); }
  bool take(OperandType type);
  /// The first of the instruction's modifiers that is one of these.
  std::optional<Modifier> take_any(std::initializer_list<Modifier> modifiers);
  void require(auto... words) {
    if (!(take(words) && ...)) throw NotModelled{};
  }
  Modifier require_any(std::initializer_list<Modifier> modifiers);
  /// What goes with the first of these modifiers that the instruction has.
  template <class Meaning>
  std::optional<Meaning> take_from(std::initializer_list<std::pair<Modifier, Meaning>> meanings) {
    for (const auto& [modifier, meaning] : meanings) {
      if (take(modifier)) return meaning;
    }
    return std::nullopt;
  }
  /// Takes all that are among these, which change nothing.
  void drop(std::initializer_list<Modifier> modifiers);
  /// The first type that is left, whatever it is.
  OperandType take_any_type();
  /// The same, if it is a predicate, or a number of 8 to 64 bits other than tf32.
  OperandType take_type();
  unsigned take_vector_size() {
    return take_any({Modifier::v2, Modifier::v4, Modifier::v8}) ? instruction.vector_size() : 1;
  }
  void take_scope() { take_any({Modifier::cta, Modifier::cluster, Modifier::gpu, Modifier::sys}); }
  /// `.rni` and its kin.
  std::optional<Rounding> take_integer_rounding();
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
  [[nodiscard]] Address address(std::size_t position, std::optional<Space> space, unsigned bytes,
                                AccessKind access_kind);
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

  /// Its operands are not those of the form that is modelled, which `cause` describes. Whether it is PTX is for ptxas.
  [[noreturn]] void malformed(std::string_view cause) const;
  void finish();

 private:
  Slot literal(const ptx::Operand& operand, OperandType type);

  const Layout& layout_;
  Requirements requirements_;
  ptx::Modifiers modifiers_;  ///< that are left
  ptx::OperandTypes types_;
  std::vector<std::pair<Slot, Slot>> results_;
};

/// A 32-bit function of the number of a strand's thread.
[[nodiscard]] Slot by_thread(Emitter& emit, std::function<std::uint32_t(Agent)> of_thread);

/// `%clusterid`
[[nodiscard]] Slot cluster_id(Decoder& d, std::size_t axis);

/// The value of `%tid.x` and its kin.
[[nodiscard]] Slot special_register(Decoder& d, const ptx::Operand& special);

}  // namespace kerneq::exec
