// The statements of a function: scopes, labels, directives and instructions.

#include <fmt/format.h>

#include "ptx/instruction.h"
#include "ptx/parse/constant.h"
#include "ptx/parse/parser.h"
#include "ptx/size_limits.h"

namespace kerneq::ptx {
namespace {

void parse_branch_targets(Parser& parser, const Token& name) {
  Operand targets{.kind = Operand::Kind::list};
  do {
    const Token target = parser.lexer.expect(Token::Kind::name, "a label");
    if (parser.lexer.accept("<")) {
      const std::uint64_t count = parse_count(parser.lexer, "the number of labels", limits::numbered_names);
      for (std::uint64_t number = 0; number < count; ++number) {
        targets.elements.push_back(parser.scopes.use_label(parser.scopes.numbered(target, number)));
      }
      parser.lexer.expect(">");
    } else {
      targets.elements.push_back(parser.scopes.use_label(target));
    }
  } while (parser.lexer.accept(","));
  if (targets.elements.empty()) parser.lexer.fail("the list of branch targets is empty");
  parser.lexer.expect(";");
  parser.scopes.define_label(name, std::move(targets));
}

/// What follows `name:`.
void parse_labelled(Parser& parser, const Function& function, const Token& name) {
  Lexer& lexer = parser.lexer;
  if (lexer.accept(".branchtargets")) return parse_branch_targets(parser, name);
  if (lexer.accept(".callprototype") || lexer.accept(".calltargets")) {
    // These describe an indirect call, which is never inlined.
    while (!lexer.at(";") && !lexer.at("}") && !lexer.at(Token::Kind::end)) lexer.take();
    lexer.expect(";");
    return parser.scopes.declare(name, {});
  }
  parser.scopes.define_label(name, label_operand(function.code.size()));
}

void parse_instruction_or_label(Parser& parser, Function& function) {
  Lexer& lexer = parser.lexer;
  std::optional<Operand> guard;
  if (lexer.accept("@")) guard = parse_guard(parser, function);
  const Token name = lexer.expect(Token::Kind::name, "an instruction");
  if (!guard && lexer.accept(":")) return parse_labelled(parser, function, name);
  if (name.text[0] < 'A' || name.text[0] > 'z')
    lexer.fail(name.line, fmt::format("expected an instruction, found {}", quote(name.text)));
  Instruction instruction = make_instruction(name.text, {}, parser.source_map.locate(name.line));
  instruction.guard = std::move(guard);
  while (lexer.at(Token::Kind::dotted)) add_word(instruction, lexer.take().text.substr(1));
  parse_operands(parser, function, instruction);
  // A register of 128 bits is a vector of its halves. Only a weak access may be split so.
  if (instruction.is_any({Opcode::ld, Opcode::ldu, Opcode::st}) && instruction.type() == bit_type(128) &&
      !Semantics(instruction).is_strong) {
    instruction.types.back() = bit_type(64);
    instruction.modifiers.push_back(Modifier::v2);
  }
  function.code.push_back(std::move(instruction));
}

void parse_statement(Parser& parser, Function& function) {
  Lexer& lexer = parser.lexer;
  if (!lexer.at(Token::Kind::dotted)) {
    if (!lexer.accept(";")) parse_instruction_or_label(parser, function);
  } else if (lexer.accept(".loc")) {
    parser.source_map.parse_loc(lexer);
  } else if (lexer.accept(".file")) {
    parser.source_map.parse_file(lexer);
  } else if (lexer.accept(".pragma")) {
    skip_pragma(lexer);
  } else if (at_declaration(lexer)) {
    parse_declaration(parser);
  } else {
    lexer.fail(fmt::format("the directive {} does not belong inside a function", quote(lexer.peek().text)));
  }
}

}  // namespace

void skip_pragma(Lexer& lexer) {
  do {
    lexer.expect(Token::Kind::string, "a string");
  } while (lexer.accept(","));
  lexer.expect(";");
}

void parse_body(Parser& parser, Function& function) {
  Lexer& lexer = parser.lexer;
  parser.source_map.start_function();
  if (!lexer.at("{")) lexer.fail_expecting("the function's body");
  unsigned depth = 0;
  int last_line = 0;
  do {
    last_line = lexer.peek().line;
    if (lexer.accept("{")) {
      parser.scopes.open();
      ++depth;
    } else if (lexer.accept("}")) {
      parser.scopes.close();
      --depth;
    } else if (lexer.at(Token::Kind::end)) {
      lexer.fail(fmt::format("the file ends inside {}; a \"}}\" is missing", quote(function.symbol)));
    } else {
      const Lexer::Mark start = lexer.mark();
      try {
        parse_statement(parser, function);
      } catch (const SyntaxError& error) {
        skip_statement(parser, function, start, error);
      }
    }
  } while (depth > 0);
  function.code.push_back(make_instruction("ret", {}, parser.source_map.locate(last_line)));
}

}  // namespace kerneq::ptx
