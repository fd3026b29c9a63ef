#include "spec/expression_syntax.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/suggest.h"
#include "spec/expression.h"

namespace kerneq::spec {
namespace {

class ExpressionParser {
 public:
  using Kind = Syntax::Kind;
  using Join = Syntax::Join;

  ExpressionParser(std::string_view text, const std::vector<std::string>& names) : rest_(text), names_(names) {}

  Syntax whole(Kind loosest) {
    Syntax tree = run(loosest);
    skip_spaces();
    if (!rest_.empty()) expected(loosest == Kind::any ? "an operator" : "one of + - * / %");
    return tree;
  }

 private:
  struct Operator {
    std::string_view spelling;
    Kind kind;
    Join join;
  };

  /// A spelling comes before those that it starts with.
  static constexpr auto kOperators = std::to_array<Operator>({
      {"||", Kind::any, Join::either},         {"or", Kind::any, Join::either},
      {"&&", Kind::all, Join::both},           {"and", Kind::all, Join::both},
      {"==", Kind::comparison, Join::equal},   {"!=", Kind::comparison, Join::unequal},
      {"<=", Kind::comparison, Join::at_most}, {">=", Kind::comparison, Join::at_least},
      {"<", Kind::comparison, Join::less},     {">", Kind::comparison, Join::greater},
      {"in", Kind::comparison, Join::among},   {"not", Kind::comparison, Join::not_among},
      {"&", Kind::mask, Join::bit_and},        {"+", Kind::sum, Join::add},
      {"-", Kind::sum, Join::subtract},        {"*", Kind::product, Join::multiply},
      {"//", Kind::product, Join::divide},     {"/", Kind::product, Join::divide},
      {"%", Kind::product, Join::remainder},
  });

  static Syntax constant(Operand value) { return {.kind = Kind::constant, .leaf = std::move(value)}; }

  /// Operands of the next kind, joined by operators of this one.
  Syntax run(Kind kind) {
    if (kind > Kind::product) return nested([&] { return factor(); });
    Syntax node{kind};
    if (kind == Kind::negation && (take("!") || take_keyword("not"))) {
      node.operands.push_back(nested([&] { return run(kind); }));
      return node;
    }
    const auto tighter = static_cast<Kind>(static_cast<int>(kind) + 1);
    node.operands.push_back(run(tighter));
    while (const std::optional<Join> join = take_operator(kind)) {
      if (join == Join::not_among && !take("in")) expected("\"in\"");
      const bool takes_list = join == Join::among || join == Join::not_among;
      node.joins.push_back(*join);
      node.operands.push_back(takes_list ? nested([&] { return list(); }) : run(tighter));
      if (takes_list) break;
    }
    if (node.joins.empty()) return std::move(node.operands.front());
    return node;
  }

  template <class Part>
  Syntax nested(Part part) {
    if (++depth_ > kMaxNesting) throw BadExpression(fmt::format("it is nested more than {} deep", kMaxNesting));
    Syntax node = part();
    --depth_;
    return node;
  }

  Syntax factor() {
    if (const std::optional<Join> sign = take_operator(Kind::sum)) {
      Syntax node{Kind::sum, {constant(mpz_class(0))}, {*sign}};
      node.operands.push_back(run(Kind::call));
      return node;
    }
    if (take("(")) {
      Syntax node = run(Kind::any);
      if (!take(")")) expected("\")\"");
      return node;
    }
    if (take_keyword("True")) return constant(mpz_class(1));
    if (take_keyword("False")) return constant(mpz_class(0));
    if (rest_.starts_with('"') || rest_.starts_with('\'')) return quoted_word();
    return leading_name(rest_).empty() ? number() : named();
  }

  Syntax number() {
    if (rest_.empty() || !absl::ascii_isdigit(rest_.front())) expected("a number, a name or \"(\"");
    const char letter = rest_.size() > 1 && rest_[0] == '0' ? absl::ascii_tolower(rest_[1]) : '\0';
    const int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    if (base != 10) rest_.remove_prefix(2);
    std::string digits(
        rest_.substr(0, rest_.find_first_not_of(base == 16 ? "_0123456789abcdefABCDEF" : "_0123456789")));
    const std::size_t length = digits.size();
    std::erase(digits, '_');
    mpz_class value;
    if (value.set_str(digits, base) != 0) expected(fmt::format("digits in base {}", base));
    rest_.remove_prefix(length);
    if (rest_.starts_with('.') || rest_.starts_with('e')) {
      throw BadExpression("it must be an integer; write a float without quotes");
    }
    return constant(value);
  }

  Syntax quoted_word() {
    const std::size_t end = rest_.find(rest_.front(), 1);
    if (end == std::string_view::npos) throw BadExpression("a quote is not closed");
    const std::string word(rest_.substr(1, end - 1));
    rest_.remove_prefix(end + 1);
    return constant(word);
  }

  /// A name may have two parts, as `x.offset` has.
  Syntax named() {
    std::string name(leading_name(rest_));
    const std::string_view after = rest_.substr(name.size());
    if (after.starts_with('.') && !leading_name(after.substr(1)).empty()) {
      name += fmt::format(".{}", leading_name(after.substr(1)));
    }
    rest_.remove_prefix(name.size());
    return is_next("(") ? call(name) : Syntax{.kind = Kind::name, .leaf = name};
  }

  Syntax call(const std::string& name) {
    if (name != "cdiv" && name != "min" && name != "max") {
      throw BadExpression(fmt::format("{} is not allowed, since it is not cdiv, min or max{}", in_quotes(name),
                                      did_you_mean(name, {"cdiv", "min", "max"})));
    }
    Syntax node = list();
    if (name == "cdiv" && node.operands.size() != 2) throw BadExpression("cdiv takes two arguments");
    if (node.operands.size() < 2) throw BadExpression(name + " takes two arguments or more");
    node.kind = Kind::call;
    node.joins.assign(node.operands.size() - 1, name == "cdiv" ? Join::cdiv : name == "min" ? Join::min : Join::max);
    return node;
  }

  Syntax list() {
    if (!take("(")) expected("\"(\"");
    Syntax node{Kind::list};
    node.operands.push_back(run(Kind::any));
    while (take(",") && !is_next(")")) node.operands.push_back(run(Kind::any));
    if (!take(")")) expected("\",\" or \")\"");
    return node;
  }

  void skip_spaces() {
    while (!rest_.empty() && absl::ascii_isspace(rest_.front())) rest_.remove_prefix(1);
  }

  bool is_next(std::string_view token) {
    skip_spaces();
    return is_name(token) ? leading_name(rest_) == token : rest_.starts_with(token);
  }

  bool take(std::string_view token) {
    if (!is_next(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  bool take_keyword(std::string_view word) { return std::ranges::find(names_, word) == names_.end() && take(word); }

  std::optional<Join> take_operator(Kind kind) {
    // A shift is no operator, and must not be read as two comparisons.
    if (is_next("<<") || is_next(">>") || rest_.empty()) return std::nullopt;
    const auto* const found =
        std::ranges::find_if(kOperators, [&](const Operator& op) { return is_next(op.spelling); });
    if (found == kOperators.end() || found->kind != kind) return std::nullopt;
    rest_.remove_prefix(found->spelling.size());
    return found->join;
  }

  [[noreturn]] void expected(std::string_view what) const {
    throw BadExpression(fmt::format("expected {} at {}", what, rest_.empty() ? "the end" : in_quotes(rest_)));
  }

  std::string_view rest_;
  const std::vector<std::string>& names_;
  int depth_ = 0;
};

}  // namespace

Syntax parse_expression(std::string_view text, const std::vector<std::string>& names, Syntax::Kind loosest) {
  return ExpressionParser(text, names).whole(loosest);
}

}  // namespace kerneq::spec
