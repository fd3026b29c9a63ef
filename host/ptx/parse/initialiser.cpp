// The initial values of global and constant variables: numbers, addresses, and single bytes of addresses.

#include <fmt/format.h>

#include <bit>

#include "ptx/instruction.h"
#include "ptx/parse/constant.h"
#include "ptx/parse/parser.h"
#include "ptx/size_limits.h"

namespace kerneq::ptx {
namespace {

class Initialiser {
 public:
  Initialiser(Parser& parser, Variable& variable)
      : parser_(parser), lexer_(parser.lexer), variable_(variable), element_bytes_(variable.type.total_width() / 8) {}

  std::uint64_t parse(std::span<const std::uint64_t> extents) {
    const std::uint64_t count = parse_list(extents, 0);
    if (pointer_bytes_ != 0) reject_partial_address();
    return count;
  }

 private:
  /// Returns the number of items.
  std::uint64_t parse_list(std::span<const std::uint64_t> extents, std::uint64_t at) {
    if (extents.empty()) {
      parse_element(at);
      return 1;
    }
    std::uint64_t stride = element_bytes_;
    for (const std::uint64_t extent : extents.subspan(1)) stride *= extent;
    std::uint64_t count = 0;
    lexer_.expect("{");
    if (lexer_.accept("}")) return 0;
    do {
      if (count != 0 && count == extents[0])
        lexer_.fail(fmt::format("too many initial values for {}", quote(variable_.name)));
      check_size(at + count * stride);
      parse_list(extents.subspan(1), at + count++ * stride);
    } while (lexer_.accept(","));
    lexer_.expect("}");
    return count;
  }

  void parse_element(std::uint64_t at) {
    if (at_address()) {
      variable_.pointers.push_back(parse_address(at));
      if (element_bytes_ != 8) reject_partial_address();
      return store(at, 0, false);
    }
    const Constant constant = parse_constant(lexer_);
    if (lexer_.accept("(")) return parse_masked(constant.bits, at);
    store(at, encode(constant), constant.kind == Constant::Kind::s64 && constant.bits >> 63 != 0);
  }

  /// What follows `0xFF00(`. Packed structures hold their pointers like this, as eight bytes in a row.
  void parse_masked(std::uint64_t mask, std::uint64_t at) {
    const unsigned byte = std::countr_zero(mask) / 8;
    if (mask == 0 || mask != std::uint64_t{0xFF} << (8 * byte)) lexer_.fail("a mask must select one whole byte");
    if (at_address()) {
      const Variable::Pointer pointer = parse_address(at - byte);
      if (element_bytes_ != 1 || byte != pointer_bytes_) reject_partial_address();
      if (byte == 0) variable_.pointers.push_back(pointer);
      const Variable::Pointer& first = variable_.pointers.back();
      if (first.at != pointer.at || first.target != pointer.target || first.offset != pointer.offset ||
          first.generic != pointer.generic) {
        reject_partial_address();
      }
      pointer_bytes_ = (byte + 1) % 8;
      store(at, 0, false);
    } else {
      store(at, (static_cast<std::uint64_t>(parse_integer(lexer_)) & mask) >> (8 * byte), false);
    }
    lexer_.expect(")");
  }

  [[nodiscard]] bool at_address() const { return lexer_.at(Token::Kind::name) && !lexer_.at("WARP_SZ"); }

  Variable::Pointer parse_address(std::uint64_t at) {
    Token name = lexer_.take();
    Variable::Pointer pointer{.at = at, .generic = name.text == "generic" && lexer_.accept("(")};
    if (pointer.generic) {
      name = lexer_.expect(Token::Kind::name, "a variable");
      lexer_.expect(")");
    }
    const auto target = parser_.scopes.find(name.text);
    if (!target) lexer_.fail(name.line, fmt::format("{} is not declared", quote(name.text)));
    if (target->kind != Operand::Kind::function) {
      if (!is_static(*target))
        lexer_.fail(name.line, fmt::format("the address of {} is not a constant", quote(name.text)));
      pointer.target = target->variable;
    }
    pointer.offset = parse_offset(lexer_);
    return pointer;
  }

  [[nodiscard]] bool is_static(const Operand& operand) const {
    if (operand.kind != Operand::Kind::variable) return false;
    const Space space = parser_.module.variables[index(operand.variable)].variable.space;
    return space != Space::local && space != Space::parameter;
  }

  [[nodiscard]] std::uint64_t encode(Constant constant) const {
    const OperandType type = variable_.type;
    if (!constant.is_float() && type != float_type(Type::f32) && type != float_type(Type::f64)) return constant.bits;
    if (type == float_type(Type::f32) || type == bit_type(32)) {
      if (constant.kind == Constant::Kind::f32) return constant.bits;
      return std::bit_cast<std::uint32_t>(static_cast<float>(constant.as_double()));
    }
    if (type == float_type(Type::f64) || type == bit_type(64))
      return std::bit_cast<std::uint64_t>(constant.as_double());
    lexer_.fail(fmt::format("a floating-point number cannot initialise a .{}", name_of(type)));
  }

  void store(std::uint64_t at, std::uint64_t bits, bool is_negative) {
    const std::uint64_t end = at + element_bytes_;
    check_size(end);
    constexpr std::uint64_t large = 1 << 20;
    if (end > variable_.initial.capacity() && end > large) parser_.budget.reserve(end);
    variable_.initial.resize(end, 0);
    for (unsigned byte = 0; byte < element_bytes_; ++byte) {
      variable_.initial[at + byte] = static_cast<std::uint8_t>(byte < 8 ? bits >> (8 * byte) : is_negative ? 0xFF : 0);
    }
  }

  void check_size(std::uint64_t bytes) const {
    if (bytes > limits::initialiser_bytes)
      lexer_.fail(fmt::format("an initialiser has at most {} bytes", limits::initialiser_bytes));
  }

  [[noreturn]] void reject_partial_address() const {
    lexer_.give_up(
        fmt::format("{} is initialised with part of an address, which is not modelled", quote(variable_.name)));
  }

  Parser& parser_;
  Lexer& lexer_;
  Variable& variable_;
  unsigned element_bytes_;
  unsigned pointer_bytes_ = 0;  ///< how much of the last masked address has been read, unless it is whole
};

}  // namespace

std::uint64_t parse_initialiser(Parser& parser, std::span<const std::uint64_t> extents, Variable& variable) {
  return Initialiser(parser, variable).parse(extents);
}

}  // namespace kerneq::ptx
