// Declarations of registers, variables and parameters.

#include <fmt/format.h>

#include <bit>
#include <limits>

#include "ptx/instruction.h"
#include "ptx/names.h"
#include "ptx/parse/constant.h"
#include "ptx/parse/parser.h"
#include "ptx/size_limits.h"

namespace kerneq::ptx {
namespace {

/// The words before the name.
struct Specifiers {
  std::string_view space;
  OperandType type;
  unsigned bits = 0;  ///< 0 for a texture, a sampler or a surface
  unsigned lanes = 1;
  unsigned alignment = 0;
  bool is_extern = false;
  bool of_entry = false;
};

bool is_linkage(std::string_view word) {
  return word == ".extern" || word == ".visible" || word == ".weak" || word == ".common";
}

bool is_space(std::string_view word) {
  word = word.substr(0, word.find(':'));
  return word == ".reg" || word == ".param" || word == ".local" || word == ".shared" || word == ".global" ||
         word == ".const" || word == ".tex";
}

/// The others are only named by instructions.
bool can_be_declared(OperandType type) {
  return type.is_float() ? type.total_width() >= 16 : type == kPredicate || (type.count == 1 && type.width >= 8);
}

unsigned parse_alignment(Lexer& lexer) {
  const std::uint64_t alignment = parse_count(lexer, "an alignment", limits::alignment);
  if (!std::has_single_bit(alignment)) lexer.fail("an alignment must be a power of two");
  return static_cast<unsigned>(alignment);
}

/// After `.ptr`, the space and the alignment are those of what the parameter points at.
void skip_pointer_attributes(Lexer& lexer) {
  if (is_space(lexer.peek().text)) lexer.take();
  if (lexer.accept(".align")) parse_alignment(lexer);
}

Specifiers parse_specifiers(Lexer& lexer) {
  Specifiers result;
  std::string_view type_word;
  while (lexer.at(Token::Kind::dotted)) {
    const auto [kind, word, line] = lexer.take();
    if (is_linkage(word)) {
      result.is_extern = result.is_extern || word == ".extern";
    } else if (is_space(word) && result.space.empty()) {
      result.space = word.substr(0, word.find(':'));
    } else if (word == ".align") {
      result.alignment = parse_alignment(lexer);
    } else if (word == ".attribute") {
      lexer.skip_group("(", ")");
    } else if (word == ".ptr") {
      skip_pointer_attributes(lexer);
    } else if (word == ".v2" || word == ".v4" || word == ".v8") {
      result.lanes = word[2] - '0';
    } else {
      const auto type = type_named(word.substr(1));
      result.bits = type && can_be_declared(*type) ? type->total_width() : 0;
      const bool is_opaque = word == ".texref" || word == ".samplerref" || word == ".surfref";
      if (!type_word.empty() || (result.bits == 0 && !is_opaque)) {
        lexer.fail(line, fmt::format("{} does not belong in this declaration", quote(word)));
      }
      type_word = word.substr(1);
      result.type = type.value_or(bit_type(64));
    }
  }
  if (result.space.empty()) lexer.fail_expecting("a state space such as .reg or .param");
  if (type_word.empty()) lexer.fail_expecting("a type such as .b32");
  if (result.space == ".reg" ? result.bits == 0 : result.bits == 1) {
    lexer.fail(fmt::format("the type .{} cannot be in the space {}", type_word, result.space));
  }
  if (result.space == ".reg" && result.bits == 128) {
    result.bits = 64;
    result.lanes *= 2;
  }
  return result;
}

Space space_of(const Specifiers& specifiers) {
  if (specifiers.space == ".global" || specifiers.space == ".tex") return Space::global;
  if (specifiers.space == ".const") return Space::constant;
  if (specifiers.space == ".shared") return Space::shared;
  return specifiers.of_entry ? Space::parameter : Space::local;
}

std::vector<std::uint64_t> parse_extents(Lexer& lexer) {
  std::vector<std::uint64_t> extents;
  while (lexer.accept("[")) {
    const std::int64_t extent = lexer.at("]") ? 0 : parse_integer(lexer);
    if (extent < 0 || (extent == 0 && !extents.empty())) lexer.fail("an array's extent must be positive");
    if (extents.size() == limits::array_dimensions)
      lexer.fail(fmt::format("an array has at most {} dimensions", limits::array_dimensions));
    extents.push_back(extent);
    lexer.expect("]");
  }
  return extents;
}

std::uint64_t size_in_bytes(const Lexer& lexer, std::span<const std::uint64_t> extents, std::uint64_t bytes) {
  // Innermost first, so that the rows of an array with an open extent are checked too.
  for (auto extent = extents.rbegin(); extent != extents.rend(); ++extent) {
    if (*extent > limits::variable_bytes / bytes)
      lexer.fail(fmt::format("a variable has at most {} bytes", limits::variable_bytes));
    bytes *= *extent;
  }
  return bytes;
}

Variable make_variable(const Specifiers& specifiers, const std::string& symbol) {
  const unsigned bytes = specifiers.lanes * specifiers.bits / 8;
  return {.name = variable_name(symbol),
          .space = space_of(specifiers),
          .bytes = bytes,
          .alignment = specifiers.alignment != 0 ? specifiers.alignment : bytes,
          .type = specifiers.type,
          .is_extern = specifiers.is_extern,
          .symbol = symbol};
}

Operand add_variable(Parser& parser, Variable variable) {
  const bool is_per_call = variable.space == Space::local && parser.scopes.in_function();
  parser.module.variables.push_back({std::move(variable), is_per_call});
  return variable_operand(static_cast<VariableId>(parser.module.variables.size() - 1));
}

/// A module's variable may be declared `.extern` before or after it is defined.
Operand declare_variable(Parser& parser, const Token& name, const Variable& variable) {
  if (const auto earlier = parser.scopes.in_function() ? std::nullopt : parser.scopes.find(name.text);
      earlier && earlier->kind == Operand::Kind::variable) {
    if (variable.is_extern || parser.module.variables[index(earlier->variable)].variable.is_extern) return *earlier;
  }
  Operand operand = add_variable(parser, variable);
  if (name.text != "_") parser.scopes.declare(name, operand);
  return operand;
}

Operand parse_variable(Parser& parser, const Specifiers& specifiers, const Token& name) {
  Lexer& lexer = parser.lexer;
  Variable variable = make_variable(specifiers, std::string(name.text));
  std::vector<std::uint64_t> extents = parse_extents(lexer);
  variable.is_array = !extents.empty();
  if (specifiers.lanes > 1) extents.push_back(specifiers.lanes);
  variable.bytes = size_in_bytes(lexer, extents, specifiers.bits / 8);
  Operand operand = declare_variable(parser, name, variable);
  if (lexer.accept("=")) {
    if (variable.space != Space::global && variable.space != Space::constant) {
      lexer.fail("only .global and .const variables can have initialisers");
    }
    const std::uint64_t found = parse_initialiser(parser, extents, variable);
    if (!extents.empty() && extents[0] == 0) extents[0] = found;
    variable.bytes = size_in_bytes(lexer, extents, specifiers.bits / 8);
  }
  if (!variable.is_extern) parser.module.variables[index(operand.variable)].variable = std::move(variable);
  return operand;
}

/// What follows `prefix<`.
void parse_numbered(Parser& parser, const Specifiers& specifiers, const Token& prefix) {
  if (specifiers.space == ".reg") {
    const std::uint64_t count =
        parse_count(parser.lexer, "the number of registers", std::numeric_limits<std::uint64_t>::max());
    parser.scopes.declare_registers(prefix, count, {specifiers.bits, specifiers.lanes});
  } else {
    const std::uint64_t count = parse_count(parser.lexer, "the number of variables", limits::numbered_names);
    for (std::uint64_t number = 0; number < count; ++number) {
      const Token name = parser.scopes.numbered(prefix, number);
      parser.scopes.declare(name, add_variable(parser, make_variable(specifiers, std::string(name.text))));
    }
  }
  parser.lexer.expect(">");
}

/// A texture, a sampler or a surface is not memory. As a parameter it is a 64-bit handle.
Operand parse_opaque(Parser& parser, Specifiers specifiers, const Token& name) {
  if (specifiers.space == ".param") {
    specifiers.bits = 64;
    return parse_variable(parser, specifiers, name);
  }
  if (parser.lexer.accept("=")) parser.lexer.skip_group("{", "}");
  parser.scopes.declare(name, function_operand(name.text));
  return function_operand(name.text);
}

Operand parse_declarator(Parser& parser, const Specifiers& specifiers, const Token& name) {
  if (specifiers.space == ".reg") return parser.scopes.declare_register(name, {specifiers.bits, specifiers.lanes});
  return specifiers.bits == 0 ? parse_opaque(parser, specifiers, name) : parse_variable(parser, specifiers, name);
}

}  // namespace

bool at_declaration(const Lexer& lexer) {
  return is_space(lexer.peek().text) || is_linkage(lexer.peek().text) || lexer.at(".align");
}

void parse_declaration(Parser& parser, bool is_extern) {
  Lexer& lexer = parser.lexer;
  Specifiers specifiers = parse_specifiers(lexer);
  specifiers.is_extern = specifiers.is_extern || is_extern;
  if (!parser.scopes.in_function() && (specifiers.space == ".reg" || specifiers.space == ".param")) {
    lexer.fail(fmt::format("{} must be declared inside a function", specifiers.space));
  }
  do {
    const Token name = lexer.expect(Token::Kind::name, "a name");
    if (specifiers.bits != 0 && lexer.accept("<")) {
      parse_numbered(parser, specifiers, name);
    } else {
      parse_declarator(parser, specifiers, name);
    }
  } while (lexer.accept(","));
  lexer.expect(";");
}

std::vector<Operand> parse_formals(Parser& parser, bool of_entry) {
  Lexer& lexer = parser.lexer;
  std::vector<Operand> formals;
  lexer.expect("(");
  if (lexer.accept(")")) return formals;
  do {
    Specifiers specifiers = parse_specifiers(lexer);
    specifiers.of_entry = of_entry;
    if (specifiers.space != ".param" && (of_entry || specifiers.space != ".reg")) {
      lexer.fail(fmt::format("a parameter cannot be in the space {} here", specifiers.space));
    }
    formals.push_back(parse_declarator(parser, specifiers, lexer.expect(Token::Kind::name, "a parameter's name")));
  } while (lexer.accept(","));
  lexer.expect(")");
  return formals;
}

}  // namespace kerneq::ptx
