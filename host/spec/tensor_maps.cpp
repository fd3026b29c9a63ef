// A check file lists a tensor map's axes as it does a tensor's, outermost first. The encoding has them the other way.
#include <fmt/core.h>

#include <bit>

#include "base/tensor_map_rules.h"
#include "base/types.h"
#include "spec/arguments.h"

namespace kerneq::spec {
namespace {

using Axes = std::vector<std::int64_t>;

TensorMap::Element element_of(Type type) {
  using Element = TensorMap::Element;
  switch (type) {
    case Type::f64: return Element::f64;
    case Type::f32: return Element::f32;
    case Type::f16: return Element::f16;
    case Type::bf16: return Element::bf16;
    case Type::i64: return Element::i64;
    case Type::u64: return Element::u64;
    case Type::i32: return Element::i32;
    case Type::u32: return Element::u32;
    default: return byte_size(type) == 2 ? Element::u16 : Element::u8;
  }
}

/// `rank` is 0 for any number of entries.
Axes read_axes(const Value& list, std::size_t rank, const Shape& shape) {
  const std::vector<Value>& items = list.as_array();
  if (rank != 0 && items.size() != rank) {
    list.fail(fmt::format("{} has {} entries, and the tensor map has {} axes", list.key, items.size(), rank));
  }
  Axes axes(items.size());
  std::ranges::transform(items, axes.begin(), [&](const Value& item) { return item.as_integer(shape); });
  return axes;
}

Axes row_major(const Axes& extents) {
  Axes strides(extents.size(), 1);
  for (std::size_t axis = extents.size() - 1; axis > 0; --axis) {
    if (__builtin_mul_overflow(strides[axis], extents[axis], &strides[axis - 1])) strides[axis - 1] = -1;
  }
  return strides;
}

TensorMap::Swizzle read_swizzle(const Value& value, const Shape& shape) {
  switch (value.as_integer(shape)) {
    case 0: return TensorMap::Swizzle::none;
    case 32: return TensorMap::Swizzle::bytes32;
    case 64: return TensorMap::Swizzle::bytes64;
    case 128: return TensorMap::Swizzle::bytes128;
    default: value.fail("swizzle must be 0, 32, 64 or 128 bytes");
  }
}

void read_geometry(const Value& table, const Tensor& tensor, const Shape& shape, TensorMap& map) {
  const Value* view = table.find("shape");
  const Axes extents = view != nullptr ? read_axes(*view, 0, shape) : tensor.shape;
  const std::size_t rank = extents.size();
  if (rank < 1 || rank > TensorMap::kMostAxes) table.fail("a tensor map must have one to five axes");
  const auto given_or = [&](std::string_view key, const Axes& otherwise) {
    const Value* list = table.find(key);
    return list != nullptr ? read_axes(*list, rank, shape) : otherwise;
  };
  const Axes strides =
      given_or("strides", view != nullptr || tensor.strides.empty() ? row_major(extents) : tensor.strides);
  const Axes steps = given_or("steps", Axes(rank, 1));
  const Axes box = read_axes(table.require("box", "a tensor map"), rank, shape);
  if (strides.back() != 1) table.fail("the last stride of a tensor map must be 1");

  map.rank = static_cast<std::uint8_t>(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::size_t listed = rank - 1 - axis;
    map.extents.at(axis) = extents[listed];
    map.box.at(axis) = saturated<std::uint16_t>(box[listed]);
    map.steps.at(axis) = saturated<std::uint8_t>(steps[listed]);
    if (axis == 0) continue;
    map.strides.at(axis - 1) =
        std::min<std::uint64_t>(strides[listed], std::uint64_t{1} << 40U) * byte_size(tensor.type);
  }
}

}  // namespace

argument::Struct read_tensor_map(const Value& table, const Declarations& spec) {
  table.allow_keys({"tensor_map", "box", "shape", "strides", "steps", "swizzle", "nan_fill"}, "a tensor map");
  const Value& named = table.require("tensor_map", "a tensor map");
  const Argument base = read_argument(named, spec);
  const auto* address = std::get_if<argument::Address>(&base);
  if (address == nullptr) named.fail("tensor_map must be a tensor's address, such as \"x\" or \"x + 64\"");
  const Tensor& tensor = spec.tensors[address->tensor];

  TensorMap map{.address = static_cast<std::uint64_t>(address->element) * byte_size(tensor.type),
                .element = element_of(tensor.type)};
  read_geometry(table, tensor, spec.shape, map);
  if (const Value* swizzle = table.find("swizzle")) map.swizzle = read_swizzle(*swizzle, spec.shape);
  if (const Value* fill = table.find("nan_fill")) map.fills_with_nan = fill->as_number(spec.shape) != 0 ? 1 : 0;
  if (const char* rule = broken_rule(map)) table.fail(fmt::format("the driver refuses this tensor map: {}", rule));

  const auto words = std::bit_cast<std::array<std::int64_t, sizeof map / 8>>(map);
  argument::Struct members{{{.value = *address}}};
  for (std::uint32_t i = 1; i < words.size(); ++i) {
    members.fields.push_back({.offset = 8 * i, .value = argument::Integer{words.at(i)}});
  }
  return members;
}

}  // namespace kerneq::spec
