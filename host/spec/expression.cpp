#include "spec/expression.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/suggest.h"
#include "spec/expression_syntax.h"

namespace kerneq::spec {
namespace {

class DivisionByZero : public BadExpression {
 public:
  DivisionByZero() : BadExpression("it divides by zero") {}
};

class Evaluator {
 public:
  using Kind = Syntax::Kind;
  using Join = Syntax::Join;

  explicit Evaluator(const LookUp& look_up) : look_up_(look_up) {}

  [[nodiscard]] std::int64_t integer(const Syntax& node) const {
    const mpz_class result = number(value(node));
    if (!result.fits_slong_p()) throw BadExpression("it does not fit in 64 bits");
    return result.get_si();
  }

  [[nodiscard]] bool holds(const Syntax& node) const {
    const auto operand_holds = [&](const Syntax& operand) { return holds(operand); };
    if (node.kind == Kind::any) return std::ranges::any_of(node.operands, operand_holds);
    if (node.kind == Kind::all) return std::ranges::all_of(node.operands, operand_holds);
    if (node.kind == Kind::negation) return !holds(node.operands.front());
    if (node.kind == Kind::comparison) return chain_holds(node);
    const Operand result = value(node);
    const auto* word = std::get_if<std::string>(&result);
    return word != nullptr ? !word->empty() : number(result) != 0;
  }

 private:
  [[nodiscard]] Operand value(const Syntax& node) const {
    if (node.kind == Kind::constant) return node.leaf;
    if (node.kind == Kind::name) {
      return std::visit([](const auto& meaning) { return Operand(meaning); },
                        look_up_(std::get<std::string>(node.leaf)));
    }
    if (node.kind <= Kind::comparison) return mpz_class(holds(node) ? 1 : 0);
    Operand result = value(node.operands.front());
    for (std::size_t i = 0; i < node.joins.size(); ++i) {
      result = joined(node.joins[i], result, value(node.operands[i + 1]));
    }
    return result;
  }

  [[nodiscard]] bool chain_holds(const Syntax& node) const {
    Operand left = value(node.operands.front());
    for (std::size_t i = 0; i < node.joins.size(); ++i) {
      const Syntax& next = node.operands[i + 1];
      if (next.kind == Kind::list) {
        const bool is_among =
            std::ranges::any_of(next.operands, [&](const Syntax& each) { return value(each) == left; });
        return is_among == (node.joins[i] == Join::among);
      }
      Operand right = value(next);
      if (!compares(node.joins[i], left, right)) return false;
      left = std::move(right);
    }
    return true;
  }

  static bool compares(Join join, const Operand& a, const Operand& b) {
    switch (join) {
      case Join::equal: return a == b;
      case Join::unequal: return a != b;
      case Join::less: return precedes(a, b);
      case Join::at_most: return !precedes(b, a);
      case Join::greater: return precedes(b, a);
      default: return !precedes(a, b);
    }
  }

  /// Words are in the order of their letters.
  static bool precedes(const Operand& a, const Operand& b) {
    return a.index() == b.index() ? a < b : number(a) < number(b);
  }

  static Operand joined(Join join, const Operand& a, const Operand& b) {
    switch (join) {
      case Join::bit_and: return mpz_class(number(a) & number(b));
      case Join::add: return mpz_class(number(a) + number(b));
      case Join::subtract: return mpz_class(number(a) - number(b));
      case Join::multiply: return mpz_class(number(a) * number(b));
      case Join::divide: return divided(mpz_fdiv_q, a, b);
      case Join::remainder: return divided(mpz_fdiv_r, a, b);
      case Join::cdiv: return divided(mpz_cdiv_q, a, b);
      case Join::min: return precedes(b, a) ? b : a;
      default: return precedes(a, b) ? b : a;
    }
  }

  static mpz_class divided(void (*divide)(mpz_ptr, mpz_srcptr, mpz_srcptr), const Operand& a, const Operand& b) {
    const mpz_class& dividend = number(a);
    if (number(b) == 0) throw DivisionByZero();
    mpz_class result;
    divide(result.get_mpz_t(), dividend.get_mpz_t(), number(b).get_mpz_t());
    return result;
  }

  static const mpz_class& number(const Operand& operand) {
    if (const auto* word = std::get_if<std::string>(&operand)) {
      throw BadExpression(in_quotes(*word) + " is a word, where a number is needed");
    }
    return std::get<mpz_class>(operand);
  }

  const LookUp& look_up_;
};

std::int64_t evaluate_in_shape(std::string_view text, Syntax::Kind loosest, const Shape& shape, const Location& where) {
  const std::vector<std::string> names = names_of(shape);
  const LookUp look_up = [&](const std::string& name) {
    const auto found = shape.find(name);
    if (found == shape.end()) throw BadExpression(in_quotes(name) + " is not in [shape]" + did_you_mean(name, names));
    return found->second;
  };
  try {
    return Evaluator(look_up).integer(parse_expression(text, names, loosest));
  } catch (const BadExpression& error) {
    throw InputError(where, fmt::format("cannot evaluate {}: {}", in_quotes(text), error.what()));
  }
}

}  // namespace

Expression::Expression(std::string_view text, const std::vector<std::string>& names)
    : syntax_(std::make_shared<Syntax>(parse_expression(text, names, Syntax::Kind::any))) {}

std::int64_t Expression::integer(const LookUp& look_up) const { return Evaluator(look_up).integer(*syntax_); }

bool Expression::holds(const LookUp& look_up) const {
  try {
    return Evaluator(look_up).holds(*syntax_);
  } catch (const DivisionByZero&) {
    return false;
  }
}

std::int64_t evaluate(std::string_view expression, const Shape& shape, const Location& where) {
  return evaluate_in_shape(expression, Syntax::Kind::any, shape, where);
}

std::int64_t evaluate_offset(std::string_view terms, const Shape& shape, const Location& where) {
  return evaluate_in_shape(fmt::format("0 {}", terms), Syntax::Kind::sum, shape, where);
}

std::string_view leading_name(std::string_view text) {
  if (text.empty() || absl::ascii_isdigit(text.front())) return {};
  const auto* const end = std::ranges::find_if(text, [](char c) { return c != '_' && !absl::ascii_isalnum(c); });
  return {text.begin(), end};
}

std::vector<std::string> names_of(const Shape& shape) {
  std::vector<std::string> names;
  for (const auto& [name, value] : shape) names.push_back(name);
  return names;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  return fmt::format("\"{}{}\"", absl::Utf8SafeCHexEscape(std::string(text.substr(0, kLongest))),
                     text.size() > kLongest ? "..." : "");
}

}  // namespace kerneq::spec
