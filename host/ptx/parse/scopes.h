// What each name means at the current place in the text.
//
// A label may be used before it is defined, so a use is only numbered at first, and is resolved when a scope that
// defines the label closes.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "ptx/module.h"
#include "ptx/parse/lexer.h"

namespace kerneq::ptx {

struct RegisterType {
  unsigned bits = 0;
  unsigned lanes = 1;
};

class Scopes {
 public:
  explicit Scopes(const Lexer& lexer) : lexer_(lexer), scopes_(1) {}

  /// Opens the scope of a function's parameters. Registers that are declared from now on are added to `function`.
  void open_function(Function& function);
  /// Closes it, and gives every label operand in the function's code its position.
  void close_function();
  /// Closes all its scopes, and forgets its labels.
  void abandon_function();
  void open();
  void close();
  [[nodiscard]] bool in_function() const { return scopes_.size() > 1; }

  void declare(const Token& name, Operand meaning);
  /// One of the names that `prefix<N>` stands for.
  [[nodiscard]] Token numbered(const Token& prefix, std::uint64_t number);
  /// In the module's scope, whichever is open.
  void declare_function(const Token& name);
  Operand declare_register(const Token& name, RegisterType type);
  /// `prefix<count>`. Each register is made when it is first used.
  void declare_registers(const Token& prefix, std::uint64_t count, RegisterType type);
  /// Makes `find` fail with `cause` for the name, and for those that `name<N>` would stand for.
  void declare_unreadable(std::string_view name, std::string cause);
  [[nodiscard]] std::optional<Operand> find(std::string_view name);

  /// `meaning` is a position, or a list of uses of other labels.
  void define_label(const Token& name, Operand&& meaning);
  [[nodiscard]] Operand use_label(const Token& name);

 private:
  struct Range {
    std::uint64_t count = 0;
    RegisterType type;
  };
  struct Scope {
    absl::flat_hash_map<std::string_view, Operand> names;
    absl::flat_hash_map<std::string_view, Range> ranges;
    absl::flat_hash_map<std::string_view, Operand> labels;
    std::vector<std::size_t> unresolved;
    std::vector<std::pair<std::string_view, std::string>> unreadable;  ///< names, and why
  };
  struct LabelUse {
    Token name;
    Operand meaning;
  };

  void declare_in(Scope& scope, const Token& name, Operand&& meaning) const;
  Operand make_register(std::string_view name, RegisterType type);
  static const Range* find_range(const Scope& scope, std::string_view name);
  void resolve(Operand& operand, const Instruction& instruction) const;

  const Lexer& lexer_;
  std::vector<Scope> scopes_;
  std::deque<std::string> numbered_names_;
  std::vector<LabelUse> uses_;
  Function* function_ = nullptr;
};

}  // namespace kerneq::ptx
