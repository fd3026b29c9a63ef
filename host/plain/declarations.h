// Cuts the user's code into declarations, and finds those that one function needs.
//
// This goes by brackets and names, and knows no types or scopes: a name keeps every declaration of that name. Where it
// keeps too little or too much, the result does not compile.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "plain/tokens.h"

namespace kerneq::plain {

/// Positions are those of tokens. A class's members are declarations of their own, which follow it.
struct Declaration {
  enum class Kind : std::uint8_t { function, variable, other };
  Kind kind = Kind::other;
  std::size_t begin = 0;
  std::size_t specifiers = 0;  ///< after `template <...>`, `extern "C"` and `[[...]]`
  std::size_t body = 0;        ///< where a body or an initialiser starts, or else `end`
  std::size_t end = 0;
  /// Any of these keeps it. With none, it is kept whenever its owner is.
  std::vector<std::string_view> names;
  std::string_view owner;  ///< the class that it is a member of
  bool is_needed = false;
};

/// Tokens, with empty ones on either side.
class Text {
 public:
  explicit Text(std::span<const Token> tokens) : tokens_(tokens) {}

  [[nodiscard]] std::size_t size() const { return tokens_.size(); }
  [[nodiscard]] std::string_view operator[](std::size_t at) const { return at < size() ? tokens_[at].text : ""; }
  [[nodiscard]] bool is_word(std::size_t at) const { return at < size() && tokens_[at].is_word(); }
  [[nodiscard]] bool is_any(std::size_t at, std::initializer_list<std::string_view> words) const;
  [[nodiscard]] bool has(std::size_t begin, std::size_t end, std::string_view word) const;
  /// The position after the bracket that closes the one at `open`.
  [[nodiscard]] std::size_t after_group(std::size_t open) const;
  /// Whether what comes before its body has `__attribute__((space))`, as `__device__` and its kin become.
  [[nodiscard]] bool has_space(const Declaration& declaration, std::string_view space) const;
  /// Whether a variable can never change.
  [[nodiscard]] bool is_constant(const Declaration& variable) const;

 private:
  std::span<const Token> tokens_;
};

/// In the order of their beginnings. What is in none of them opens or closes a namespace.
[[nodiscard]] std::vector<Declaration> find_declarations(const Text& text);

/// Sets `is_needed`, starting from the words of `function`. Returns false if any of that calls CUDA.
[[nodiscard]] bool mark_needed(const Text& text, std::span<Declaration> declarations, const Text& function);

}  // namespace kerneq::plain
