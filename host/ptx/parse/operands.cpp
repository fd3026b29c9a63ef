// The operands of one instruction.
//
// What `Operand` cannot express (a byte selector, a negated source, an array indexed by a register) becomes a modifier
// of the instruction. The executor then sees a word that it does not know, and never a wrong operand.

#include <fmt/format.h>

#include <algorithm>

#include "ptx/instruction.h"
#include "ptx/parse/constant.h"
#include "ptx/parse/parser.h"

namespace kerneq::ptx {
namespace {

using Kind = Operand::Kind;

bool is_special_register(std::string_view name) {
  static constexpr std::string_view names[] = {"%tid",
                                               "%ntid",
                                               "%ctaid",
                                               "%nctaid",
                                               "%laneid",
                                               "%warpid",
                                               "%nwarpid",
                                               "%smid",
                                               "%nsmid",
                                               "%gridid",
                                               "%clusterid",
                                               "%nclusterid",
                                               "%is_explicit_cluster",
                                               "%total_smem_size",
                                               "%aggr_smem_size",
                                               "%dynamic_smem_size",
                                               "%current_graph_exec"};
  static constexpr std::string_view families[] = {
      "%cluster_", "%lanemask_", "%clock", "%pm", "%envreg", "%globaltimer", "%reserved_smem_offset_"};
  return std::ranges::find(names, name) != std::end(names) ||
         std::ranges::any_of(families, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

Operand look_up(Parser& parser, const Token& name) {
  if (auto meaning = parser.scopes.find(name.text)) return std::move(*meaning);
  if (name.text == "_") return {};
  if (is_special_register(name.text)) return special_operand(name.text);
  parser.lexer.fail(name.line, fmt::format("{} is not declared", quote(name.text)));
}

bool is_predicate(const Function& function, const Operand& operand) {
  return operand.kind == Kind::reg && function.registers[index(operand.reg)].bits == 1;
}

class OperandParser {
 public:
  OperandParser(Parser& parser, const Function& function, Instruction& instruction)
      : parser_(parser), lexer_(parser.lexer), function_(function), instruction_(instruction) {}

  std::vector<Operand> parse_all() {
    if (instruction_.opcode == Opcode::call) return parse_call();
    if (instruction_.opcode == Opcode::bra) return {parse_label()};
    if (instruction_.opcode == Opcode::brx) {
      Operand selector = parse_scalar();
      lexer_.expect(",");
      return {std::move(selector), parse_label()};
    }
    std::vector<Operand> operands;
    if (lexer_.at(";") || instruction_.opcode == Opcode::ret || instruction_.opcode == Opcode::exit) return operands;
    operands.reserve(4);
    do {
      operands.push_back(parse_operand());
    } while (lexer_.accept(","));
    return operands;
  }

 private:
  Operand parse_label() { return parser_.scopes.use_label(lexer_.expect(Token::Kind::name, "a label")); }

  std::vector<Operand> parse_call() {
    Operand results{.kind = Kind::list};
    Operand arguments{.kind = Kind::list};
    if (lexer_.accept("(")) {
      results.elements = parse_until(")");
      lexer_.expect(",");
    }
    Operand callee = look_up(parser_, lexer_.expect(Token::Kind::name, "a function"));
    bool has_more = lexer_.accept(",");
    if (has_more && lexer_.accept("(")) {
      arguments.elements = parse_until(")");
      has_more = lexer_.accept(",");
    }
    if (has_more) look_up(parser_, lexer_.expect(Token::Kind::name, "a prototype or a list of targets"));
    if (callee.kind != Kind::reg) check_signature(callee, results.elements.size(), arguments.elements.size());
    return {std::move(results), std::move(callee), std::move(arguments)};
  }

  void check_signature(const Operand& callee, std::size_t results, std::size_t arguments) const {
    const auto found = parser_.module.function_named.find(callee.name);
    if (found == parser_.module.function_named.end()) lexer_.fail("what is called is not a function");
    const Function& declared = parser_.module.functions[found->second];
    if (declared.is_entry) lexer_.fail(fmt::format("{} is a kernel, and cannot be called", quote(callee.name)));
    // A variadic function's last parameter is an array of open size, which may be left out.
    const bool omits_last = arguments + 1 == declared.parameters.size() &&
                            declared.parameters.back().kind == Kind::variable &&
                            parser_.module.variables[index(declared.parameters.back().variable)].variable.bytes == 0;
    if (results != declared.results.size() || (arguments != declared.parameters.size() && !omits_last)) {
      lexer_.fail(fmt::format("{} has {} parameters and {} results, but the call has {} and {}", quote(callee.name),
                              declared.parameters.size(), declared.results.size(), arguments, results));
    }
  }

  std::vector<Operand> parse_until(std::string_view close) {
    std::vector<Operand> elements;
    if (close == ")" && lexer_.accept(close)) return elements;
    do {
      elements.push_back(parse_scalar());
    } while (lexer_.accept(","));
    lexer_.expect(close);
    return elements;
  }

  Operand parse_operand() {
    if (lexer_.accept("[")) return parse_address();
    Operand first = parse_vector_or_scalar();
    if (first.kind == Kind::variable && lexer_.accept("[")) return parse_array_element(std::move(first));
    if (!lexer_.accept("|")) return first;
    return compound_operand(Kind::pair, {std::move(first), parse_scalar()});
  }

  Operand parse_vector_or_scalar() {
    return lexer_.accept("{") ? compound_operand(Kind::vector, parse_until("}")) : parse_scalar();
  }

  Operand parse_address() {
    Operand address{.kind = Kind::address};
    if (at_name()) {
      address.elements.push_back(parse_name());
      address.value = parse_offset(lexer_);
    } else {
      address.value = parse_integer(lexer_);
    }
    while (!address.elements.empty() && lexer_.accept(",")) address.elements.push_back(parse_vector_or_scalar());
    lexer_.expect("]");
    if (lexer_.accept(".unified")) add_word(instruction_, "unified");
    return address;
  }

  /// What follows `array[`: an element's address in `mov` and `cvta`, and the element itself elsewhere.
  Operand parse_array_element(Operand array) {
    const Variable& variable = parser_.module.variables[index(array.variable)].variable;
    Operand address = parse_address();
    const std::uint64_t offset = static_cast<std::uint64_t>(address.value) * (variable.type.total_width() / 8);
    address.value = static_cast<std::int64_t>(offset + static_cast<std::uint64_t>(array.value));
    if (!address.elements.empty()) {
      add_word(instruction_, "indexed_by_register");
    } else if (instruction_.opcode == Opcode::mov || instruction_.opcode == Opcode::cvta) {
      array.value = address.value;
      return array;
    }
    address.elements.insert(address.elements.begin(), variable_operand(array.variable));
    return address;
  }

  [[nodiscard]] bool at_name() const { return lexer_.at(Token::Kind::name) && !lexer_.at("WARP_SZ"); }

  Operand parse_scalar() {
    if (lexer_.accept("!")) {
      if (!at_name()) return integer_operand(parse_integer(lexer_) == 0 ? 1 : 0);
      Operand predicate = parse_name();
      if (!is_predicate(function_, predicate)) lexer_.fail("only a predicate can be negated with \"!\"");
      predicate.negated = true;
      return predicate;
    }
    if (instruction_.opcode == Opcode::vmad && lexer_.accept("-")) add_word(instruction_, "negated");
    if (at_name()) {
      Operand operand = parse_name();
      if (operand.kind == Kind::variable) operand.value = parse_offset(lexer_);
      return operand;
    }
    const Constant constant = parse_constant(lexer_);
    const Kind kind = !constant.is_float()                   ? Kind::integer
                      : constant.kind == Constant::Kind::f32 ? Kind::float32
                                                             : Kind::float64;
    return {.kind = kind, .value = static_cast<std::int64_t>(constant.bits)};
  }

  Operand parse_name() {
    Operand operand = look_up(parser_, lexer_.take());
    if (!lexer_.at(Token::Kind::dotted)) return operand;
    const std::string_view selector = lexer_.peek().text;
    if (operand.kind == Kind::special) {
      operand = special_operand(operand.name.append(selector));
    } else if (operand.kind == Kind::vector) {
      const std::size_t lane =
          selector.size() == 2 ? std::string_view("xyzwrgba").find(selector[1]) : std::string_view::npos;
      if (lane == std::string_view::npos || lane % 4 >= operand.elements.size())
        lexer_.fail(fmt::format("the vector has no element {}", selector));
      operand = register_operand(operand.elements[lane % 4].reg);
    } else if (instruction_.spelling.starts_with('v') && (selector[1] == 'b' || selector[1] == 'h')) {
      add_word(instruction_, selector.substr(1));
    } else {
      return operand;
    }
    lexer_.take();
    return operand;
  }

  Parser& parser_;
  Lexer& lexer_;
  const Function& function_;
  Instruction& instruction_;
};

}  // namespace

void parse_operands(Parser& parser, const Function& function, Instruction& instruction) {
  instruction.operands = OperandParser(parser, function, instruction).parse_all();
  parser.lexer.expect(";");
}

Operand parse_guard(Parser& parser, const Function& function) {
  const bool negated = parser.lexer.accept("!");
  const Token name = parser.lexer.expect(Token::Kind::name, "a predicate");
  Operand guard = look_up(parser, name);
  if (!is_predicate(function, guard))
    parser.lexer.fail(name.line, fmt::format("the guard {} is not a predicate", quote(name.text)));
  guard.negated = negated;
  return guard;
}

}  // namespace kerneq::ptx
