// The parts of the grammar, one file each, and the state that they share.
#pragma once

#include <cstdint>
#include <span>

#include "ptx/module.h"
#include "ptx/parse/lexer.h"
#include "ptx/parse/scopes.h"
#include "ptx/parse/source_map.h"

namespace kerneq::ptx {

struct Parser {
  const Budget& budget;
  Lexer lexer;
  Scopes scopes{lexer};
  SourceMap source_map;
  Module module;
};

/// Whether a declaration of registers or variables starts here.
[[nodiscard]] bool at_declaration(const Lexer& lexer);

/// Up to and including its semicolon. `is_extern` says that the caller has already taken an `.extern`.
void parse_declaration(Parser& parser, bool is_extern = false);

/// A list of a function's parameters or results, in parentheses.
[[nodiscard]] std::vector<Operand> parse_formals(Parser& parser, bool of_entry);

/// What follows the `=`. An extent of 0, which only the first may be, is open. Returns the first extent as found.
std::uint64_t parse_initialiser(Parser& parser, std::span<const std::uint64_t> extents, Variable& variable);

/// What follows an instruction's opcode, up to and including its semicolon.
void parse_operands(Parser& parser, const Function& function, Instruction& instruction);

/// What follows the `@`.
[[nodiscard]] Operand parse_guard(Parser& parser, const Function& function);

/// A function's statements, in braces.
void parse_body(Parser& parser, Function& function);

// Each goes on after an error in what starts at `start`, or throws the error if that cannot be skipped.
void skip_statement(Parser& parser, Function& function, const Lexer::Mark& start, const SyntaxError& error);
/// A function or a variable of the module, which had `variables` before it.
void skip_definition(Parser& parser, std::size_t variables, const Lexer::Mark& start, const SyntaxError& error);

/// What follows `.pragma`.
void skip_pragma(Lexer& lexer);

}  // namespace kerneq::ptx
