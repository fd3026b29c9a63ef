// The one language of expressions: the integers of a check file, and the ranges, conditions and rules of a sweep.
//
// It reads as Python does, and not as C: `/` rounds down, `%` takes the divisor's sign, `1 < N < 9` is a chain,
// `N & 3 == 0` masks first, and `!N == 4` compares first. Arithmetic is exact; only a result must fit in 64 bits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kerneq/spec.h"

namespace kerneq::spec {

inline constexpr int kMaxNesting = 64;

/// Has the cause alone. The caller knows where the text came from.
class BadExpression : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// The value of a name: an integer, or a word such as `f16`.
using Meaning = std::variant<std::int64_t, std::string>;
using LookUp = std::function<Meaning(const std::string& name)>;

struct Syntax;

/// Parsed once, and evaluated at many points. Every member may throw `BadExpression`.
class Expression {
 public:
  /// `names` stay names where they would otherwise be keywords, as `not` and `True` are.
  explicit Expression(std::string_view text, const std::vector<std::string>& names = {});

  [[nodiscard]] std::int64_t integer(const LookUp& look_up) const;

  /// A condition that divides by zero does not hold.
  [[nodiscard]] bool holds(const LookUp& look_up) const;

 private:
  std::shared_ptr<const Syntax> syntax_;
};

/// Throws `InputError` for bad syntax, an unknown name, overflow and division by zero.
[[nodiscard]] std::int64_t evaluate(std::string_view expression, const Shape& shape, const Location& where);

/// As `evaluate`, for the terms that follow a tensor's name, such as `+ 2 * N - 1`.
[[nodiscard]] std::int64_t evaluate_offset(std::string_view terms, const Shape& shape, const Location& where);

/// The C identifier that `text` starts with; empty if there is none.
[[nodiscard]] std::string_view leading_name(std::string_view text);

[[nodiscard]] inline bool is_name(std::string_view text) { return !text.empty() && leading_name(text) == text; }

[[nodiscard]] std::vector<std::string> names_of(const Shape& shape);

/// `text` in quotes, shortened, and safe to print.
[[nodiscard]] std::string in_quotes(std::string_view text);

}  // namespace kerneq::spec
