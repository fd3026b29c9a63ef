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

TensorMap::Atomicity read_atomicity(const Value& value, const Shape& shape) {
  switch (value.as_integer(shape)) {
    case 16: return TensorMap::Atomicity::bytes16;
    case 32: return TensorMap::Atomicity::bytes32;
    case 64: return TensorMap::Atomicity::bytes64;
    default: value.fail("atomicity must be 16, 32 or 64 bytes");
  }
}

/// A check file counts a packed row in bytes, as its tensor does, and a map counts its values.
void read_packing(const Value& value, const Tensor& tensor, TensorMap& map) {
  using enum TensorMap::Element;
  const std::string name = value.as_string();
  if (name != "b4x16" && name != "b4x16_p64" && name != "b6x16_p32")
    value.fail(R"(packed must be "b4x16", "b4x16_p64" or "b6x16_p32")");
  if (byte_size(tensor.type) != 1) value.fail("packed values must be in a tensor of bytes");
  map.element = name == "b4x16" ? b4 : name == "b4x16_p64" ? b4_padded : b6_padded;
  const auto values_in = [&](std::uint64_t bytes) {
    bytes = std::min(bytes, std::uint64_t{1} << 40U);
    if (8 * bytes % map.element_bits() != 0) value.fail(fmt::format("a row of {} bytes ends within a value", bytes));
    return 8 * bytes / map.element_bits();
  };
  map.extents[0] = values_in(map.extents[0]);
  map.box[0] = saturated<std::uint16_t>(values_in(map.box[0]));
}

void read_im2col_box(const Value& table, const Shape& shape, TensorMap& map) {
  const Value& listed = table.require("box", "a tensor map");
  const Axes box = read_axes(listed, 0, shape);
  if (box.size() != 2) listed.fail("the box of an im2col map is [pixels, channels]");
  map.is_im2col = 1;
  map.box = {saturated<std::uint16_t>(box[1]), saturated<std::uint16_t>(box[0])};
  const auto corner = [&](std::string_view key) {
    const Value& list = table.require(key, "an im2col map");
    Axes offsets = read_axes(list, 0, shape);
    if (offsets.size() + 2 != map.rank)
      list.fail(fmt::format("{} needs an entry for each axis between the images and the channels", key));
    return offsets;
  };
  const Axes lower = corner("lower_corner");
  const Axes upper = corner("upper_corner");
  for (unsigned axis = 1; axis <= lower.size(); ++axis) {
    if (!set_corners(map, axis, lower[lower.size() - axis], upper[upper.size() - axis]))
      table.fail(fmt::format("the driver refuses this tensor map: {}", kCornerRule));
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
  const bool is_im2col = table.find("lower_corner") != nullptr || table.find("upper_corner") != nullptr;
  const Axes box = is_im2col ? Axes(rank) : read_axes(table.require("box", "a tensor map"), rank, shape);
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
  if (is_im2col) read_im2col_box(table, shape, map);
}

}  // namespace

argument::Struct read_tensor_map(const Value& table, const Declarations& spec) {
  table.allow_keys({"tensor_map", "box", "shape", "strides", "steps", "swizzle", "atomicity", "nan_fill", "packed",
                    "lower_corner", "upper_corner"},
                   "a tensor map");
  const Value& named = table.require("tensor_map", "a tensor map");
  const Argument base = read_argument(named, spec);
  const auto* address = std::get_if<argument::Address>(&base);
  if (address == nullptr) named.fail("tensor_map must be a tensor's address, such as \"x\" or \"x + 64\"");
  const Tensor& tensor = spec.tensors[address->tensor];

  TensorMap map{.address = static_cast<std::uint64_t>(address->element) * byte_size(tensor.type),
                .element = element_of(tensor.type)};
  read_geometry(table, tensor, spec.shape, map);
  if (const Value* swizzle = table.find("swizzle")) map.swizzle = read_swizzle(*swizzle, spec.shape);
  if (const Value* atomicity = table.find("atomicity")) map.atomicity = read_atomicity(*atomicity, spec.shape);
  if (const Value* packed = table.find("packed")) read_packing(*packed, tensor, map);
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
