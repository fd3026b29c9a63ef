// The tree of an expression, and its parser.
//
// A run of operators that bind alike, such as `a - b + c`, is one node, so that a long sum makes no deep tree.
#pragma once

#include <gmpxx.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace kerneq::spec {

/// An integer of any size, or a word.
using Operand = std::variant<mpz_class, std::string>;

struct Syntax {
  /// Those up to `product` are in the order in which they bind, the loosest first.
  enum class Kind : std::uint8_t { any, all, negation, comparison, mask, sum, product, call, list, name, constant };

  enum class Join : std::uint8_t {
    either,
    both,
    equal,
    unequal,
    less,
    at_most,
    greater,
    at_least,
    among,
    not_among,
    bit_and,
    add,
    subtract,
    multiply,
    divide,
    remainder,
    cdiv,
    min,
    max,
  };

  Kind kind;
  std::vector<Syntax> operands;
  std::vector<Join> joins;  ///< one between each two operands
  Operand leaf;             ///< a constant, or the spelling of a name
};

/// Takes no operator outside parentheses that binds more loosely than `loosest`. Throws `BadExpression`.
[[nodiscard]] Syntax parse_expression(std::string_view text, const std::vector<std::string>& names,
                                      Syntax::Kind loosest);

}  // namespace kerneq::spec
