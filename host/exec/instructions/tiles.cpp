#include "exec/instructions/tiles.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

namespace kerneq::exec {
namespace {

constexpr std::int64_t kChunkBytes = 16;

struct MapInMemory {
  TensorMap map;
  Pointee tensor;
};

MapInMemory read_map(Cta& cta, Strand strand, const Address& address) {
  std::array<std::uint64_t, sizeof(TensorMap) / 8> words{};
  std::array<Target, words.size()> targets;
  const Pointee where = pointee_of(cta, strand, address);
  const Space space = cta.plan.layout[where.allocation].space;
  if (space == Space::shared || space == Space::local)
    cta.give_up(strand, "a tensor map that is not in a __grid_constant__ parameter, constant or global memory");
  for (std::size_t i = 0; i < words.size(); ++i)
    targets[i] = {strand, Path::always, where.offset + static_cast<std::int64_t>(8 * i)};
  if (std::cmp_greater(where.offset + sizeof(TensorMap), cta.plan.layout[where.allocation].bytes))
    cta.give_up(strand, "a tensor map of fewer than 128 bytes");
  cta.values.drifts().pin(where.drift);
  std::array<Value, words.size()> values;
  const Delegate delegate{cta.states[strand].thread, &cta.states[strand].clock, Aspect::map_acquired};
  cta.memory.load({.allocation = where.allocation, .each = targets, .delegate = &delegate}, 0, 8, AccessKind::read,
                  values);
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = cta.concrete(strand, values[i], 64, "a tensor map");

  auto map = std::bit_cast<TensorMap>(words);
  if (map.rank == 0) map.rank = 1;  // PTX counts ranks from 0, so a map made of zeros has one axis.
  if (map.seal != TensorMap::kSeal) cta.give_up(strand, "a tensor map whose bytes kerneq did not encode");
  if (map.address % kChunkBytes != 0) cta.give_up(strand, "a tensor map whose address is no multiple of 16 bytes");
  AllocationId tensor = values[0].tag.allocation;
  if (tensor == AllocationId{} || tensor == kAnyAllocation)
    tensor = cta.plan.layout.nearest(Space::global, map.address);
  if (cta.plan.layout[tensor].space != Space::global) cta.give_up(strand, "a tensor map of memory that is not global");
  return {map, {tensor, static_cast<std::int64_t>(map.address - cta.plan.layout[tensor].base)}};
}

unsigned swizzle_span(const TensorMap& map) { return 16U << static_cast<unsigned>(map.swizzle); }

Type element_type(const TensorMap& map) {
  using enum Type;
  constexpr std::array kTypes{u8, u16, u32, i32, u64, i64, f16, f32, f64, bf16, f32, f32, f32};
  return kTypes.at(static_cast<std::size_t>(map.element));
}

/// What about the map is not modelled, or "". A kernel may have changed it since it was encoded.
std::string_view flaw_of(const TensorMap& map, std::size_t rank) {
  constexpr std::uint64_t kLongestBox = 256;
  constexpr std::uint64_t kMostElements = 1U << 18U;
  if (map.rank != rank) return "a tensor copy whose rank is not that of its map";
  if (map.interleave != 0) return "an interleaved tensor map";
  if (map.element > TensorMap::Element::tf32_ftz || map.swizzle > TensorMap::Swizzle::bytes128)
    return "a tensor map with an unknown type or swizzle";
  std::uint64_t elements = 1;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::uint64_t stride = axis == 0 ? 0 : map.strides[axis - 1];
    if (map.box[axis] == 0 || map.box[axis] > kLongestBox || map.steps[axis] == 0 || map.extents[axis] == 0 ||
        map.extents[axis] > std::uint64_t{1} << 32U || stride % kChunkBytes != 0 || stride >> 40U != 0)
      return "a tensor map that the driver would refuse";
    elements *= (map.box[axis] + map.steps[axis] - 1U) / map.steps[axis];
  }
  const unsigned row_bytes = map.box[0] * byte_size(element_type(map));
  if (row_bytes % kChunkBytes != 0 || map.address % kChunkBytes != 0)
    return "a tensor map that the driver would refuse";
  if (elements > kMostElements) return "a tile that is larger than shared memory";
  if (map.steps[0] != 1) return "a tensor map that steps along its contiguous axis";
  if (map.swizzle != TensorMap::Swizzle::none && row_bytes != swizzle_span(map))
    return "a swizzled tile whose rows are not as long as its swizzle";
  return {};
}

/// One axis of a tile: the positions `first + i * step`, for i below `count`.
struct TileAxis {
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t count = 1;
  std::int64_t extent = 1;
  std::int64_t stride = 0;  ///< in bytes
  Drift drift = Drift::none;

  /// A tile that is cut by an edge of the tensor is like no other on this axis.
  void guard(Drifts& drifts) const {
    const std::int64_t last = first + (count - 1) * step;
    using Limits = std::numeric_limits<std::int32_t>;
    drifts.confine(drift, Limits::min() - first, Limits::max() - first);
    if (first >= extent) return drifts.confine(drift, extent - first, Limits::max() - first);
    if (first < 0 || last >= extent) return drifts.pin(drift);
    drifts.confine(drift, -first, extent - 1 - last);
  }
};

void list_elements(Cta& cta, Strand strand, std::span<const TileAxis> axes, unsigned span, Tile& tile) {
  const std::uint64_t start = cta.plan.layout[tile.shared.allocation].base + tile.shared.offset;
  std::int64_t elements = 1;
  for (const TileAxis& axis : axes) elements *= axis.count;
  const TileAxis& inner = axes.front();
  for (std::int64_t row = 0; row < elements / inner.count; ++row) {
    bool is_inside = true;
    __int128_t offset = 0;
    std::int64_t rest = row;
    for (const TileAxis& axis : axes.subspan(1)) {
      const std::int64_t position = axis.first + rest % axis.count * axis.step;
      rest /= axis.count;
      is_inside &= position >= 0 && position < axis.extent;
      offset += __int128_t{position} * axis.stride;
    }
    if (is_inside && offset >> 60U != 0) cta.give_up(strand, "a tile that is past the end of all memory");
    for (std::int64_t i = 0; i < inner.count; ++i) {
      const auto place =
          static_cast<std::int64_t>(swizzled(start + (row * inner.count + i) * inner.stride, span) - start);
      if (const std::int64_t position = inner.first + i; is_inside && position >= 0 && position < inner.extent) {
        tile.global_offsets.push_back(static_cast<std::int64_t>(offset) + position * inner.stride);
        tile.shared_offsets.push_back(place);
      } else {
        tile.outside.push_back(place);
      }
    }
  }
}

}  // namespace

Tile find_tile(Cta& cta, Strand strand, const TileOperand& operand, const Pointee& shared, bool is_store) {
  const auto [map, tensor] = read_map(cta, strand, operand.map);
  if (const std::string_view flaw = flaw_of(map, operand.coordinates.size()); !flaw.empty())
    cta.give_up(strand, std::string(flaw));
  Tile tile{tensor, shared, element_type(map)};
  if (map.fills_with_nan != 0) tile.fill = {low_mask(bit_size(tile.type) - 1)};

  Drifts& drifts = cta.values.drifts();
  std::vector<TileAxis> axes;
  for (std::size_t i = 0; i < map.rank; ++i) {
    Value coordinate = cta.registers[operand.coordinates[i]][strand];
    if (!coordinate.is_concrete()) coordinate = {cta.concrete(strand, coordinate, 32, "a coordinate of a tile")};
    const TileAxis& axis = axes.emplace_back(
        TileAxis{sign_extend(coordinate.bits, 32), map.steps[i], (map.box[i] + map.steps[i] - 1) / map.steps[i],
                 static_cast<std::int64_t>(map.extents[i]),
                 static_cast<std::int64_t>(i == 0 ? byte_size(tile.type) : map.strides[i - 1]), coordinate.tag.drift});
    if (is_store && axis.first < 0) cta.give_up(strand, "a store of a tile at a negative coordinate");
    axis.guard(drifts);
    // No product of a drift and a stride may wrap.
    const std::int64_t reach = (std::int64_t{1} << 60U) / std::max<std::int64_t>(axis.stride, 1);
    drifts.confine(axis.drift, -reach, reach);
    tile.global.drift = drifts.combine(tile.global.drift, axis.stride, axis.drift);
  }
  drifts.align(tile.global.drift, kChunkBytes);
  if (const std::int64_t start = axes[0].first * axes[0].stride; start % kChunkBytes != 0) {
    Fault fault = cta.fault(FaultCategory::misaligned, strand, AccessKind::bulk_copy);
    fault.place = {tensor.allocation, tensor.offset + start, kChunkBytes};
    cta.fail(Path::always, std::move(fault));
  }
  const unsigned span = swizzle_span(map);
  if (map.swizzle != TensorMap::Swizzle::none) cta.addressing.rely_on_alignment(shared.allocation, 8 * span);
  list_elements(cta, strand, axes, span, tile);
  return tile;
}

}  // namespace kerneq::exec
