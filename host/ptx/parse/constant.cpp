#include "ptx/parse/constant.h"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <optional>
#include <utility>

#include "ptx/size_limits.h"

namespace kerneq::ptx {
namespace {

Constant from_double(double value) { return {Constant::Kind::f64, std::bit_cast<std::uint64_t>(value)}; }
Constant from_bool(bool value) { return {Constant::Kind::s64, value ? 1U : 0U}; }

template <class Value, class... Base>
std::optional<Value> read_whole(std::string_view text, Base... base) {
  Value value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<Constant> read_literal(std::string_view text) {
  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '\0';
  if (prefix == 'f' || prefix == 'd') {
    const auto bits = read_whole<std::uint64_t>(text.substr(2), 16);
    if (!bits || text.size() != (prefix == 'f' ? 10 : 18)) return std::nullopt;
    return Constant{prefix == 'f' ? Constant::Kind::f32 : Constant::Kind::f64, *bits};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    const auto value = read_whole<double>(text);
    return value ? std::optional(from_double(*value)) : std::nullopt;
  }
  const bool is_unsigned = text.ends_with('U');
  if (is_unsigned) text.remove_suffix(1);
  const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : text[0] == '0' ? 8 : 10;
  const auto bits = read_whole<std::uint64_t>(text.substr(base == 16 || base == 2 ? 2 : 0), base);
  if (!bits) return std::nullopt;
  return Constant{is_unsigned || *bits >> 63 != 0 ? Constant::Kind::u64 : Constant::Kind::s64, *bits};
}

Constant parse_literal(Lexer& lexer, std::string_view what) {
  const Token token = lexer.expect(Token::Kind::number, what);
  const auto constant = read_literal(token.text);
  if (!constant) lexer.fail(token.line, fmt::format("the number {} is malformed or out of range", quote(token.text)));
  return *constant;
}

/// 0 for a token that is not a binary operator.
int precedence(const Token& token) {
  static constexpr std::pair<std::string_view, int> table[] = {
      {"||", 1}, {"&&", 2}, {"|", 3},  {"^", 4},  {"&", 5}, {"==", 6}, {"!=", 6}, {"<", 7},  {">", 7},
      {"<=", 7}, {">=", 7}, {"<<", 8}, {">>", 8}, {"+", 9}, {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};
  for (const auto& [text, level] : table) {
    if (token.text == text) return level;
  }
  return 0;
}

template <class Value>
std::optional<Constant> compare(std::string_view op, Value a, Value b) {
  if (op == "==") return from_bool(a == b);
  if (op == "!=") return from_bool(a != b);
  if (op == "<") return from_bool(a < b);
  if (op == ">") return from_bool(a > b);
  if (op == "<=") return from_bool(a <= b);
  if (op == ">=") return from_bool(a >= b);
  return std::nullopt;
}

class Evaluator {
 public:
  explicit Evaluator(Lexer& lexer) : lexer_(lexer) {}

  Constant conditional(unsigned depth) {
    const Constant condition = binary(1, depth);
    if (!lexer_.accept("?")) return condition;
    const Constant yes = conditional(depth + 1);
    lexer_.expect(":");
    const Constant no = conditional(depth + 1);
    Constant chosen = integer(condition) != 0 ? yes : no;
    if (!chosen.is_float() && (yes.kind == Constant::Kind::u64 || no.kind == Constant::Kind::u64))
      chosen.kind = Constant::Kind::u64;
    return chosen;
  }

  [[nodiscard]] std::uint64_t integer(Constant constant) const {
    if (constant.is_float()) lexer_.fail("expected an integer, found a floating-point number");
    return constant.bits;
  }

 private:
  Constant binary(int lowest, unsigned depth) {
    Constant left = unary(depth);
    for (int level = 0; (level = precedence(lexer_.peek())) >= lowest;) {
      const std::string_view op = lexer_.take().text;
      const Constant right = binary(level + 1, depth + 1);
      left = left.is_float() || right.is_float() ? on_floats(op, left.as_double(), right.as_double())
                                                 : on_integers(op, left, right);
    }
    return left;
  }

  Constant unary(unsigned depth) {
    if (depth > limits::nesting)
      lexer_.fail(fmt::format("the expression is nested more than {} deep", limits::nesting));
    if (lexer_.accept("+")) return unary(depth + 1);
    if (lexer_.accept("-")) return negate(unary(depth + 1));
    if (lexer_.accept("!")) return from_bool(integer(unary(depth + 1)) == 0);
    if (lexer_.accept("~")) return {Constant::Kind::u64, ~integer(unary(depth + 1))};
    if (lexer_.accept("WARP_SZ")) return {Constant::Kind::s64, 32};
    if (!lexer_.accept("(")) return parse_literal(lexer_, "a value");
    if (lexer_.at(".s64") || lexer_.at(".u64")) {
      const Constant::Kind kind = lexer_.take().text == ".s64" ? Constant::Kind::s64 : Constant::Kind::u64;
      lexer_.expect(")");
      return {kind, integer(unary(depth + 1))};
    }
    const Constant inner = conditional(depth + 1);
    lexer_.expect(")");
    return inner;
  }

  static Constant negate(Constant constant) {
    if (!constant.is_float()) return {constant.kind, 0 - constant.bits};
    return {constant.kind, constant.bits ^ (std::uint64_t{1} << (constant.kind == Constant::Kind::f32 ? 31 : 63))};
  }

  [[nodiscard]] Constant on_floats(std::string_view op, double a, double b) const {
    if (op == "+") return from_double(a + b);
    if (op == "-") return from_double(a - b);
    if (op == "*") return from_double(a * b);
    if (op == "/") return from_double(a / b);
    if (const auto result = compare(op, a, b)) return *result;
    lexer_.fail(fmt::format("the operator {} takes integers", quote(op)));
  }

  [[nodiscard]] Constant on_integers(std::string_view op, Constant left, Constant right) const {
    const std::uint64_t a = left.bits;
    const std::uint64_t b = right.bits;
    const Constant::Kind kind = left.kind == Constant::Kind::u64 || right.kind == Constant::Kind::u64
                                    ? Constant::Kind::u64
                                    : Constant::Kind::s64;
    if (op == "+") return {kind, a + b};
    if (op == "-") return {kind, a - b};
    if (op == "*") return {kind, a * b};
    if (op == "&") return {Constant::Kind::u64, a & b};
    if (op == "|") return {Constant::Kind::u64, a | b};
    if (op == "^") return {Constant::Kind::u64, a ^ b};
    if (op == "&&") return from_bool(a != 0 && b != 0);
    if (op == "||") return from_bool(a != 0 || b != 0);
    if (op == "<<" || op == ">>") return shift(op, left, b);
    if (op == "/" || op == "%") return divide(op, kind, a, b);
    return *(kind == Constant::Kind::u64 ? compare(op, a, b)
                                         : compare(op, static_cast<std::int64_t>(a), static_cast<std::int64_t>(b)));
  }

  [[nodiscard]] Constant shift(std::string_view op, Constant value, std::uint64_t amount) const {
    if (amount >= 64) lexer_.fail("a constant is shifted by more than 63 bits");
    if (op == "<<") return {value.kind, value.bits << amount};
    if (value.kind == Constant::Kind::u64) return {Constant::Kind::u64, value.bits >> amount};
    return {Constant::Kind::s64, static_cast<std::uint64_t>(static_cast<std::int64_t>(value.bits) >> amount)};
  }

  /// Unlike in C, a remainder takes its operands as unsigned.
  [[nodiscard]] Constant divide(std::string_view op, Constant::Kind kind, std::uint64_t a, std::uint64_t b) const {
    if (b == 0) lexer_.fail("a constant is divided by zero");
    if (op == "%") return {Constant::Kind::s64, a % b};
    if (kind == Constant::Kind::u64) return {kind, a / b};
    if (b == ~std::uint64_t{0}) return {kind, 0 - a};
    return {kind, static_cast<std::uint64_t>(static_cast<std::int64_t>(a) / static_cast<std::int64_t>(b))};
  }

  Lexer& lexer_;
};

}  // namespace

double Constant::as_double() const {
  if (kind == Constant::Kind::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (kind == Constant::Kind::f64) return std::bit_cast<double>(bits);
  return kind == Constant::Kind::u64 ? static_cast<double>(bits) : static_cast<double>(static_cast<std::int64_t>(bits));
}

Constant parse_constant(Lexer& lexer) { return Evaluator(lexer).conditional(0); }

std::int64_t parse_integer(Lexer& lexer) {
  return static_cast<std::int64_t>(Evaluator(lexer).integer(parse_constant(lexer)));
}

std::int64_t parse_offset(Lexer& lexer) { return lexer.at("+") || lexer.at("-") ? parse_integer(lexer) : 0; }

std::uint64_t parse_count(Lexer& lexer, std::string_view what, std::uint64_t most) {
  const int line = lexer.peek().line;
  const Constant count = parse_literal(lexer, what);
  if (count.is_float() || count.bits > most)
    lexer.fail(line, fmt::format("{} must be an integer from 0 to {}", what, most));
  return count.bits;
}

}  // namespace kerneq::ptx
