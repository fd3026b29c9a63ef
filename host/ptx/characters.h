// The characters of names and numbers, which are the same in PTX and in C++ symbols.
#pragma once

namespace kerneq::ptx {

[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
[[nodiscard]] constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
[[nodiscard]] constexpr bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$'; }

}  // namespace kerneq::ptx
