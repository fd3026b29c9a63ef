// The integer expressions of a check file: 64 bits, with + - * / %, parentheses, cdiv, min and max.
//
// `/` rounds down and `%` takes the divisor's sign, as in Python and not as in C.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kerneq/spec.h"

namespace kerneq::spec {

inline constexpr int kMaxNesting = 64;

/// Throws `InputError` for bad syntax, an unknown name, overflow and division by zero.
[[nodiscard]] std::int64_t evaluate(std::string_view expression, const Shape& shape, const Location& where);

/// The C identifier that `text` starts with; empty if there is none.
[[nodiscard]] std::string_view leading_name(std::string_view text);

[[nodiscard]] inline bool is_name(std::string_view text) { return !text.empty() && leading_name(text) == text; }

[[nodiscard]] std::vector<std::string> names_of(const Shape& shape);

/// `text` in quotes, shortened, and safe to print.
[[nodiscard]] std::string in_quotes(std::string_view text);

}  // namespace kerneq::spec
