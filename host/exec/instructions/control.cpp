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
  d.take("uni");
  d.expect_operands(1);
  const auto& guard = d.instruction.guard;
  const Slot condition = guard ? d.slot_of(*guard) : d.emit.constant(1, 1);
  if (condition.width != 1) d.malformed("has a guard that is not a predicate");
  d.emit.add(action::Branch{condition, !guard || !guard->negated, target_of(d, d.operand(0))});
}

void decode_indexed_branch(Decoder& d) {
  d.take("idx");
  d.take("uni");
  d.expect_operands(2);
  const Slot index = d.source(0, kWord);
  const std::vector<Operand>& labels = d.operand(1).elements;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    d.emit.add(action::Branch{d.emit.word(term::Op::word_equal, index, i), true, target_of(d, labels[i])});
  }
  d.emit.add(action::Unmodelled{"a jump past the end of a table of labels"});
}

void decode_call(Decoder& d) {
  d.take("uni");
  const Operand& callee = d.operand(1);
  if (callee.kind != Operand::Kind::function) throw NotModelled{"a call through a pointer"};
  const std::vector<Operand>& results = d.operand(0).elements;
  const std::vector<Operand>& arguments = d.operand(2).elements;
  if (callee.name == "__assertfail") throw NotModelled{"an assert that fails"};
  if (callee.name == "vprintf" && d.instruction.result_is_dead) return;

  const auto [function, format] = find_library_function(callee.name);
  const auto in_memory = [](const Operand& operand) { return operand.kind == Operand::Kind::variable; };
  if (function == nullptr || results.size() != 1 || arguments.size() != function->arguments.size() ||
      in_memory(results[0]) || std::ranges::any_of(arguments, in_memory)) {
    throw NotModelled{"a call to " + callee.name + ", which has no body or recurses too deeply"};
  }
  std::vector<Slot> sources;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    sources.push_back(d.source(arguments[i], function->arguments[i] == 'f' ? float_type(format) : kWord));
  }
  const Slot value = function->emit(d.emit, {.format = format, .approximate = true}, sources);
  d.result(results[0],
           d.emit.stamped(stamp_of_function(function->name, callee.name.starts_with("__nv_fast_"), format), value));
}

void decode_exit(Decoder& d) {
  d.take("uni");
  d.emit.add(action::Exit{});
}

void decode_trap(Decoder& /*d*/) { throw NotModelled{"a trap"}; }

void decode_sleep(Decoder& d) { d.take("u32"); }

}  // namespace

Family control_family() {
  return {"Control flow",
          {{"bra", decode_branch},
           {"brx", decode_indexed_branch},
           {"call", decode_call},
           {"exit", decode_exit},
           {"trap", decode_trap},
           {"nanosleep", decode_sleep}},
          "Calls through pointers or to a function with no body, such as `malloc`; a `trap` or a failed `assert` that "
          "an input can reach."};
}

}  // namespace kerneq::exec
