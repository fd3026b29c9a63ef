#include "exec/instructions/tiles.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <optional>
#include <utility>

#include "base/tensor_map_rules.h"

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

/// Where a byte of shared memory goes. The pattern follows the address, not the start of the tile.
std::uint64_t swizzled_by(const TensorMap& map, std::uint64_t address) {
  if (map.atomicity == TensorMap::Atomicity::bytes32) return address ^ (address >> 2U & 0x60U);
  if (map.atomicity == TensorMap::Atomicity::bytes64) return address ^ (address >> 1U & 0x40U);
  return swizzled(address, swizzle_span(map));
}

/// Packed values are copied as bytes.
Type element_type(const TensorMap& map) {
  using enum Type;
  constexpr std::array kTypes{u8, u16, u32, i32, u64, i64, f16, f32, f64, bf16, f32, f32, f32, u8, u8, u8};
  return kTypes.at(static_cast<std::size_t>(map.element));
}

/// What about the map is not modelled, or "". A kernel may have changed it since it was encoded.
std::string_view flaw_of(const TensorMap& map, const TileOperand& operand, bool is_store) {
  using Mode = TileOperand::Mode;
  constexpr std::uint64_t kMostElements = 1U << 19U;
  if (map.rank != (operand.mode == Mode::four_rows ? 2 : operand.coordinates.size()))
    return "a tensor copy whose rank is not that of its map";
  if ((map.is_im2col != 0) != (operand.mode == Mode::im2col)) return "a tensor copy whose mode is not that of its map";
  if (map.interleave != 0) return "an interleaved tensor map";
  if (map.element > TensorMap::Element::b6_padded || map.swizzle > TensorMap::Swizzle::bytes128 ||
      map.atomicity > TensorMap::Atomicity::bytes64)
    return "a tensor map with an unknown type or swizzle";
  if (broken_rule(map) != nullptr) return "a tensor map that the driver would refuse";
  if (map.atomicity == TensorMap::Atomicity::bytes32_flipped) return "a swizzle that flips 8 bytes";
  if (map.is_padded() && is_store) return "a store of a tile of padded 4-bit or 6-bit values";
  if (map.is_padded() && map.atomicity == TensorMap::Atomicity::bytes64)
    return "a load of padded values in atoms of 64 bytes";
  if (operand.mode == Mode::four_rows && map.box[1] != 1)
    return "a copy of four rows through a map whose box has several";
  std::uint64_t elements = 1;
  for (std::size_t axis = 0; axis < map.rank && map.is_im2col == 0; ++axis)
    elements *= (map.box[axis] + map.steps[axis] - 1U) / map.steps[axis];
  if (elements > kMostElements) return "a tile that is larger than shared memory";
  if (map.steps[0] != 1) return "a tensor map that steps along its contiguous axis";
  if (map.is_im2col != 0 && map.steps[map.rank - 1] != 1) return "an im2col map that steps over images";
  if (map.swizzle != TensorMap::Swizzle::none && map.row_bytes() != swizzle_span(map))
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

/// Finds a tile's rows, and then their elements.
class TileFinder {
 public:
  TileFinder(Cta& cta, Strand strand, const TileOperand& operand, const TensorMap& map, bool is_store, Tile& tile)
      : cta_(cta),
        drifts_(cta.values.drifts()),
        strand_(strand),
        operand_(operand),
        map_(map),
        is_store_(is_store),
        tile_(tile) {}

  void run() {
    const TileAxis columns = contiguous_axis();
    if (operand_.mode == TileOperand::Mode::tiled) find_rows_of_box();
    if (operand_.mode == TileOperand::Mode::four_rows) find_four_rows();
    if (operand_.mode == TileOperand::Mode::im2col) find_pixels();
    drifts_.align(tile_.global.drift, kChunkBytes);
    if (const std::int64_t start = columns.first * columns.stride; start % kChunkBytes != 0) fail_misaligned(start);
    list_elements(columns);
  }

 private:
  using Position = std::array<std::int64_t, TensorMap::kMostAxes>;

  /// It starts at the coordinate with that number.
  TileAxis axis_at(std::size_t axis, std::size_t number) {
    Value coordinate = cta_.registers[operand_.coordinates[number]][strand_];
    if (!coordinate.is_concrete()) coordinate = {cta_.concrete(strand_, coordinate, 32, "a coordinate of a tile")};
    const std::int64_t first = sign_extend(coordinate.bits, 32);
    if (is_store_ && first < 0) cta_.give_up(strand_, "a store of a tile at a negative coordinate");
    return {first,
            map_.steps[axis],
            (map_.box[axis] + map_.steps[axis] - 1) / map_.steps[axis],
            static_cast<std::int64_t>(map_.extents[axis]),
            static_cast<std::int64_t>(axis == 0 ? byte_size(tile_.type) : map_.strides[axis - 1]),
            coordinate.tag.drift};
  }

  /// Lets the whole tile move along the axis from one instance to the next.
  void move_along(const TileAxis& axis) {
    axis.guard(drifts_);
    // No product of a drift and a stride may wrap.
    const std::int64_t reach = (std::int64_t{1} << 60U) / std::max<std::int64_t>(axis.stride, 1);
    drifts_.confine(axis.drift, -reach, reach);
    tile_.global.drift = drifts_.combine(tile_.global.drift, axis.stride, axis.drift);
  }

  /// For packed values it counts bytes.
  TileAxis contiguous_axis() {
    TileAxis axis = axis_at(0, 0);
    if (const std::int64_t bits = map_.element_bits(); bits < 8) {
      const std::int64_t unit = map_.is_padded() ? 128 : 32;
      if (axis.first % unit != 0) fail_misaligned(axis.first * bits / 8);
      axis.guard(drifts_);
      drifts_.align(axis.drift, unit);
      if (axis.drift != Drift::none)
        axis.drift = drifts_.combine(Drift::none, unit * bits / 8, drifts_.make(atom::Quotient{axis.drift, 0, unit}));
      for (std::int64_t* values : {&axis.first, &axis.count, &axis.extent}) *values = *values * bits / 8;
    }
    move_along(axis);
    return axis;
  }

  void fail_misaligned(std::int64_t start) {
    Fault fault = cta_.fault(FaultCategory::misaligned, strand_, AccessKind::bulk_copy);
    fault.place = {tile_.global.allocation, tile_.global.offset + start,
                   map_.is_padded() ? 16 * map_.element_bits() : 16};
    cta_.fail(Path::always, std::move(fault));
  }

  void add_row(const Position& position) {
    std::optional<std::int64_t>& row = rows_.emplace_back();
    __int128_t offset = 0;
    for (std::size_t axis = 1; axis < map_.rank; ++axis) {
      if (position[axis] < 0 || std::cmp_greater_equal(position[axis], map_.extents[axis])) return;
      offset += __int128_t{position[axis]} * map_.strides[axis - 1];
    }
    if (offset >> 60U != 0) cta_.give_up(strand_, "a tile that is past the end of all memory");
    row = static_cast<std::int64_t>(offset);
  }

  void find_rows_of_box() {
    std::array<TileAxis, TensorMap::kMostAxes> axes;
    std::int64_t count = 1;
    for (std::size_t axis = 1; axis < map_.rank; ++axis) {
      move_along(axes[axis] = axis_at(axis, axis));
      count *= axes[axis].count;
    }
    for (std::int64_t row = 0; row < count; ++row) {
      Position position{};
      std::int64_t rest = row;
      for (std::size_t axis = 1; axis < map_.rank; rest /= axes[axis++].count)
        position[axis] = axes[axis].first + rest % axes[axis].count * axes[axis].step;
      add_row(position);
    }
  }

  /// In every instance the rows must be as far apart as they are here.
  void find_four_rows() {
    const TileAxis first = axis_at(1, 1);
    move_along(first);
    for (std::size_t number = 1; number <= 4; ++number) {
      const TileAxis row = axis_at(1, number);
      row.guard(drifts_);
      drifts_.pin(drifts_.combine(row.drift, -1, first.drift));
      add_row({0, row.first});
      if (is_store_ && rows_.back() && std::ranges::count(rows_, rows_.back()) > 1)
        cta_.give_up(strand_, "a scatter that names a row twice");
    }
  }

  /// The filter's corner goes through the bounding box, row by row and image by image.
  void find_pixels() {
    const std::size_t of_images = map_.rank - 1;
    const auto lowest = [&](std::size_t axis) { return map_.corner(map_.lower_corner, axis); };
    const auto end = [&](std::size_t axis) {
      return static_cast<std::int64_t>(map_.extents[axis]) + map_.corner(map_.upper_corner, axis);
    };
    Position corner{};
    Position offsets{};
    for (std::size_t axis = 1; axis < of_images; ++axis) {
      const TileAxis own = axis_at(axis, axis);
      drifts_.pin(own.drift);
      corner[axis] = own.first;
      if (own.first < lowest(axis) || own.first >= end(axis))
        cta_.give_up(strand_, "an im2col copy that starts outside its bounding box");
      if (operand_.offsets.empty()) continue;
      offsets[axis] =
          static_cast<std::int64_t>(cta_.number_in(strand_, operand_.offsets[axis - 1], "an offset of an im2col copy"));
      if (offsets[axis] >> map_.corner_bits() != 0)
        cta_.give_up(strand_, "an im2col offset that is too large for its rank");
    }
    TileAxis images = axis_at(of_images, of_images);
    corner[of_images] = images.first;
    for (unsigned pixel = 0; pixel < map_.box[1]; ++pixel) {
      Position position{};
      std::ranges::transform(corner, offsets, position.begin(), std::plus{});
      add_row(position);
      images.count = corner[of_images] - images.first + 1;
      std::size_t axis = 1;
      for (; (corner[axis] += map_.steps[axis]) >= end(axis) && axis < of_images; ++axis) corner[axis] = lowest(axis);
    }
    move_along(images);
  }

  void list_elements(const TileAxis& columns) {
    const std::uint64_t start = cta_.plan.layout[tile_.shared.allocation].base + tile_.shared.offset;
    // The bytes of each chunk of shared memory that are not padding.
    const std::int64_t used = map_.is_padded() ? 2 * map_.element_bits() : kChunkBytes;
    std::uint64_t address = start;
    for (const std::optional<std::int64_t>& row : rows_) {
      std::int64_t position = columns.first;
      for (std::int64_t byte = 0; byte < map_.row_bytes(); byte += columns.stride, address += columns.stride) {
        const auto place = static_cast<std::int64_t>(swizzled_by(map_, address) - start);
        if (byte % kChunkBytes >= used) {
          tile_.padding.push_back(place);
          continue;
        }
        if (row && position >= 0 && position < columns.extent) {
          tile_.global_offsets.push_back(*row + position * columns.stride);
          tile_.shared_offsets.push_back(place);
        } else {
          tile_.outside.push_back(place);
        }
        ++position;
      }
    }
  }

  Cta& cta_;
  Drifts& drifts_;
  Strand strand_;
  const TileOperand& operand_;
  const TensorMap& map_;
  bool is_store_;
  Tile& tile_;
  std::vector<std::optional<std::int64_t>> rows_;  ///< where each starts in the tensor, if it is in it
};

}  // namespace

TileOperand::Mode take_tile_mode(Decoder& d) {
  using enum TileOperand::Mode;
  return d
      .take_from<TileOperand::Mode>({{Modifier::tile, tiled},
                                     {Modifier::gather4, four_rows},
                                     {Modifier::scatter4, four_rows},
                                     {Modifier::im2col, im2col},
                                     {Modifier::im2col_no_offs, im2col}})
      .value_or(tiled);
}

TileOperand tile_operand(Decoder& d, std::size_t position, unsigned rank, TileOperand::Mode mode,
                         std::size_t of_offsets) {
  const unsigned count = mode == TileOperand::Mode::four_rows ? 5 : rank;
  const ptx::Operand& brackets = d.operand(position);
  if (brackets.kind != ptx::Operand::Kind::address || brackets.elements.size() != 2 ||
      brackets.elements[1].elements.size() != count)
    d.malformed(fmt::format("needs a tensor map and {} coordinates as operand {}", count, position + 1));
  const ptx::Operand& base = brackets.elements[0];
  std::optional<Space> space;
  if (base.kind == ptx::Operand::Kind::variable)
    space = d.kernel.variables[static_cast<std::size_t>(base.variable)].space;
  constexpr unsigned kMapAlignment = 64;
  TileOperand operand{
      {d.source(base, {.width = 64}), brackets.value, space, 1, AccessKind::read, kMapAlignment}, {}, mode};
  for (const ptx::Operand& coordinate : brackets.elements[1].elements)
    operand.coordinates.push_back(d.source(coordinate, kWord));
  if (d.instruction.has(Modifier::im2col)) {
    for (const ptx::Operand& offset : d.elements(of_offsets, rank - 2))
      operand.offsets.push_back(d.source(offset, bit_type(16)));
  }
  return operand;
}

Tile find_tile(Cta& cta, Strand strand, const TileOperand& operand, const Pointee& shared, bool is_store) {
  const auto [map, tensor] = read_map(cta, strand, operand.map);
  if (const std::string_view flaw = flaw_of(map, operand, is_store); !flaw.empty())
    cta.give_up(strand, std::string(flaw));
  Tile tile{tensor, shared, element_type(map)};
  if (map.fills_with_nan != 0) tile.fill = {low_mask(bit_size(tile.type) - 1)};
  if (map.swizzle != TensorMap::Swizzle::none)
    cta.addressing.rely_on_alignment(shared.allocation, 8 * swizzle_span(map));
  TileFinder(cta, strand, operand, map, is_store, tile).run();
  if (!tile.padding.empty()) {
    Fault fault =
        cta.fault(FaultCategory::uninitialized, strand, AccessKind::bulk_copy, "the padding after packed values");
    fault.place = {shared.allocation, shared.offset + tile.padding.front(), 1};
    tile.uninitialized = cta.marked(term::kTrue, std::move(fault), {}, 8);
  }
  return tile;
}

}  // namespace kerneq::exec
