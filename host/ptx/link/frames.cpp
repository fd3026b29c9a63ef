// Cuts a function's frame into the local arrays that the compiler merged into it.
//
// nvcc and clang declare one `__local_depot`, keep its address in %SPL and its generic address in %SP, and take the
// address of an object by adding the object's offset to one of those, and nothing else:
//
//   add.u64 %rd2, %SPL, 0;     // float values[4]
//   add.u64 %rd3, %SPL, 16;    // float weights[4]
//
// So each such offset starts an array, which ends where the next starts. Only under `-G` are there objects whose
// address is never taken, and then the debug information has their offsets. The padding after an array counts as part
// of it.

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <map>

#include "ptx/instruction.h"
#include "ptx/link/passes.h"

namespace kerneq::ptx {
namespace {

class FrameCutter {
 public:
  explicit FrameCutter(Kernel& kernel) : kernel_(kernel) {}

  void run() {
    for (const Instruction& instruction : kernel_.code) find_frame_pointer(instruction);
    if (frames_.empty()) return;
    for (const Instruction& instruction : kernel_.code) {
      if (const FramePointer* pointer = object_taken_by(instruction))
        frames_[pointer->frame].try_emplace(instruction.operands[2].value);
    }
    for (auto& [frame, parts] : frames_) declare_parts(frame, parts);
    for (Instruction& instruction : kernel_.code) rewrite(instruction);
  }

 private:
  struct FramePointer {
    VariableId frame;
    bool is_generic;
  };
  using Parts = std::map<std::int64_t, VariableId>;  ///< by offset

  [[nodiscard]] const FramePointer* frame_pointer(const Operand& operand) const {
    const auto found = operand.kind == Operand::Kind::reg ? pointers_.find(operand.reg) : pointers_.end();
    return found == pointers_.end() ? nullptr : &found->second;
  }

  void find_frame_pointer(const Instruction& instruction) {
    if (instruction.operands.size() != 2 || instruction.operands[0].kind != Operand::Kind::reg) return;
    const RegisterId to = instruction.operands[0].reg;
    const Operand& from = instruction.operands[1];
    const std::string& name = kernel_.registers[index(to)].name;
    if (name == "%SPL" && instruction.opcode == Opcode::mov && from.kind == Operand::Kind::variable &&
        from.value == 0) {
      const Variable& frame = kernel_.variables[index(from.variable)];
      if (!frame.symbol.starts_with("__local_depot")) return;
      pointers_[to] = {from.variable, false};
      frames_[from.variable].try_emplace(0);
      for (const std::uint64_t start : frame.parts) frames_[from.variable].try_emplace(start);
    } else if (const FramePointer* local = frame_pointer(from);
               name == "%SP" && instruction.opcode == Opcode::cvta && local != nullptr) {
      const VariableId frame = local->frame;
      pointers_[to] = {frame, true};
    }
  }

  [[nodiscard]] const FramePointer* object_taken_by(const Instruction& instruction) const {
    const std::vector<Operand>& operands = instruction.operands;
    if (instruction.opcode != Opcode::add || operands.size() != 3 || operands[2].kind != Operand::Kind::integer)
      return nullptr;
    return frame_pointer(operands[1]);
  }

  /// The first part takes the frame's own place.
  void declare_parts(VariableId frame, Parts& parts) {
    const Variable whole = kernel_.variables[index(frame)];
    std::erase_if(parts, [&](const auto& part) {
      return part.first != 0 && static_cast<std::uint64_t>(part.first) >= whole.bytes;
    });
    for (auto part = parts.begin(); part != parts.end(); ++part) {
      const auto start = static_cast<std::uint64_t>(part->first);
      part->second = start == 0 ? frame : static_cast<VariableId>(kernel_.variables.size());
      Variable& array = start == 0 ? kernel_.variables[index(frame)] : kernel_.variables.emplace_back(whole);
      if (parts.size() > 1) array.name = fmt::format("{}+{}", whole.name, start);
      array.bytes = (std::next(part) == parts.end() ? whole.bytes : std::next(part)->first) - start;
      array.offset_in_frame = start;
    }
  }

  /// The part that an offset is in, with the offset within it.
  [[nodiscard]] Operand place_of(VariableId frame, std::int64_t offset) const {
    const auto& [start, variable] = *std::prev(frames_.at(frame).upper_bound(std::max<std::int64_t>(offset, 0)));
    Operand place = variable_operand(variable);
    place.value = offset - start;
    return place;
  }

  void rewrite(Instruction& instruction) const {
    if (const FramePointer* pointer = object_taken_by(instruction)) {
      Instruction taken = make_instruction(
          pointer->is_generic ? "cvta.local.u64" : "mov.u64",
          {instruction.operands[0], place_of(pointer->frame, instruction.operands[2].value)}, instruction.location);
      taken.guard = instruction.guard;
      instruction = std::move(taken);
    }
    for_each_operand(instruction, Operand::Kind::address, [&](Operand& address) {
      if (const FramePointer* pointer = address.elements.empty() ? nullptr : frame_pointer(address.elements[0])) {
        address.elements[0] = place_of(pointer->frame, address.value);
        address.value = std::exchange(address.elements[0].value, 0);
      }
    });
  }

  Kernel& kernel_;
  absl::flat_hash_map<RegisterId, FramePointer> pointers_;
  std::map<VariableId, Parts> frames_;
};

}  // namespace

void cut_frames(Kernel& kernel) { FrameCutter(kernel).run(); }

}  // namespace kerneq::ptx
