// Writes the body of a PTX kernel. The register `%NAME` holds the address of the tensor NAME.
#pragma once

#include <fmt/format.h>

#include <bit>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace kerneq::testing {

/// A register or an immediate.
struct Operand {
  Operand(std::string spelling = "") : text(std::move(spelling)) {}
  Operand(const char* spelling) : text(spelling) {}
  template <std::integral Integer>
  Operand(Integer value) : text(std::to_string(value)) {}
  Operand(float value) : text(fmt::format("0f{:08X}", std::bit_cast<std::uint32_t>(value))) {}

  std::string text;
};

using Operands = std::vector<Operand>;

class Assembly {
 public:
  /// A new register of 1, 16, 32 or 64 bits.
  Operand fresh(unsigned width) {
    const std::string name = fmt::format("%v{}", names_++);
    declarations_ += fmt::format("  .reg .{} {};\n", width == 1 ? "pred" : fmt::format("b{}", width), name);
    return name;
  }
  void declare(std::string_view declaration) { declarations_ += fmt::format("  {};\n", declaration); }

  void add(std::string_view opcode, const Operands& operands = {}) {
    code_ += fmt::format("  {}", opcode);
    for (const Operand& operand : operands) code_ += (&operand == operands.data() ? " " : ", ") + operand.text;
    code_ += ";\n";
  }
  /// Adds an instruction whose result is a new register.
  Operand make(unsigned width, std::string_view opcode, Operands operands) {
    Operand result = fresh(width);
    operands.insert(operands.begin(), result);
    add(opcode, operands);
    return result;
  }
  Operand word(std::string_view opcode, const Operands& operands) { return make(32, opcode, operands); }
  Operand wide(std::string_view opcode, const Operands& operands) { return make(64, opcode, operands); }
  Operand test(std::string_view relation, const Operand& a, const Operand& b) {
    return make(1, fmt::format("setp.{}", relation), {a, b});
  }

  Operand special(std::string_view name) { return word("mov.u32", {fmt::format("%{}", name)}); }
  Operand global_thread() { return word("mad.lo.u32", {special("ctaid.x"), special("ntid.x"), special("tid.x")}); }
  Operand byte(std::string_view tensor, const Operand& offset) {
    return "[" + wide("add.s64", {fmt::format("%{}", tensor), offset}).text + "]";
  }
  Operand element(std::string_view tensor, const Operand& index, int bytes = 4) {
    return byte(tensor, wide("mul.wide.s32", {index, bytes}));
  }
  Operand shared(const char* array, const Operand& index) {
    return "[" + word("mad.lo.u32", {index, 4, word("mov.u32", {array})}).text + "]";
  }

  void when(const Operand& condition, const std::function<void()>& then, const std::function<void()>& otherwise = {}) {
    const std::string skip = new_label();
    const std::string end = new_label();
    add(fmt::format("@!{} bra", condition.text), {skip});
    then();
    if (otherwise) add("bra", {end});
    code_ += skip + ":\n";
    if (!otherwise) return;
    otherwise();
    code_ += end + ":\n";
  }
  /// for (i = first; i < end; i += step)
  void loop(const Operand& first, const Operand& end, const Operand& step,
            const std::function<void(const Operand&)>& body) {
    const Operand counter = word("mov.u32", {first});
    const std::string top = new_label();
    code_ += top + ":\n";
    when(test("lt.s32", counter, end), [&] {
      body(counter);
      add("add.s32", {counter, counter, step});
      add("bra", {top});
    });
  }

  [[nodiscard]] const std::string& declarations() const { return declarations_; }
  [[nodiscard]] const std::string& code() const { return code_; }

 private:
  std::string new_label() { return fmt::format("$L{}", names_++); }

  std::string declarations_;
  std::string code_;
  int names_ = 0;
};

/// "{a, b}"
inline Operand vector_of(const Operands& parts) {
  std::string text;
  for (const Operand& part : parts) text += (text.empty() ? "{" : ", ") + part.text;
  return text + "}";
}

}  // namespace kerneq::testing
