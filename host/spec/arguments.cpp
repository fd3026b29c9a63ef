#include "spec/arguments.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/strides.h"
#include "base/suggest.h"
#include "base/types.h"
#include "spec/expression.h"

namespace kerneq::spec {
namespace {

using Single = decltype(argument::Field::value);

/// The most that a kernel's parameters may take.
constexpr std::int64_t kMostStructBytes = 32764;

[[noreturn]] void refuse_name(const Value& value, std::string_view name, const Declarations& spec) {
  std::vector<std::string> known = names_of(spec.shape);
  for (const Tensor& tensor : spec.tensors) known.push_back(tensor.name);
  known.emplace_back("null");
  value.fail(fmt::format("the argument {} is not in [tensors], [scalars] or [shape]{}", in_quotes(name),
                         did_you_mean(name, known)));
}

Single read_named_argument(const Value& value, const Declarations& spec) {
  const std::string text(absl::StripAsciiWhitespace(value.text));
  if (text == "null") return argument::Null{};
  const std::string name(leading_name(text));
  const std::string rest(absl::StripLeadingAsciiWhitespace(text.substr(name.size())));
  const auto found = spec.positions.find(name);
  if (name.empty() || rest.starts_with('(') || spec.shape.contains(name)) {
    return argument::Integer{value.as_integer(spec.shape)};
  }
  if (found == spec.positions.end()) refuse_name(value, name, spec);

  const std::size_t position = found->second;
  if (spec.tensors[position].by_value) {
    if (!rest.empty()) value.fail(fmt::format("the scalar \"{}\" is symbolic, and can only be passed as it is", name));
    return argument::Scalar{position};
  }
  if (!rest.empty() && rest.front() != '+' && rest.front() != '-') {
    value.fail(fmt::format("{} is no address; write \"{} + n\" for that of element n", in_quotes(text), name));
  }
  return argument::Address{position, evaluate_offset(rest, spec.shape, value.where())};
}

Single read_single(const Value& value, const Declarations& spec) {
  if (value.kind == Value::Kind::string) return read_named_argument(value, spec);
  const Number number = value.as_number(spec.shape);
  if (value.kind == Value::Kind::real) return argument::Float{static_cast<double>(number)};
  return argument::Integer{static_cast<std::int64_t>(number)};
}

/// Members, laid out as C does.
struct Aggregate {
  std::vector<argument::Field> fields;
  std::int64_t bytes = 0;
  std::int64_t alignment = 1;

  [[nodiscard]] std::int64_t end_aligned_to(std::int64_t unit) const { return (bytes + unit - 1) / unit * unit; }

  void place(const Aggregate& member, std::int64_t offset, const Value& given) {
    if (offset < bytes)
      given.fail(fmt::format("offset {} is before byte {}, where the last member ends", offset, bytes));
    if (offset > kMostStructBytes - member.bytes) {
      given.fail(fmt::format("the struct has more than the {} bytes that a kernel can take", kMostStructBytes));
    }
    for (const argument::Field& field : member.fields) {
      fields.push_back({field.offset + static_cast<std::uint32_t>(offset), field.type, field.value});
    }
    bytes = offset + member.bytes;
    alignment = std::max(alignment, member.alignment);
  }
};

/// The keys that say what a member is, but for "struct" and "tensor_map".
const std::map<std::string, Type>& member_types() {
  static const auto types = [] {
    std::map<std::string, Type> named{{"ptr", Type::u64}};
    for (int i = 0; i <= static_cast<int>(Type::e5m2); ++i) {
      named.emplace(type_name(static_cast<Type>(i)), static_cast<Type>(i));
    }
    return named;
  }();
  return types;
}

/// One value, or an array of them.
Aggregate read_typed(const Value& value, Type type, const Declarations& spec) {
  const std::int64_t size = byte_size(type);
  if (value.kind != Value::Kind::array) return {{{0, type, read_single(value, spec)}}, size, size};
  Aggregate array{.alignment = size};
  for (const Value& item : value.items) array.place(read_typed(item, type, spec), array.bytes, item);
  return array;
}

Aggregate read_struct(const Value& list, const Declarations& spec);

Aggregate read_member(const Value& table, const Declarations& spec) {
  if (table.kind != Value::Kind::table)
    table.fail("a struct's member needs its type, as in { i32 = 4 } or { ptr = \"x\" }");
  if (table.find("tensor_map") != nullptr) return {read_tensor_map(table, spec).fields, 128, 64};
  std::vector<std::string> keys{"struct", "offset", "align"};
  for (const auto& [name, type] : member_types()) keys.push_back(name);
  table.allow_keys(keys, "a struct's member");
  const auto is_content = [](const Value& item) { return item.key != "offset" && item.key != "align"; };
  if (std::ranges::count_if(table.items, is_content) != 1) table.fail("a struct's member must have exactly one type");

  const Value& content = *std::ranges::find_if(table.items, is_content);
  Aggregate member =
      content.key == "struct" ? read_struct(content, spec) : read_typed(content, member_types().at(content.key), spec);
  if (const Value* align = table.find("align")) {
    member.alignment = align->as_integer(spec.shape);
    if (member.alignment > 4096 || member.alignment < 1 || !std::has_single_bit<std::uint64_t>(member.alignment)) {
      align->fail("align must be a power of two, up to 4096");
    }
  }
  if (content.key == "struct") member.bytes = member.end_aligned_to(member.alignment);
  return member;
}

Aggregate read_struct(const Value& list, const Declarations& spec) {
  Aggregate whole;
  for (const Value& table : list.as_array()) {
    const Aggregate member = read_member(table, spec);
    const Value* offset = table.find("offset");
    whole.place(member, offset != nullptr ? offset->as_integer(spec.shape) : whole.end_aligned_to(member.alignment),
                table);
  }
  return whole;
}

}  // namespace

Argument read_argument(const Value& value, const Declarations& spec) {
  if (value.kind != Value::Kind::table) {
    return std::visit([](const auto& single) { return Argument(single); }, read_single(value, spec));
  }
  if (value.find("tensor_map") != nullptr) return read_tensor_map(value, spec);
  value.allow_keys({"struct", "tensor_map"}, "an argument");
  return argument::Struct{read_struct(value.require("struct", "an argument"), spec).fields};
}

void validate_argument(const Argument& argument, const Spec& spec, const Location& where) {
  const auto named = [&](std::size_t position, bool by_value) -> const Tensor& {
    if (position >= spec.tensors.size() || spec.tensors[position].by_value != by_value) {
      throw InputError(where, fmt::format("entry {} of the spec is no {}", position, by_value ? "scalar" : "tensor"));
    }
    return spec.tensors[position];
  };
  if (const auto* members = std::get_if<argument::Struct>(&argument)) {
    for (const argument::Field& field : members->fields) {
      std::visit([&](const auto& value) { validate_argument(value, spec, where); }, field.value);
    }
  }
  if (const auto* scalar = std::get_if<argument::Scalar>(&argument)) named(scalar->tensor, true);
  if (const auto* address = std::get_if<argument::Address>(&argument))
    validate_address(*address, named(address->tensor, false), "an argument", where);
}

void validate_address(const argument::Address& address, const Tensor& tensor, std::string_view what,
                      const Location& where) {
  // The address just past the end is allowed, as in C.
  if (address.element < 0 || address.element > storage_size(tensor)) {
    throw InputError(where, fmt::format("{} is the address of element {} of \"{}\", which has {} elements", what,
                                        address.element, tensor.name, storage_size(tensor)));
  }
}

}  // namespace kerneq::spec
