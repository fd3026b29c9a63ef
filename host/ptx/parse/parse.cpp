// The top level of a module: its header, its directives and its functions.

#include <fmt/format.h>

#include <charconv>
#include <limits>

#include "ptx/instruction.h"
#include "ptx/parse/constant.h"
#include "ptx/parse/parser.h"

namespace kerneq::ptx {
namespace {

Dim3 parse_dimensions(Lexer& lexer) {
  Dim3 extents = {1, 1, 1};
  std::size_t axis = 0;
  do {
    extents[axis++] =
        static_cast<std::uint32_t>(parse_count(lexer, "an extent", std::numeric_limits<std::uint32_t>::max()));
  } while (axis < extents.size() && lexer.accept(","));
  return extents;
}

/// The directives between a function's parameters and its body.
void parse_tuning(Lexer& lexer, Function& function) {
  while (true) {
    if (lexer.accept(".reqntid")) {
      function.required_block = parse_dimensions(lexer);
    } else if (lexer.accept(".maxntid")) {
      function.max_block = parse_dimensions(lexer);
    } else if (lexer.accept(".reqnctapercluster")) {
      function.cluster = parse_dimensions(lexer);
    } else if (lexer.accept(".maxclusterrank")) {
      function.most_cluster_ctas = parse_dimensions(lexer)[0];
    } else if (lexer.accept(".pragma")) {
      skip_pragma(lexer);
    } else if (lexer.accept(".maxnreg") || lexer.accept(".minnctapersm") || lexer.accept(".maxnctapersm") ||
               lexer.accept(".abi_preserve") || lexer.accept(".abi_preserve_control")) {
      lexer.expect(Token::Kind::number, "a number");
    } else if (lexer.accept(".blocksareclusters")) {
      // It changes what the launch's grid counts, so the kernel must not pass for one without clusters.
      lexer.fail(".blocksareclusters is not modelled");
    } else if (lexer.accept(".explicitcluster")) {
      function.needs_cluster = true;
    } else if (!lexer.accept(".noreturn")) {
      return;
    }
  }
}

/// Makes the function's name and signature known before its body, which may call it.
std::size_t declare_function(Module& module, const Function& function) {
  const auto [entry, is_new] = module.function_named.emplace(function.symbol, module.functions.size());
  if (is_new) module.functions.push_back(function);
  return entry->second;
}

void parse_function(Parser& parser) {
  Lexer& lexer = parser.lexer;
  Function function{.is_entry = lexer.take().text == ".entry"};
  parser.scopes.open_function(function);
  if (lexer.accept(".attribute")) lexer.skip_group("(", ")");
  if (!function.is_entry && lexer.at("(")) function.results = parse_formals(parser, false);
  const Token name = lexer.expect(Token::Kind::name, "the function's name");
  function.symbol = name.text;
  if (lexer.at("(")) function.parameters = parse_formals(parser, function.is_entry);
  parse_tuning(lexer, function);
  if (function.is_entry && lexer.at(Token::Kind::dotted) && !at_declaration(lexer) && !lexer.at(".entry") &&
      !lexer.at(".func"))
    lexer.fail_expecting("the kernel's body");

  if (!parser.module.function_named.contains(function.symbol)) parser.scopes.declare_function(name);
  const std::size_t place = declare_function(parser.module, function);
  const Function& declared = parser.module.functions[place];
  if (declared.is_entry != function.is_entry || declared.parameters.size() != function.parameters.size() ||
      declared.results.size() != function.results.size()) {
    lexer.fail(name.line, fmt::format("{} does not match its earlier declaration", quote(name.text)));
  }
  const bool has_body = !lexer.accept(";") && !lexer.at(Token::Kind::dotted);
  if (has_body && !declared.code.empty()) lexer.fail(name.line, fmt::format("{} is defined twice", quote(name.text)));
  if (has_body) parse_body(parser, function);
  parser.scopes.close_function();
  if (has_body) parser.module.functions[place] = std::move(function);
}

void parse_alias(Parser& parser) {
  const auto parse_function_name = [&]() -> std::size_t& {
    const Token name = parser.lexer.expect(Token::Kind::name, "a function");
    const auto found = parser.module.function_named.find(std::string(name.text));
    if (found == parser.module.function_named.end())
      parser.lexer.fail(name.line, fmt::format("{} is not declared", quote(name.text)));
    return found->second;
  };
  std::size_t& alias = parse_function_name();
  parser.lexer.expect(",");
  alias = parse_function_name();
  parser.lexer.expect(";");
}

void parse_definition(Parser& parser) {
  Lexer& lexer = parser.lexer;
  const bool is_extern = lexer.accept(".extern");
  if (!is_extern && !lexer.accept(".visible")) lexer.accept(".weak");
  const bool is_function = lexer.at(".entry") || lexer.at(".func");
  if (!is_function && !at_declaration(lexer)) lexer.fail_expecting("a function, a variable or a directive");
  const Lexer::Mark start = lexer.mark();
  const std::size_t variables = parser.module.variables.size();
  try {
    return is_function ? parse_function(parser) : parse_declaration(parser, is_extern);
  } catch (const SyntaxError& error) {
    skip_definition(parser, variables, start, error);
  }
}

void parse_target(Parser& parser) {
  do {
    const std::string_view name = parser.lexer.expect(Token::Kind::name, "a target such as sm_80").text;
    if (name == "map_f64_to_f32") parser.lexer.give_up("map_f64_to_f32 is not modelled");
    if (name.starts_with("sm_")) std::from_chars(name.data() + 3, name.data() + name.size(), parser.module.target);
  } while (parser.lexer.accept(","));
}

/// After a frame's name in DWARF: DW_OP_plus_uconst, and then the offset of an object, seven bits to a byte.
std::optional<std::uint64_t> parse_offset_in_frame(Lexer& lexer) {
  const auto next_byte = [&] { return lexer.accept(".b8") || lexer.accept(","); };
  if (!next_byte() || !lexer.accept("35")) return std::nullopt;
  std::uint64_t offset = 0;
  for (unsigned shift = 0; shift < 64 && next_byte() && lexer.at(Token::Kind::number); shift += 7) {
    const std::uint64_t byte = parse_count(lexer, "a byte", 255);
    offset |= (byte & 127U) << shift;
    if (byte < 128) return offset;
  }
  return std::nullopt;
}

/// Of debug information, only the places of local variables matter.
void parse_section(Parser& parser) {
  Lexer& lexer = parser.lexer;
  if (!lexer.at("{")) lexer.take();
  const int line = lexer.peek().line;
  lexer.expect("{");
  while (!lexer.accept("}")) {
    if (lexer.at(Token::Kind::end)) lexer.fail(line, fmt::format("this {} is never closed", quote("{")));
    const std::string_view name = lexer.take().text;
    const auto offset = name.starts_with("__local_depot") ? parse_offset_in_frame(lexer) : std::nullopt;
    if (!offset) continue;
    for (ModuleVariable& each : parser.module.variables) {
      if (each.variable.symbol == name) each.variable.parts.push_back(*offset);
    }
  }
}

void parse_top_level(Parser& parser) {
  Lexer& lexer = parser.lexer;
  if (lexer.accept(".version")) {
    lexer.expect(Token::Kind::number, "a version such as 8.0");
  } else if (lexer.accept(".target")) {
    parse_target(parser);
  } else if (lexer.accept(".address_size")) {
    if (lexer.accept("32")) lexer.give_up("32-bit addresses are not modelled; compile for a 64-bit target");
    lexer.expect("64");
  } else if (lexer.accept(".file")) {
    parser.source_map.parse_file(lexer);
  } else if (lexer.accept(".loc")) {
    parser.source_map.parse_loc(lexer);
  } else if (lexer.accept(".section")) {
    parse_section(parser);
  } else if (lexer.accept(".pragma")) {
    skip_pragma(lexer);
  } else if (lexer.accept(".alias")) {
    parse_alias(parser);
  } else if (!lexer.accept(";")) {
    parse_definition(parser);
  }
}

}  // namespace

Module parse(std::string_view text, const std::string& name, const Budget& budget) {
  Parser parser{.budget = budget, .lexer = Lexer(text, name, budget)};
  if (!parser.lexer.at(".version")) parser.lexer.fail_expecting("the .version directive that starts PTX");
  while (!parser.lexer.at(Token::Kind::end)) parse_top_level(parser);
  parser.module.name = name;
  parser.module.lines = parser.source_map.lines(name);
  return std::move(parser.module);
}

}  // namespace kerneq::ptx
