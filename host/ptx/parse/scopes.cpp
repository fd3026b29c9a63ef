#include "ptx/parse/scopes.h"

#include <fmt/format.h>

#include <charconv>

#include "ptx/instruction.h"
#include "ptx/size_limits.h"

namespace kerneq::ptx {

void Scopes::open_function(Function& function) {
  function_ = &function;
  open();
}

void Scopes::close_function() {
  close();
  if (const auto& unresolved = scopes_[0].unresolved; !unresolved.empty()) {
    const Token& name = uses_[unresolved[0]].name;
    lexer_.fail(name.line, fmt::format("{} is not declared", quote(name.text)));
  }
  for (Instruction& instruction : function_->code) {
    for (Operand& operand : instruction.operands) resolve(operand, instruction);
  }
  uses_.clear();
  function_ = nullptr;
}

void Scopes::abandon_function() {
  scopes_.resize(1);
  scopes_[0].unresolved.clear();
  uses_.clear();
  function_ = nullptr;
}

void Scopes::resolve(Operand& operand, const Instruction& instruction) const {
  if (operand.kind != Operand::Kind::label) {
    for (Operand& element : operand.elements) resolve(element, instruction);
    return;
  }
  const LabelUse& use = uses_[operand.value];
  operand = use.meaning;
  const bool is_table = instruction.opcode == Opcode::brx;
  if (operand.kind != (is_table ? Operand::Kind::list : Operand::Kind::label)) {
    lexer_.fail(use.name.line, fmt::format("{} is not {}", quote(use.name.text),
                                           is_table ? "a .branchtargets list" : "the label of an instruction"));
  }
  for (Operand& target : operand.elements) resolve(target, Instruction{});
}

void Scopes::open() {
  if (scopes_.size() > limits::nesting)
    lexer_.fail(fmt::format("scopes are nested more than {} deep", limits::nesting));
  scopes_.emplace_back();
}

void Scopes::close() {
  const Scope closed = std::move(scopes_.back());
  scopes_.pop_back();
  for (const std::size_t use : closed.unresolved) {
    if (const auto label = closed.labels.find(uses_[use].name.text); label != closed.labels.end()) {
      uses_[use].meaning = label->second;
    } else {
      scopes_.back().unresolved.push_back(use);
    }
  }
}

void Scopes::declare(const Token& name, Operand meaning) { declare_in(scopes_.back(), name, std::move(meaning)); }

void Scopes::declare_function(const Token& name) { declare_in(scopes_[0], name, function_operand(name.text)); }

void Scopes::declare_in(Scope& scope, const Token& name, Operand&& meaning) const {
  if (!scope.names.emplace(name.text, std::move(meaning)).second) {
    lexer_.fail(name.line, fmt::format("{} is declared twice", quote(name.text)));
  }
}

Token Scopes::numbered(const Token& prefix, std::uint64_t number) {
  return {Token::Kind::name, numbered_names_.emplace_back(fmt::format("{}{}", prefix.text, number)), prefix.line};
}

Operand Scopes::declare_register(const Token& name, RegisterType type) {
  Operand operand = make_register(name.text, type);
  if (name.text != "_") declare(name, operand);
  return operand;
}

void Scopes::declare_registers(const Token& prefix, std::uint64_t count, RegisterType type) {
  if (!scopes_.back().ranges.emplace(prefix.text, Range{count, type}).second) {
    lexer_.fail(prefix.line, fmt::format("the registers {} are declared twice", quote(prefix.text)));
  }
}

Operand Scopes::make_register(std::string_view name, RegisterType type) {
  const auto add = [&](std::string full_name) {
    function_->registers.push_back({std::move(full_name), type.bits});
    return register_operand(static_cast<RegisterId>(function_->registers.size() - 1));
  };
  if (type.lanes == 1) return add(std::string(name));
  Operand vector{.kind = Operand::Kind::vector};
  for (unsigned lane = 0; lane < type.lanes; ++lane) vector.elements.push_back(add(fmt::format("{}[{}]", name, lane)));
  return vector;
}

/// A prefix may itself end in digits, so each split of the trailing digits is tried.
const Scopes::Range* Scopes::find_range(const Scope& scope, std::string_view name) {
  if (scope.ranges.empty()) return nullptr;
  for (std::size_t split = name.size() - 1; split > 0 && name.size() - split <= 20; --split) {
    if (name[split] < '0' || name[split] > '9') break;
    const auto range = scope.ranges.find(name.substr(0, split));
    if (range == scope.ranges.end() || (name[split] == '0' && split + 1 < name.size())) continue;
    std::uint64_t number = 0;
    const bool fits = std::from_chars(name.data() + split, name.data() + name.size(), number).ec == std::errc{};
    if (fits && number < range->second.count) return &range->second;
  }
  return nullptr;
}

void Scopes::declare_unreadable(std::string_view name, std::string cause) {
  scopes_.back().unreadable.emplace_back(name, std::move(cause));
}

std::optional<Operand> Scopes::find(std::string_view name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    for (const auto& [stem, cause] : scope->unreadable) {
      if (name.starts_with(stem) && name.find_first_not_of("0123456789", stem.size()) == std::string_view::npos)
        lexer_.fail(fmt::format("in the declaration of {}, {}", quote(name), cause));
    }
    if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
    if (const Range* range = find_range(*scope, name)) return scope->names[name] = make_register(name, range->type);
  }
  return std::nullopt;
}

void Scopes::define_label(const Token& name, Operand&& meaning) {
  if (!scopes_.back().labels.emplace(name.text, std::move(meaning)).second) {
    lexer_.fail(name.line, fmt::format("the label {} is defined twice", quote(name.text)));
  }
}

Operand Scopes::use_label(const Token& name) {
  scopes_.back().unresolved.push_back(uses_.size());
  uses_.push_back({name, {}});
  return label_operand(uses_.size() - 1);
}

}  // namespace kerneq::ptx
