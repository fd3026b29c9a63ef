// A check file as TOML values that know their line, with typed access that says what is wrong and where.
//
// toml++ is used in document.cpp alone.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kerneq/spec.h"

namespace kerneq::spec {

struct Value {
  enum class Kind : std::uint8_t { table, array, string, integer, real, boolean, date };

  Kind kind = Kind::table;
  int line = 0;
  const std::string* file = nullptr;
  std::string key;           ///< for an element of an array, the array's
  std::string text;          ///< of a string
  Number number = 0;         ///< of an integer, a real or a boolean
  std::vector<Value> items;  ///< of a table or an array, in the file's order

  [[nodiscard]] Location where() const { return {*file, line}; }
  [[noreturn]] void fail(const std::string& cause) const { throw InputError(where(), cause); }
  /// Throws: "KEY must be `wanted`, and not a string".
  [[noreturn]] void mismatch(std::string_view wanted) const;

  [[nodiscard]] const std::vector<Value>& as_table() const;
  [[nodiscard]] const std::vector<Value>& as_array() const;
  [[nodiscard]] const std::string& as_string() const;
  /// An integer, or an expression's value.
  [[nodiscard]] std::int64_t as_integer(const Shape& shape) const;
  /// The same, a float, or a boolean as 0 or 1.
  [[nodiscard]] Number as_number(const Shape& shape) const;

  /// Throws unless this is a table with no other keys. `owner` names it in the message.
  void allow_keys(const std::vector<std::string>& keys, std::string_view owner) const;
  [[nodiscard]] const Value* find(std::string_view name) const;
  [[nodiscard]] const Value& require(std::string_view name, std::string_view owner) const;
};

/// The top table. `file` must outlive it. Throws `InputError`.
[[nodiscard]] Value parse_document(std::string_view text, const std::string& file);

}  // namespace kerneq::spec
