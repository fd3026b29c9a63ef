// PTX ISA, "tensormap.replace", "tensormap.cp_fenceproxy" and "fence.proxy".
#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstddef>

#include "base/tensor_map.h"
#include "exec/instructions/access.h"
#include "exec/instructions/asynchronous.h"

namespace kerneq::exec {
namespace {

constexpr unsigned kMapBytes = sizeof(TensorMap);

Address part_of_map(Address map, std::size_t offset, unsigned bytes, AccessKind access_kind) {
  map.offset += static_cast<std::int64_t>(offset);
  map.bytes = bytes;
  map.access_kind = access_kind;
  return map;
}

/// A narrow field is written with the rest of its word, so that its array need not be shadowed byte by byte.
void replace_field(Emitter& emit, const Address& map, std::size_t offset, Slot value) {
  if (value.width < 32) {
    const Slot old = emit_load(emit, part_of_map(map, offset / 4 * 4, 4, AccessKind::read));
    const unsigned below = offset % 4 * 8;
    if (below > 0) value = emit.concat(value, emit.extract(old, 0, below));
    if (value.width < 32) value = emit.concat(emit.extract(old, value.width, 32 - value.width), value);
  }
  emit_store(emit, part_of_map(map, offset / 4 * 4, value.width / 8, AccessKind::write), {value});
}

/// The instruction numbers the types in another order than the driver.
std::uint64_t element_of_code(std::uint64_t code) {
  using enum TensorMap::Element;
  constexpr std::array kElements{u8,      u16, u32,  i32,  u64,      i64, f16,       f32,
                                 f32_ftz, f64, bf16, tf32, tf32_ftz, b4,  b4_padded, b6_padded};
  if (code >= kElements.size()) throw NotModelled{};
  return static_cast<std::uint64_t>(kElements[code]);
}

void decode_replace(Decoder& d) {
  struct Field {
    Modifier name;
    std::size_t offset;
    unsigned bytes;
    unsigned count = 0;  ///< if there is one for each axis
  };
  constexpr unsigned kAxes = TensorMap::kMostAxes;
  d.require(Modifier::tile, Modifier::b1024);
  const Address map = d.address(0, d.take_space(), kMapBytes, AccessKind::write);
  const OperandType type = d.take_type();
  for (const Field& field : {Field{Modifier::global_address, offsetof(TensorMap, address), 8},
                             Field{Modifier::rank, offsetof(TensorMap, rank), 1},
                             Field{Modifier::box_dim, offsetof(TensorMap, box), 2, kAxes},
                             Field{Modifier::global_dim, offsetof(TensorMap, extents), 8, kAxes},
                             Field{Modifier::global_stride, offsetof(TensorMap, strides), 8, kAxes - 1},
                             Field{Modifier::element_stride, offsetof(TensorMap, steps), 1, kAxes},
                             Field{Modifier::elemtype, offsetof(TensorMap, element), 1},
                             Field{Modifier::interleave_layout, offsetof(TensorMap, interleave), 1},
                             Field{Modifier::swizzle_mode, offsetof(TensorMap, swizzle), 1},
                             Field{Modifier::swizzle_atomicity, offsetof(TensorMap, atomicity), 1},
                             Field{Modifier::fill_mode, offsetof(TensorMap, fills_with_nan), 1}}) {
    if (!d.take(field.name)) continue;
    d.expect_operands(field.count > 0 ? 3 : 2);
    const std::uint64_t axis = field.count > 0 ? d.immediate(1) : 0;
    if (axis > 0 && axis >= field.count) throw NotModelled{};
    Slot value = d.source(d.operand_count() - 1, type);
    if (field.name == Modifier::elemtype) value = d.emit.constant(32, element_of_code(d.immediate(1)));
    if (field.name == Modifier::rank) value = d.emit.word(term::Op::word_add, value, 1);
    // A kernel may make a map out of zeros. It may then leave out the fields that are 0, but never a step.
    if (field.name == Modifier::element_stride)
      replace_field(d.emit, map, offsetof(TensorMap, seal), d.emit.constant(64, TensorMap::kSeal));
    const unsigned width = 8 * field.bytes;
    if (width < value.width) {
      const Slot too_large = d.emit.word(term::Op::less_unsigned, d.emit.constant(value.width, low_mask(width)), value);
      value = d.emit.undefined_if(too_large, value, "a number that is too large for its field of a tensor map");
    }
    return replace_field(d.emit, map, field.offset + axis * field.bytes, d.emit.resize(value, width));
  }
  throw NotModelled{};
}

void decode_copy_and_release(Decoder& d) {
  d.require(Modifier::global, Modifier::tensormap_generic, Modifier::release);
  if (d.take_space() != Space::shared) throw NotModelled{};
  d.take_scope();
  d.drop({Modifier::sync, Modifier::aligned});
  d.expect_operands(3);
  if (d.immediate(2) != kMapBytes) d.malformed("copies 128 bytes");
  const Address to = d.address(0, Space::global, kMapBytes, AccessKind::write);
  const Address from = d.address(1, Space::shared, kMapBytes, AccessKind::read);
  std::vector<Slot> words(kMapBytes / 8);
  for (Slot& word : words) word = d.emit.temporary(64);
  // It is one operation of the warp, which the first thread carries out.
  const auto copy = [=](Cta& cta, const Warp& warp) {
    const Strands first(&warp.strands[std::countr_zero(warp.present)], 1);
    load(cta, first, from, words);
    store(cta, first, to, words, {});
    cta.memory.shadow().proxies().fence(cta.sole_state(first[0]), Aspect::map_released);
  };
  d.emit.add(action::Collective{d.emit.constant(32, ~0U), fmt::format("{}", static_cast<const void*>(&d.instruction)),
                                true, copy});
}

}  // namespace

void decode_tensor_map(Decoder& d) {
  if (d.take(Modifier::replace)) return decode_replace(d);
  d.require(Modifier::cp_fenceproxy);
  decode_copy_and_release(d);
}

void decode_proxy_fence(Decoder& d) {
  const auto fence = [&](Aspect to) {
    for_each_strand(d.emit,
                    [to](Cta& cta, Strand strand) { cta.memory.shadow().proxies().fence(cta.sole_state(strand), to); });
  };
  if (d.take(Modifier::async)) {
    const auto space = d.take_space();
    if (space != Space::global) fence(Aspect::shared_fenced);
    if (space != Space::shared) fence(Aspect::global_fenced);
    return;
  }
  d.require(Modifier::tensormap_generic);
  d.take_scope();
  if (d.take(Modifier::release)) return fence(Aspect::map_released);
  d.require(Modifier::acquire);
  d.emit.assume("a fence that acquires a tensor map names the map that is then used");
  for_each_strand(d.emit, [map = d.address(0, std::nullopt, 1, AccessKind::read)](Cta& cta, Strand strand) {
    static_cast<void>(pointee_of(cta, strand, map));
    cta.memory.shadow().proxies().pass_on(cta.sole_state(strand), Aspect::map_released, Aspect::map_acquired);
  });
}

}  // namespace kerneq::exec
