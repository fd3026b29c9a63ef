#include "ptx/link/edits.h"

#include "ptx/instruction.h"

namespace kerneq::ptx {

void Edits::apply(std::vector<Instruction>& code) && {
  if (edits_.empty()) return;
  std::vector<Instruction> edited;
  edited.reserve(code.size() + edits_.size());
  std::vector<std::int64_t> moved_to(code.size());
  auto edit = edits_.begin();
  for (std::uint32_t position = 0; position < code.size(); ++position) {
    moved_to[position] = std::ssize(edited);
    if (edit != edits_.end() && edit->first == position) {
      for (Instruction& instruction : (edit++)->second) edited.push_back(std::move(instruction));
    } else {
      edited.push_back(std::move(code[position]));
    }
  }
  for (Instruction& instruction : edited) {
    for_each_operand(instruction, Operand::Kind::label, [&](Operand& label) { label.value = moved_to[label.value]; });
  }
  code = std::move(edited);
}

}  // namespace kerneq::ptx
