// Skips what the grammar does not have, so that it matters only to a thread that gets to it.
//
// What is skipped must not change the meaning of the rest. So the names in a skipped declaration stay taken, and a
// statement that may hide a label or a scope is skipped only with its whole function.

#include <fmt/format.h>

#include <algorithm>

#include "ptx/instruction.h"
#include "ptx/parse/parser.h"

namespace kerneq::ptx {
namespace {

/// Takes the tokens up to a semicolon, or up to the brace that ends their scope. None if one of them may be a label's.
std::optional<std::vector<Token>> take_statement(Lexer& lexer) {
  std::vector<Token> tokens;
  int depth = 0;
  while (!lexer.accept(";") && !(depth == 0 && lexer.at("}"))) {
    if (lexer.at(":") || lexer.at(Token::Kind::end)) return std::nullopt;
    depth += static_cast<int>(lexer.at("{")) - static_cast<int>(lexer.at("}"));
    tokens.push_back(lexer.take());
  }
  return depth == 0 && !tokens.empty() ? std::optional(std::move(tokens)) : std::nullopt;
}

/// Those that are not in an initialiser.
std::vector<std::string_view> declared_names(std::span<const Token> tokens) {
  std::vector<std::string_view> names;
  int depth = 0;
  bool is_initialiser = false;
  for (const auto& [kind, text, line] : tokens) {
    depth += static_cast<int>(text == "{" || text == "(") - static_cast<int>(text == "}" || text == ")");
    if (depth == 0 && (text == "=" || text == ",")) is_initialiser = text == "=";
    if (kind == Token::Kind::name && depth == 0 && !is_initialiser) names.push_back(text);
  }
  return names;
}

/// None if there is no guard, or it is what cannot be read.
std::optional<Operand> readable_guard(Parser& parser, const Function& function) {
  try {
    return parser.lexer.accept("@") ? std::optional(parse_guard(parser, function)) : std::nullopt;
  } catch (const SyntaxError&) {
    return std::nullopt;
  }
}

void skip_function(Lexer& lexer) {
  while (!lexer.at("{") && !lexer.at(Token::Kind::end)) {
    if (lexer.accept(".pragma")) {
      skip_pragma(lexer);
    } else if (lexer.take().text == ";") {
      return;
    }
  }
  lexer.skip_group("{", "}");
}

}  // namespace

void skip_statement(Parser& parser, Function& function, const Lexer::Mark& start, const SyntaxError& error) {
  Lexer& lexer = parser.lexer;
  lexer.rewind(start);
  const bool is_declaration = at_declaration(lexer);
  Instruction unknown{.guard = readable_guard(parser, function),
                      .location = parser.source_map.locate(start.token.line)};
  const std::optional<std::vector<Token>> tokens = take_statement(lexer);
  if (!tokens) throw error;
  if (!parser.module.first_error) parser.module.first_error = error;
  if (start.token.kind == Token::Kind::dotted) {
    for (const std::string_view name : declared_names(*tokens)) parser.scopes.declare_unreadable(name, error.cause);
  }
  if (is_declaration) return;
  unknown.spelling = tokens->front().text;
  for (std::size_t i = 1; i < tokens->size() && (*tokens)[i].kind == Token::Kind::dotted; ++i)
    unknown.spelling += (*tokens)[i].text;
  unknown.spelling += fmt::format(", which kerneq cannot read ({})", error.cause);
  function.code.push_back(std::move(unknown));
}

void skip_definition(Parser& parser, std::size_t variables, const Lexer::Mark& start, const SyntaxError& error) {
  Lexer& lexer = parser.lexer;
  lexer.rewind(start);
  parser.scopes.abandon_function();
  if (lexer.at(".entry") && !parser.module.skipped_entry) parser.module.skipped_entry = error;
  if (!parser.module.first_error) parser.module.first_error = error;
  if (lexer.at(".entry") || lexer.at(".func")) {
    try {
      return skip_function(lexer);
    } catch (const SyntaxError&) {
      throw error;
    }
  }
  const std::optional<std::vector<Token>> tokens = take_statement(lexer);
  if (!tokens) throw error;
  for (const std::string_view name : declared_names(*tokens)) {
    // Code that was read already may use a variable that was declared `.extern`.
    const auto earlier = std::span(parser.module.variables).first(variables);
    if (std::ranges::any_of(
            earlier, [&](const ModuleVariable& each) { return !each.is_per_call && each.variable.symbol == name; }))
      throw error;
    parser.scopes.declare_unreadable(name, error.cause);
  }
}

}  // namespace kerneq::ptx
