#include "spec/expression.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/suggest.h"

namespace kerneq::spec {
namespace {

class Evaluator {
 public:
  Evaluator(std::string_view text, const Shape& shape, const Location& where)
      : text_(text), rest_(text), shape_(shape), where_(where) {}

  std::int64_t whole() {
    const std::int64_t value = sum();
    skip_spaces();
    if (!rest_.empty()) expected("an operator");
    return value;
  }

 private:
  /// Holds any sum or product of two 64-bit values.
  using Wide = __int128_t;

  std::int64_t sum() {
    std::int64_t value = product();
    while (const char op = take_any("+-"))
      value = narrow(op == '+' ? Wide{value} + product() : Wide{value} - product());
    return value;
  }

  std::int64_t product() {
    std::int64_t value = factor();
    while (const char op = take_any("*/%")) {
      const Wide other = factor();
      if (op == '*') value = narrow(value * other);
      if (op == '/') value = narrow(floor_divide(value, other));
      if (op == '%') value = narrow(value - floor_divide(value, other) * other);
    }
    return value;
  }

  std::int64_t factor() {
    if (++depth_ > kMaxNesting) fail(fmt::format("it is nested more than {} deep", kMaxNesting));
    std::int64_t value = 0;
    if (const char sign = take_any("+-")) {
      value = sign == '+' ? factor() : narrow(-Wide{factor()});
    } else if (take_any("(") != 0) {
      value = sum();
      if (take_any(")") == 0) expected("\")\"");
    } else {
      value = leading_name(rest_).empty() ? number() : named();
    }
    --depth_;
    return value;
  }

  std::int64_t number() {
    if (rest_.empty() || !absl::ascii_isdigit(rest_.front())) expected("a number, a name or \"(\"");
    const bool hexadecimal = rest_.starts_with("0x") || rest_.starts_with("0X");
    if (hexadecimal) rest_.remove_prefix(2);
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value, hexadecimal ? 16 : 10);
    if (error == std::errc::invalid_argument) expected("a hexadecimal digit");
    if (error != std::errc()) fail("it does not fit in 64 bits");
    rest_.remove_prefix(end - rest_.data());
    if (rest_.starts_with('.') || rest_.starts_with('e')) fail("it must be an integer; write a float without quotes");
    return narrow(value);
  }

  std::int64_t named() {
    const std::string name(leading_name(rest_));
    rest_.remove_prefix(name.size());
    if (take_any("(") != 0) return call(name);
    const auto found = shape_.find(name);
    if (found == shape_.end()) fail(in_quotes(name) + " is not in [shape]" + did_you_mean(name, names_of(shape_)));
    return found->second;
  }

  std::int64_t call(const std::string& name) {
    if (name != "cdiv" && name != "min" && name != "max") {
      fail(in_quotes(name) + " is not cdiv, min or max" + did_you_mean(name, {"cdiv", "min", "max"}));
    }
    std::vector<std::int64_t> values{sum()};
    while (take_any(",") != 0) values.push_back(sum());
    if (take_any(")") == 0) expected("\",\" or \")\"");
    if (name == "cdiv") {
      if (values.size() != 2) fail("cdiv takes two arguments");
      return narrow(-floor_divide(-Wide{values[0]}, values[1]));
    }
    if (values.size() < 2) fail(name + " takes two arguments or more");
    return name == "min" ? std::ranges::min(values) : std::ranges::max(values);
  }

  [[nodiscard]] Wide floor_divide(Wide a, Wide b) const {
    if (b == 0) fail("it divides by zero");
    return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  }

  [[nodiscard]] std::int64_t narrow(Wide value) const {
    if (value != static_cast<std::int64_t>(value)) fail("it does not fit in 64 bits");
    return static_cast<std::int64_t>(value);
  }

  void skip_spaces() {
    while (!rest_.empty() && absl::ascii_isspace(rest_.front())) rest_.remove_prefix(1);
  }

  /// Takes the next character if it is one of `choices`; otherwise returns 0.
  char take_any(std::string_view choices) {
    skip_spaces();
    if (rest_.empty() || choices.find(rest_.front()) == std::string_view::npos) return 0;
    const char taken = rest_.front();
    rest_.remove_prefix(1);
    return taken;
  }

  [[noreturn]] void expected(std::string_view what) const {
    fail(fmt::format("expected {} at {}", what, rest_.empty() ? "the end" : in_quotes(rest_)));
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError(where_, fmt::format("cannot evaluate {}: {}", in_quotes(text_), cause));
  }

  std::string_view text_;
  std::string_view rest_;
  const Shape& shape_;
  const Location& where_;
  int depth_ = 0;
};

}  // namespace

std::int64_t evaluate(std::string_view expression, const Shape& shape, const Location& where) {
  return Evaluator(expression, shape, where).whole();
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
