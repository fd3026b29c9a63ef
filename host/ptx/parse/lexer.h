// PTX text as a stream of tokens, with one token of lookahead.
//
// `ld.global.f32` and `%tid.x` are each a name followed by dotted words.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/budget.h"

namespace kerneq::ptx {

struct Token {
  enum class Kind : std::uint8_t { name, dotted, number, string, punctuation, end };
  Kind kind = Kind::end;
  std::string_view text;  ///< with its dot or its quotes
  int line = 1;
};

class Lexer {
 public:
  Lexer(std::string_view text, std::string file, const Budget& budget);

  [[nodiscard]] const Token& peek() const { return token_; }
  [[nodiscard]] bool at(std::string_view text) const { return token_.text == text; }
  [[nodiscard]] bool at(Token::Kind kind) const { return token_.kind == kind; }

  /// A place to come back to.
  struct Mark {
    std::size_t position = 0;
    int line = 1;
    Token token;
  };
  [[nodiscard]] Mark mark() const { return {position_, line_, token_}; }
  void rewind(const Mark& mark);

  Token take();
  /// Takes the next token if it is `text`.
  bool accept(std::string_view text) {
    if (!at(text)) return false;
    take();
    return true;
  }
  void expect(std::string_view text);
  /// `what` names the token for the message, as in "a register".
  Token expect(Token::Kind kind, std::string_view what);
  /// Takes `open`, and everything up to the `close` that matches it.
  void skip_group(std::string_view open, std::string_view close);

  [[noreturn]] void fail(int line, const std::string& cause) const;
  [[noreturn]] void fail(const std::string& cause) const { fail(token_.line, cause); }
  [[noreturn]] void fail_expecting(std::string_view what) const;
  /// For what is legal PTX and yet cannot be modelled.
  [[noreturn]] void give_up(const std::string& cause) const;

 private:
  [[nodiscard]] char ahead(std::size_t distance = 0) const {
    return position_ + distance < text_.size() ? text_[position_ + distance] : '\0';
  }
  void skip_blanks();
  void skip_block_comment();
  [[nodiscard]] bool at_line_comment() const;
  Token::Kind scan();
  void scan_word();
  void scan_number();
  void scan_string();
  void scan_punctuation();

  std::string_view text_;
  std::string file_;
  const Budget& budget_;
  std::size_t position_ = 0;
  int line_ = 1;
  int previous_line_ = 1;
  Token token_;
};

/// A piece of the input in quotes, shortened to fit a message.
[[nodiscard]] std::string quote(std::string_view text);

}  // namespace kerneq::ptx
