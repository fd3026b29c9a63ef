#include "spec/tensors.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/addresses.h"
#include "base/elements.h"
#include "base/strides.h"
#include "base/suggest.h"
#include "base/types.h"
#include "spec/arguments.h"
#include "spec/expression.h"

namespace kerneq::spec {
namespace {

constexpr std::size_t kMaxDimensions = 32;

std::string describe(const Tensor& tensor) {
  return (tensor.by_value ? "scalar " : "tensor ") + in_quotes(tensor.name);
}

[[noreturn]] void refuse(const Tensor& tensor, const std::string& cause) {
  throw InputError(tensor.where, describe(tensor) + " " + cause);
}

/// The enumerator whose name `value` gives, in any letter case.
template <typename Enum>
Enum read_choice(const Value& value, const std::vector<std::string>& names) {
  const std::string name = absl::AsciiStrToLower(value.as_string());
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    value.fail(fmt::format("the {} {} is not one of {}{}", value.key, in_quotes(value.text), absl::StrJoin(names, ", "),
                           did_you_mean(name, names)));
  }
  return static_cast<Enum>(found - names.begin());
}

Type read_type(const Value& value) {
  // As CUDA C++, PyTorch and Triton spell them.
  const std::string given = absl::AsciiStrToLower(value.as_string());
  for (const char* alias : {"f8e4m3", "fp8_e4m3", "__nv_fp8_e4m3", "float8_e4m3fn", "fp8e4nv"}) {
    if (given == alias) return Type::e4m3;
  }
  for (const char* alias : {"f8e5m2", "fp8_e5m2", "__nv_fp8_e5m2", "float8_e5m2", "fp8e5"}) {
    if (given == alias) return Type::e5m2;
  }
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(Type::e5m2); ++i) names.emplace_back(type_name(static_cast<Type>(i)));
  return read_choice<Type>(value, names);
}

/// If both keys are given, the tighter bound. `inward` is 1 for a lower bound and -1 for an upper one.
std::optional<Bound> read_bound(const Value* inclusive, const Value* exclusive, int inward, const Shape& shape) {
  std::optional<Bound> bound;
  for (const Value* given : {inclusive, exclusive}) {
    if (given == nullptr) continue;
    const Number value = given->as_number(shape);
    if (std::isnan(value)) given->fail("a bound cannot be nan");
    // Symbolic values are finite anyway.
    if (std::isinf(value) && inward * value < 0) continue;
    if (!bound || inward * value >= inward * bound->value) bound = Bound{value, given == exclusive};
  }
  return bound;
}

void read_type_and_bounds(const Value& entry, const Shape& shape, Tensor& tensor) {
  tensor.type = read_type(entry.require("type", describe(tensor)));
  tensor.lower = read_bound(entry.find("min"), entry.find("above"), 1, shape);
  tensor.upper = read_bound(entry.find("max"), entry.find("below"), -1, shape);
}

/// A number, or an address as `args` has it.
Number read_element(const Value& value, const Tensor& tensor, const Declarations& spec) {
  const std::string text(absl::StripAsciiWhitespace(value.text));
  const std::string name(leading_name(text));
  if (name != "null" && (!spec.positions.contains(name) || spec.shape.contains(name)))
    return value.as_number(spec.shape);
  const Argument given = read_argument(value, spec);
  if (const auto* integer = std::get_if<argument::Integer>(&given)) return integer->value;
  if (std::holds_alternative<argument::Scalar>(given))
    value.fail(
        fmt::format("the scalar {} is symbolic, so it cannot be a value of {}", in_quotes(name), describe(tensor)));
  if (tensor.type != Type::i64 && tensor.type != Type::u64) {
    value.fail(fmt::format("{} is {}, and only i64 and u64 can hold the address {}", describe(tensor),
                           type_name(tensor.type), in_quotes(value.text)));
  }
  const auto* address = std::get_if<argument::Address>(&given);
  if (address == nullptr) return 0;
  validate_address(*address, spec.tensors[address->tensor], "a value", value.where());
  return element_address(spec.tensors, *address);
}

void read_values(const Value& list, const Declarations& spec, Tensor& tensor) {
  for (const Value& item : list.as_array()) {
    if (item.kind == Value::Kind::array) {
      read_values(item, spec, tensor);
    } else {
      tensor.values.push_back(read_element(item, tensor, spec));
    }
  }
}

void validate_shape(const Tensor& tensor) {
  if (tensor.shape.size() > kMaxDimensions) refuse(tensor, fmt::format("has more than {} dimensions", kMaxDimensions));
  std::int64_t elements = 1;
  for (const std::int64_t extent : tensor.shape) {
    if (extent < 1) refuse(tensor, fmt::format("has a dimension of {}; each must be at least 1", extent));
    if (extent > kMaxElements / elements) refuse(tensor, fmt::format("has more than {} elements", kMaxElements));
    elements *= extent;
  }
}

[[noreturn]] void refuse_count(const Tensor& tensor) {
  refuse(tensor, fmt::format("has {} elements, but {} values are given", tensor.elements(), tensor.values.size()));
}

[[noreturn]] void refuse_strides(const Tensor& tensor) {
  refuse(tensor, fmt::format("has {} dimensions, but {} strides", tensor.shape.size(), tensor.strides.size()));
}

void validate_strides(const Tensor& tensor) {
  if (tensor.strides.empty()) return;
  if (tensor.strides.size() != tensor.shape.size()) refuse_strides(tensor);
  std::int64_t room = kMaxElements - 1;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const std::int64_t stride = tensor.strides[axis];
    const std::int64_t steps = tensor.shape[axis] - 1;
    if (stride < 0) refuse(tensor, fmt::format("has a stride of {}; none may be negative", stride));
    if (steps > 0 && stride > room / steps) refuse(tensor, fmt::format("spans more than {} elements", kMaxElements));
    room -= steps * stride;
  }
  const Storage storage(tensor);
  if (storage.interleaves) refuse(tensor, "has strides that interleave two axes; declare the memory under it instead");
  if (!storage.overlaps) return;
  if (tensor.role != Role::in)
    refuse(tensor, "has strides that put two elements in one place, so its role must be \"in\"");
  for (std::int64_t flat = 0; tensor.values.size() > 1 && flat < tensor.elements(); ++flat) {
    const std::int64_t position = position_of(tensor, flat);
    const Number other = tensor.values[flat_at(tensor, position)];
    if (encode(tensor.type, tensor.values[flat]) != encode(tensor.type, other))
      refuse(tensor, "has different values for elements that share the place of " + element_name(tensor, position));
  }
}

void validate_mask(const Tensor& tensor) {
  if (tensor.may_be_nan && !is_float(tensor.type))
    refuse(tensor, fmt::format("is {}, which cannot hold NaN", type_name(tensor.type)));
  if (tensor.may_be_nan && (!tensor.symbolic() || tensor.by_value))
    refuse(tensor, "has may_be_nan, which only a symbolic tensor takes");
  if (!tensor.may_be_minus_inf) return;
  if (!has_infinity(tensor.type)) refuse(tensor, fmt::format("is {}, which cannot hold -inf", type_name(tensor.type)));
  if (!tensor.symbolic() || tensor.by_value) refuse(tensor, "has may_be_minus_inf, which only a symbolic tensor takes");
}

bool fits(Type type, Number value) {
  if (std::isinf(value)) return has_infinity(type);
  if (is_float(type)) return !std::isinf(round_to(type, value));
  return value == std::floor(value) && value >= lowest(type) && value <= highest(type);
}

/// The least value of the type within a lower bound, or the greatest within an upper one. It may be out of range.
Number innermost(Type type, const Bound& bound, bool lower) {
  const Number infinity = std::numeric_limits<Number>::infinity();
  const Number edge = bound.exclusive ? std::nextafter(bound.value, lower ? infinity : -infinity) : bound.value;
  const Rounding inwards = lower ? Rounding::up : Rounding::down;
  return is_float(type) ? round_to(type, edge, inwards) : round_to_integer(edge, inwards);
}

void validate_bounds(const Tensor& tensor) {
  if (!tensor.lower && !tensor.upper) return;
  if (!tensor.symbolic()) {
    refuse(tensor, fmt::format("has bounds, which only a symbolic tensor takes, but starts {}",
                               tensor.values.empty() ? "uninitialised" : "with concrete values"));
  }
  const Number least = tensor.lower ? innermost(tensor.type, *tensor.lower, true) : lowest(tensor.type);
  const Number most = tensor.upper ? innermost(tensor.type, *tensor.upper, false) : highest(tensor.type);
  if (!(std::max(least, lowest(tensor.type)) <= std::min(most, highest(tensor.type)))) {
    refuse(tensor, fmt::format("has an empty range: no {} value is within its bounds", type_name(tensor.type)));
  }
}

}  // namespace

Tensor read_tensor(const Value& entry, const Shape& shape) {
  Tensor tensor{.name = entry.key, .where = entry.where()};
  const std::string owner = describe(tensor);
  entry.allow_keys({"type", "shape", "role", "fill", "values", "min", "max", "above", "below", "strides",
                    "may_be_minus_inf", "may_be_nan"},
                   owner);
  read_type_and_bounds(entry, shape, tensor);
  for (const Value& extent : entry.require("shape", owner).as_array()) tensor.shape.push_back(extent.as_integer(shape));
  tensor.role = read_choice<Role>(entry.require("role", owner), {"in", "out", "inout", "scratch", "consumed"});
  validate_shape(tensor);

  if (const Value* strides = entry.find("strides")) {
    for (const Value& stride : strides->as_array()) tensor.strides.push_back(stride.as_integer(shape));
    if (tensor.strides.size() != tensor.shape.size()) refuse_strides(tensor);
  }
  const auto is_set = [&](std::string_view key) {
    const Value* flag = entry.find(key);
    if (flag != nullptr && flag->kind != Value::Kind::boolean) flag->mismatch("true or false");
    return flag != nullptr && flag->number != 0;
  };
  tensor.may_be_minus_inf = is_set("may_be_minus_inf");
  tensor.may_be_nan = is_set("may_be_nan");
  validate_strides(tensor);
  return tensor;
}

void read_contents(const Value& entry, const Declarations& spec, Tensor& tensor) {
  const Value* fill = entry.find("fill");
  if (fill != nullptr) tensor.values.push_back(read_element(*fill, tensor, spec));
  if (const Value* values = entry.find("values")) {
    if (fill != nullptr) refuse(tensor, "has both fill and values; give one");
    read_values(*values, spec, tensor);
    if (std::ssize(tensor.values) != tensor.elements()) refuse_count(tensor);
  }
}

Tensor read_scalar(const Value& entry, const Shape& shape) {
  Tensor scalar{.name = entry.key, .by_value = true, .where = entry.where()};
  entry.allow_keys({"type", "min", "max", "above", "below"}, describe(scalar));
  read_type_and_bounds(entry, shape, scalar);
  return scalar;
}

void validate_tensor(const Tensor& tensor) {
  if (!is_name(tensor.name)) refuse(tensor, "needs a name of letters, digits and _ that starts with no digit");
  if (tensor.name == "null") refuse(tensor, "has the name of the null pointer");
  if (tensor.by_value && (!tensor.shape.empty() || tensor.role != Role::in || !tensor.values.empty())) {
    refuse(tensor, "can have no shape, no values and no role but \"in\"");
  }
  validate_shape(tensor);
  if (tensor.values.size() > 1 && std::ssize(tensor.values) != tensor.elements()) refuse_count(tensor);
  for (const Number value : tensor.values) {
    if (fits(tensor.type, value)) continue;
    refuse(tensor, fmt::format("is {}, which cannot hold {}", type_name(tensor.type), static_cast<double>(value)));
  }
  validate_bounds(tensor);
  validate_strides(tensor);
  validate_mask(tensor);
}

}  // namespace kerneq::spec
