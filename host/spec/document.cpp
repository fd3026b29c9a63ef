#include "spec/document.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>

#include "base/suggest.h"
#include "spec/expression.h"

namespace kerneq::spec {
namespace {

/// The position of the last character of the string that opens at `start`.
std::size_t string_end(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const std::string_view mark = text.substr(start, text.substr(start, 3) == std::string(3, quote) ? 3 : 1);
  for (std::size_t at = start + mark.size(); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (text.substr(at).starts_with(mark)) {
      return mark.size() == 1 ? at : std::min(text.find_first_not_of(quote, at), text.size()) - 1;
    }
  }
  return text.size();
}

/// toml++ recurses once for each part of a dotted key, without a limit, so long ones are refused before it sees them.
void refuse_long_keys(std::string_view text, const std::string& file) {
  constexpr int kMostParts = 8;
  int parts = 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'') at = string_end(text, at);
    if (c == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (c == '\n' || c == ',' || c == '=') parts = 1;
    if (c == '.' && ++parts > kMostParts) {
      const int line = 1 + static_cast<int>(std::ranges::count(text.substr(0, at), '\n'));
      throw InputError({file, line}, fmt::format("a dotted key has more than {} parts", kMostParts));
    }
  }
}

Value convert(const toml::node& node, std::string_view key, const std::string& file, int depth) {
  Value value{.line = static_cast<int>(node.source().begin.line), .file = &file, .key = std::string(key)};
  if (depth > kMaxNesting) value.fail(fmt::format("values are nested more than {} deep", kMaxNesting));
  if (const toml::table* table = node.as_table()) {
    std::vector<const toml::key*> keys;
    for (const auto& entry : *table) keys.push_back(&entry.first);
    std::ranges::sort(keys, [](auto* a, auto* b) { return a->source().begin < b->source().begin; });
    for (const toml::key* name : keys) value.items.push_back(convert(*table->get(*name), *name, file, depth + 1));
  } else if (const toml::array* array = node.as_array()) {
    value.kind = Value::Kind::array;
    value.items.reserve(array->size());
    for (const toml::node& item : *array) value.items.push_back(convert(item, key, file, depth + 1));
  } else if (const auto* string = node.as_string()) {
    value.kind = Value::Kind::string;
    value.text = string->get();
  } else if (const auto* integer = node.as_integer()) {
    value.kind = Value::Kind::integer;
    value.number = static_cast<Number>(integer->get());
  } else if (const auto* real = node.as_floating_point()) {
    value.kind = Value::Kind::real;
    value.number = real->get();
  } else if (const auto* boolean = node.as_boolean()) {
    value.kind = Value::Kind::boolean;
    value.number = boolean->get() ? 1 : 0;
  } else {
    value.kind = Value::Kind::date;
  }
  return value;
}

}  // namespace

Value parse_document(std::string_view text, const std::string& file) {
  refuse_long_keys(text, file);
  try {
    Value document = convert(toml::parse(text), "", file, 0);
    document.line = 0;
    return document;
  } catch (const toml::parse_error& error) {
    throw InputError({file, static_cast<int>(error.source().begin.line)},
                     fmt::format("this is not valid TOML: {}", error.description()));
  }
}

void Value::mismatch(std::string_view wanted) const {
  constexpr std::array kNames{"a table", "an array",  "a string",      "an integer",
                              "a float", "a boolean", "a date or time"};
  fail(fmt::format("{} needs {} here, and not {}", in_quotes(key), wanted, kNames.at(static_cast<std::size_t>(kind))));
}

const std::vector<Value>& Value::as_table() const {
  if (kind != Kind::table) mismatch("a table");
  return items;
}

const std::vector<Value>& Value::as_array() const {
  if (kind != Kind::array) mismatch("an array, in [ ],");
  return items;
}

const std::string& Value::as_string() const {
  if (kind != Kind::string) mismatch("a string");
  if (text.find('\0') != std::string::npos) fail(in_quotes(key) + " has a zero byte in it");
  return text;
}

std::int64_t Value::as_integer(const Shape& shape) const {
  if (kind == Kind::string) return evaluate(text, shape, where());
  if (kind != Kind::integer) mismatch("an integer or an expression");
  return static_cast<std::int64_t>(number);
}

Number Value::as_number(const Shape& shape) const {
  if (kind == Kind::string) return static_cast<Number>(as_integer(shape));
  if (kind != Kind::integer && kind != Kind::real && kind != Kind::boolean) mismatch("a number or an expression");
  return number;
}

void Value::allow_keys(const std::vector<std::string>& keys, std::string_view owner) const {
  for (const Value& item : as_table()) {
    if (std::ranges::find(keys, item.key) != keys.end()) continue;
    const std::string guess = did_you_mean(item.key, keys);
    item.fail(fmt::format("unknown key {} in {}{}", in_quotes(item.key), owner,
                          guess.empty() ? "; the keys are " + absl::StrJoin(keys, ", ") : guess));
  }
}

const Value* Value::find(std::string_view name) const {
  const auto found = std::ranges::find(as_table(), name, &Value::key);
  return found == items.end() ? nullptr : &*found;
}

const Value& Value::require(std::string_view name, std::string_view owner) const {
  const Value* found = find(name);
  if (found == nullptr) fail(fmt::format("{} needs the key \"{}\"", owner, name));
  return *found;
}

}  // namespace kerneq::spec
