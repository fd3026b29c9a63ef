#include "ptx/parse/lexer.h"

#include <fmt/format.h>

#include <algorithm>

#include "ptx/characters.h"
#include "ptx/module.h"
#include "ptx/size_limits.h"

namespace kerneq::ptx {

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 80;
  return fmt::format("\"{}{}\"", text.substr(0, longest), text.size() > longest ? "..." : "");
}

Lexer::Lexer(std::string_view text, std::string file, const Budget& budget)
    : text_(text), file_(std::move(file)), budget_(budget) {
  if (text_.size() > limits::text_bytes) fail(0, fmt::format("the file is longer than {} bytes", limits::text_bytes));
  if (text_.starts_with("\xEF\xBB\xBF")) text_.remove_prefix(3);
  take();
}

void Lexer::rewind(const Mark& mark) {
  position_ = mark.position;
  line_ = mark.line;
  token_ = mark.token;
}

Token Lexer::take() {
  budget_.poll();
  const Token taken = token_;
  previous_line_ = taken.line;
  skip_blanks();
  const std::size_t start = position_;
  token_.kind = scan();
  token_.text = text_.substr(start, position_ - start);
  token_.line = token_.kind == Token::Kind::end ? previous_line_ : line_;
  return taken;
}

void Lexer::expect(std::string_view text) {
  if (accept(text)) return;
  if (text == ";" && previous_line_ < token_.line) fail(previous_line_, "expected \";\" at the end of the line");
  fail_expecting(quote(text));
}

Token Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) fail_expecting(what);
  return take();
}

void Lexer::skip_group(std::string_view open, std::string_view close) {
  const int line = token_.line;
  expect(open);
  for (std::size_t depth = 1; depth > 0; take()) {
    if (at(Token::Kind::end)) fail(line, fmt::format("this {} is never closed", quote(open)));
    if (at(open)) ++depth;
    if (at(close)) --depth;
  }
}

void Lexer::fail(int line, const std::string& cause) const { throw SyntaxError({file_, line}, cause); }

void Lexer::fail_expecting(std::string_view what) const {
  fail(fmt::format("expected {}, found {}", what, at(Token::Kind::end) ? "the end of the file" : quote(token_.text)));
}

void Lexer::give_up(const std::string& cause) const {
  throw Undecided(fmt::format("{}:{}: {}", file_, previous_line_, cause));
}

/// Line markers from the C preprocessor and `@@DWARF` lines say nothing about what the code does.
bool Lexer::at_line_comment() const {
  if (ahead() == '/') return ahead(1) == '/';
  if (ahead() == '@') return text_.substr(position_).starts_with("@@DWARF");
  return ahead() == '#' && ((ahead(1) == ' ' && is_digit(ahead(2))) || text_.substr(position_).starts_with("#line"));
}

void Lexer::skip_blanks() {
  while (true) {
    const char c = ahead();
    if (c == ' ' || (c >= '\t' && c <= '\r')) {
      if (c == '\n') ++line_;
      ++position_;
    } else if (at_line_comment()) {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (c == '/' && ahead(1) == '*') {
      skip_block_comment();
    } else {
      return;
    }
  }
}

void Lexer::skip_block_comment() {
  const std::size_t end = text_.find("*/", position_ + 2);
  if (end == std::string_view::npos) fail(line_, "this comment is never closed");
  line_ += static_cast<int>(std::ranges::count(text_.substr(position_, end - position_), '\n'));
  position_ = end + 2;
}

Token::Kind Lexer::scan() {
  const char c = ahead();
  // PTX that was saved from a compiler's buffer ends in a zero byte.
  if (c == '\0' && text_.find_first_not_of(std::string_view("\0\r\n", 3), position_) == std::string_view::npos) {
    return Token::Kind::end;
  }
  // Straight after a word, ".2d" is a modifier and not a fraction; straight after a number, "%4" is a remainder.
  const bool follows_word = position_ > 0 && is_word_character(text_[position_ - 1]);
  const bool follows_value = token_.kind == Token::Kind::number || token_.text == ")";
  if (is_digit(c) || (c == '.' && is_digit(ahead(1)) && !follows_word)) {
    scan_number();
    return Token::Kind::number;
  }
  if (c == '.' && is_word_character(ahead(1))) {
    scan_word();
    while (ahead() == ':' && ahead(1) == ':') {
      ++position_;
      scan_word();
    }
    return Token::Kind::dotted;
  }
  if (is_word_character(c) || (c == '%' && is_word_character(ahead(1)) && !(follows_value && is_digit(ahead(1))))) {
    scan_word();
    return Token::Kind::name;
  }
  if (c == '"') {
    scan_string();
    return Token::Kind::string;
  }
  scan_punctuation();
  return Token::Kind::punctuation;
}

void Lexer::scan_word() {
  ++position_;
  while (is_word_character(ahead())) ++position_;
}

void Lexer::scan_number() {
  const bool is_decimal = ahead() != '0' || !is_letter(ahead(1)) || ahead(1) == 'e' || ahead(1) == 'E';
  while (is_word_character(ahead()) || (is_decimal && ahead() == '.')) {
    const bool is_exponent = is_decimal && (ahead() == 'e' || ahead() == 'E');
    position_ += is_exponent && (ahead(1) == '+' || ahead(1) == '-') ? 2 : 1;
  }
}

void Lexer::scan_string() {
  for (++position_; ahead() != '"'; ++position_) {
    if (ahead() == '\\') ++position_;
    if (ahead() == '\n' || ahead() == '\0') fail(line_, "this string is never closed");
  }
  ++position_;
}

void Lexer::scan_punctuation() {
  const char c = ahead();
  if (c == '#') fail(line_, "preprocessor directives are not expanded; run the file through cpp first");
  if (std::string_view(",;[]{}()+-*/%<>=!&|^~?:@").find(c) == std::string_view::npos) {
    fail(line_, c > ' ' && c < '\x7f'
                    ? fmt::format("unexpected character '{}'", c)
                    : fmt::format("unexpected byte 0x{:02x}; PTX is plain text", static_cast<unsigned char>(c)));
  }
  const bool is_doubled = ahead(1) == c && (c == '<' || c == '>' || c == '&' || c == '|');
  const bool is_comparison = ahead(1) == '=' && (c == '<' || c == '>' || c == '=' || c == '!');
  position_ += is_doubled || is_comparison ? 2 : 1;
}

}  // namespace kerneq::ptx
