// PTX ISA, "Control Flow Instructions". Calls to functions with bodies have been inlined.
#include "exec/instructions/accuracy.h"
#include "exec/instructions/library.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

using ptx::Operand;

std::uint32_t target_of(const Decoder& d, const Operand& label) {
  if (label.kind != Operand::Kind::label) d.malformed("needs a label");
  return static_cast<std::uint32_t>(label.value);
}

void decode_branch(Decoder& d) {
  d.take(Modifier::uni);
  d.expect_operands(1);
  const auto& guard = d.instruction.guard;
  const Slot condition = guard ? d.slot_of(*guard) : d.emit.constant(1, 1);
  if (condition.width != 1) d.malformed("has a guard that is not a predicate");
  d.emit.add(action::Branch{condition, !guard || !guard->negated, target_of(d, d.operand(0))});
}

void decode_indexed_branch(Decoder& d) {
  d.take(Modifier::idx);
  d.take(Modifier::uni);
  d.expect_operands(2);
  const Slot index = d.source(0, kWord);
  const std::vector<Operand>& labels = d.operand(1).elements;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    d.emit.add(action::Branch{d.emit.word(term::Op::word_equal, index, i), true, target_of(d, labels[i])});
  }
  d.emit.add(action::Unmodelled{"a jump past the end of a table of labels"});
}

void decode_call(Decoder& d) {
  d.take(Modifier::uni);
  const Operand& callee = d.operand(1);
  if (callee.kind != Operand::Kind::function) throw NotModelled{"a call through a pointer"};
  if (callee.name == "__assertfail") throw NotModelled{"an assert that fails"};
  // No symbol has a space, so a pass can stop a thread with a call that gives the reason.
  if (callee.name.find(' ') != std::string::npos) throw NotModelled{callee.name};
  if (callee.name == "vprintf" && d.instruction.result_is_dead) return;

  const auto [function, format] = find_library_function(callee.name);
  const auto sources = function != nullptr ? call_sources(d, function->arguments, format) : std::nullopt;
  if (!sources) throw NotModelled{"a call to " + callee.name + ", which has no body or recurses too deeply"};
  const Slot value = function->emit(d.emit, {.format = format, .approximate = true}, *sources);
  d.result(d.operand(0).elements[0],
           d.emit.stamped(stamp_of_function(function->name, callee.name.starts_with("__nv_fast_"), format), value));
}

void decode_exit(Decoder& d) {
  d.take(Modifier::uni);
  d.emit.add(action::Exit{});
}

void decode_trap(Decoder& /*d*/) { throw NotModelled{"a trap"}; }

void decode_sleep(Decoder& d) { d.take(kWord); }

}  // namespace

Family control_family() {
  return {"Control flow",
          {{Opcode::bra, decode_branch},
           {Opcode::brx, decode_indexed_branch},
           {Opcode::call, decode_call},
           {Opcode::exit, decode_exit},
           {Opcode::trap, decode_trap},
           {Opcode::nanosleep, decode_sleep}},
          "Calls through pointers or to a function with no body, such as `malloc`; a `trap` or a failed `assert` that "
          "an input can reach."};
}

}  // namespace kerneq::exec
