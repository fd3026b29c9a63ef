// Literals and constant expressions, evaluated by the rules of the PTX ISA's section "Constants".
#pragma once

#include <cstdint>

#include "ptx/parse/lexer.h"

namespace kerneq::ptx {

struct Constant {
  enum class Kind : std::uint8_t { s64, u64, f32, f64 };
  Kind kind = Kind::s64;
  std::uint64_t bits = 0;

  [[nodiscard]] bool is_float() const { return kind == Kind::f32 || kind == Kind::f64; }
  [[nodiscard]] double as_double() const;
};

[[nodiscard]] Constant parse_constant(Lexer& lexer);

/// A constant expression that must be an integer.
[[nodiscard]] std::int64_t parse_integer(Lexer& lexer);

/// The `+ 4` or `- 4` after an address, or 0 if there is none.
[[nodiscard]] std::int64_t parse_offset(Lexer& lexer);

/// An integer literal that is at most `most`; `what` names it in a message.
std::uint64_t parse_count(Lexer& lexer, std::string_view what, std::uint64_t most);

}  // namespace kerneq::ptx
