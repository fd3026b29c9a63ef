// expf(x) is computed as ex2(x·log2(e) − j) · 2^j. The integer j is near x·log2(e), and is made in the low bits of a
// float, from where a shift moves it into an exponent.
//
// The compiler may fuse the last product with an addition, negate one of its factors, or fold a negation of x into the
// constants.

#include "ptx/idioms/expf.h"

#include "ptx/idioms/pattern.h"
#include "ptx/instruction.h"

namespace kerneq::ptx {
namespace {

struct Form {
  Pattern pattern;
  bool negates_input = false;
  bool negates_result = false;
};

struct Factors {
  Pattern power;
  Pattern scale;
};

Factors factors(bool negates_input) {
  constexpr auto op = Pattern::op;
  constexpr auto constant = Pattern::constant;
  const auto x_times = [&](std::uint32_t factor, const Pattern& addend) {
    return op("fma.f32", {constant(negates_input ? factor ^ 0x8000'0000 : factor), Pattern::input(0), addend});
  };
  const Pattern clamped = op("cvt.sat.f32.f32", {x_times(0x3BBB989D, constant(0x3F000000))});
  const Pattern biased = op("fma.rm.f32", {clamped, constant(0x437C0000), constant(0x4B400001)});
  const Pattern j =
      Pattern::one_of({op("add.f32", {biased, constant(0xCB40007F)}), op("sub.f32", {biased, constant(0x4B40007F)})});
  const Pattern reduced = x_times(0x32A57060, x_times(0x3FB8AA3B, op("neg.f32", {j})));
  return {op("ex2.approx.f32", {reduced}), op("shl.b32", {biased, constant(23)})};
}

std::vector<Form> all_forms() {
  std::vector<Form> forms;
  for (const bool negates_input : {false, true}) {
    const auto add_product = [&](const Pattern& left, const Pattern& right, bool negates_result) {
      forms.push_back({Pattern::op("mul.f32", {left, right}), negates_input, negates_result});
      forms.push_back({Pattern::op("fma.f32", {left, right, Pattern::any()}), negates_input, negates_result});
    };
    const auto [power, scale] = factors(negates_input);
    add_product(power, scale, false);
    add_product(power, Pattern::op("neg.f32", {scale}), true);
    add_product(scale, Pattern::op("neg.f32", {power}), true);
  }
  return forms;
}

std::vector<Instruction> call_expf(Kernel& kernel, const Instruction& last, const Form& form, RegisterId input) {
  std::vector<Instruction> code;
  const auto negate = [&](const Operand& value) {
    code.push_back(make_instruction("neg.f32", {add_register(kernel, "expf", 32), value}, 0));
    return code.back().operands[0];
  };
  const Operand argument = form.negates_input ? negate(register_operand(input)) : register_operand(input);
  const bool is_fused = last.opcode == Opcode::fma;
  const bool is_final = !is_fused && !form.negates_result && !last.guard;
  const Operand result = is_final ? last.operands[0] : add_register(kernel, "expf", 32);
  code.push_back(make_instruction("call",
                                  {compound_operand(Operand::Kind::list, {result}), function_operand("__nv_expf"),
                                   compound_operand(Operand::Kind::list, {argument})},
                                  0));
  if (is_final) return code;
  const Operand product = form.negates_result ? negate(result) : result;
  code.push_back(is_fused ? make_instruction("add.f32", {last.operands[0], product, last.operands[3]}, 0)
                          : make_instruction("mov.f32", {last.operands[0], product}, 0));
  return code;
}

/// Most products are not the end of an `expf`, and this tells so without trying each form.
bool may_end_expf(const Dataflow& dataflow, std::uint32_t position) {
  const Instruction& last = dataflow.instruction(position);
  if ((last.opcode != Opcode::mul && last.opcode != Opcode::fma) || last.operands.size() < 3) return false;
  const auto origin = dataflow.origin(last.operands[1], position);
  return origin && dataflow.instruction(*origin).is_any({Opcode::ex2, Opcode::shl, Opcode::neg});
}

}  // namespace

std::vector<Instruction> rewrite_expf(Kernel& kernel, const Dataflow& dataflow, std::uint32_t position) {
  if (!may_end_expf(dataflow, position)) return {};
  static const std::vector<Form> forms = all_forms();
  for (const Form& form : forms) {
    if (const auto inputs = form.pattern.match(dataflow, position))
      return call_expf(kernel, kernel.code[position], form, *(*inputs)[0]);
  }
  return {};
}

}  // namespace kerneq::ptx
