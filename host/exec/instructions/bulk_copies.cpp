// PTX ISA, "cp.async.bulk", "cp.reduce.async.bulk", their tensor forms and their groups.
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "exec/instructions/access.h"
#include "exec/instructions/clusters.h"
#include "exec/instructions/tiles.h"

namespace kerneq::exec {
namespace {

constexpr unsigned kBulkAlignment = 16;
constexpr unsigned kTileAlignment = 128;

/// The assembler cannot check this, since the type is in the tensor map.
bool can_reduce_tile(Update::Op op, Type element) {
  using enum Type;
  const auto is_one_of = [&](std::initializer_list<Type> types) { return std::ranges::count(types, element) > 0; };
  if (op == Update::Op::add) return is_one_of({u32, i32, u64, f32, f16, bf16});
  if (op == Update::Op::min || op == Update::Op::max) return is_one_of({u32, i32, u64, i64, f16, bf16});
  return is_one_of({u32, i32, u64, i64});
}

struct BulkCopy {
  Address shared;
  /// Either a tile, or some bytes at another address.
  std::optional<TileOperand> tile;
  Address other;
  Slot bytes;
  std::optional<Type> type;  ///< of a reduction that is not of a tile
  Update::Op op = Update::Op::plain;
  bool is_store = false;  ///< out of `shared`
  std::optional<Address> mbarrier;
  std::optional<Slot> receivers;
  /// 2 for `.cta_group::2`, whose mbarrier may be in the other CTA of the target's pair.
  unsigned cta_group = 1;

  [[nodiscard]] Tile find_ends(Cta& cta, Strand strand) const {
    const Pointee near = pointee_of(cta, strand, shared);
    if (tile) return find_tile(cta, strand, *tile, near, is_store);
    const std::uint64_t size = cta.number_in(strand, bytes, "the size of a copy");
    if (size % kBulkAlignment != 0) cta.give_up(strand, "a bulk copy whose size is no multiple of 16 bytes");
    Tile ends{pointee_of(cta, strand, other), near};
    ends.type = type.value_or(cta.memory.element_type(ends.global.allocation));
    // One element past the end is enough to show an overrun.
    const std::uint64_t end = std::min(size, cta.plan.layout[near.allocation].bytes + kBulkAlignment);
    for (std::uint64_t at = 0; at < end; at += byte_size(ends.type))
      ends.shared_offsets.push_back(static_cast<std::int64_t>(at));
    ends.global_offsets = ends.shared_offsets;
    return ends;
  }

  [[nodiscard]] Update update(Cta& cta, Strand strand, Type element) const {
    if (op == Update::Op::plain) return {};
    if (tile && !can_reduce_tile(op, element))
      cta.give_up(strand,
                  fmt::format("this reduction of a tile of {} elements, which PTX does not have", type_name(element)));
    if (byte_size(element) < (is_float(element) ? 2 : 4) || (is_float(element) && op >= Update::Op::bit_and))
      cta.give_up(strand, fmt::format("this bulk reduction of {} elements", type_name(element)));
    return reduction_of(op, element);
  }

  /// `near` stands in for `ends.shared`.
  void move(const Tile& ends, const Pointee& near, const AsyncAccess& reader, const AsyncAccess& writer) const {
    const unsigned size = byte_size(ends.type);
    if (is_store) {
      writer.store(ends.global, ends.global_offsets, size, reader.load(near, ends.shared_offsets, size),
                   update(writer.cta, writer.strand, ends.type));
    } else {
      writer.store(near, ends.shared_offsets, size, reader.load(ends.global, ends.global_offsets, size), {});
      writer.store(near, ends.outside, size, std::vector(ends.outside.size(), ends.fill), {});
      writer.store(near, ends.padding, size, std::vector(ends.padding.size(), ends.uninitialized), {});
    }
  }

  void move_and_signal(Cta& cta, Strand strand, const Tile& ends, const Pointee& near, const Pointee& signal) const {
    const AllocationId target = is_store ? ends.global.allocation : near.allocation;
    require_one_cta(cta, strand, target, signal.allocation, cta_group);
    if (is_store && cta.plan.layout[target].rank == cta.rank_of(strand))
      cta.give_up(strand, "a bulk copy from a CTA's shared memory to its own, which PTX leaves undefined");
    const Mbarriers::Key key = mbarrier_at(cta, strand, signal);
    const AsyncAccess access{cta, strand, cta.mbarriers.copier(strand, key), cta.states[strand].clock,
                             AccessKind::bulk_copy};
    move(ends, near, access, access);
    // Only the receiver can wait for the copy, and the sender has to outlast it too.
    if (is_store) {
      cta.memory.lifetimes().use(strand, access.agent, Path::always, cta.rank_of(strand), AccessKind::bulk_copy,
                                 {near.allocation, near.offset, kBulkAlignment});
    }
    cta.mbarriers.complete_bytes(strand, key, ends.bytes());
  }

  void operator()(Cta& cta, Strand strand) const {
    const StrandState& self = cta.sole_state(strand);
    const Tile ends = find_ends(cta, strand);
    if (!mbarrier) {
      const auto access = [&](Aspect aspect) {
        return AsyncAccess{cta, strand, cta.agents().of(aspect, self.thread), self.clock, AccessKind::bulk_copy};
      };
      return move(ends, ends.shared, access(Aspect::bulk_reader), access(Aspect::bulk_writer));
    }
    const Pointee signal = pointee_of(cta, strand, *mbarrier);
    if (!receivers) return move_and_signal(cta, strand, ends, ends.shared, signal);
    const unsigned place_in_group = cta.plan.layout[signal.allocation].rank % cta_group;
    for (const unsigned rank : ranks_in(cta, strand, *receivers)) {
      const unsigned signalled = rank - rank % cta_group + place_in_group;
      if (signalled >= cta.cluster.size) cta.give_up(strand, "a copy for a pair of CTAs that is not whole");
      move_and_signal(cta, strand, ends, in_rank(cta, ends.shared, rank), in_rank(cta, signal, signalled));
    }
  }
};

/// Whether the strands start with a whole warp, in order.
bool starts_with_warp(const Cta& cta, Strands strands) {
  if (strands.size() < kWarpSize || strands[0] % kWarpSize != 0 || strands[kWarpSize - 1] != strands[0] + kWarpSize - 1)
    return false;
  return std::ranges::all_of(strands.first(kWarpSize),
                             [&](Strand strand) { return cta.states[strand].thread == strand; });
}

/// CUTLASS has all 32 threads of a warp store the same tile. The first and the last then stand for those between, which
/// is right as long as they are all ordered after the same things, and wait together.
void store_tiles(const BulkCopy& copy, std::span<const Slot> operands, Cta& cta, Strands strands) {
  while (!strands.empty()) {
    const auto is_uniform = [&](Slot slot) {
      const View view = cta.registers[slot];
      return view.common_tag(strands.first(kWarpSize)) != nullptr && view.common_bits(strands.first(kWarpSize));
    };
    const auto knows_as_much = [&](Strand strand) {
      return cta.states[strand].clock.same_as(cta.states[strands[0]].clock);
    };
    const bool repeats = starts_with_warp(cta, strands) && std::ranges::all_of(operands, is_uniform) &&
                         std::ranges::all_of(strands.first(kWarpSize), knows_as_much);
    const Strands alike = strands.first(repeats ? kWarpSize : 1);
    for (const Strand strand : alike) {
      if (strand == alike.front() || strand == alike.back()) {
        copy(cta, strand);
        continue;
      }
      for (const Aspect aspect : {Aspect::bulk_reader, Aspect::bulk_writer})
        cta.copies.start(cta.agents().of(aspect, cta.sole_state(strand).thread));
    }
    strands = strands.subspan(alike.size());
  }
}

/// See `store_tiles`.
void require_warps_together(Cta& cta, Strands strands, Slot /*out*/) {
  for (std::size_t i = 0; i < strands.size(); ++i) {
    const StrandState& self = cta.states[strands[i]];
    if (self.thread % kWarpSize != kWarpSize - 1 ||
        (i + 1 >= kWarpSize && starts_with_warp(cta, strands.subspan(i + 1 - kWarpSize))))
      continue;
    if (cta.copies.is_in_flight(cta.agents().of(Aspect::bulk_writer, self.thread - 1), self.clock)) {
      cta.note(Path::always, cta.fault(FaultCategory::schedule, strands[i], AccessKind::wait,
                                       "threads of a warp that make bulk stores, and commit or wait for them apart"));
    }
  }
}

void decode_bulk_group(Decoder& d, bool waits) {
  constexpr auto kQueue = Copies::Queue::bulk_copies;
  d.emit.add(action::Compute{require_warps_together});
  if (!waits) {
    return for_each_strand(
        d.emit, [](Cta& cta, Strand strand) { cta.copies.commit(kQueue, cta.sole_state(strand).thread, ++cta.now); });
  }
  for_each_strand(d.emit, [pending = d.immediate(0), only_reads = d.take(Modifier::read)](Cta& cta, Strand strand) {
    StrandState& self = cta.sole_state(strand);
    for (const Aspect aspect : {Aspect::bulk_reader, Aspect::bulk_writer}) {
      const Agent agent = cta.agents().of(aspect, self.thread);
      if (cta.copies.is_in_flight(agent, self.clock)) cta.copies.wait(kQueue, self, pending, agent);
      if (only_reads) break;
    }
  });
}

void decode_bulk_prefetch(Decoder& d, bool of_tile) {
  using term::Op;
  d.take(Modifier::L2);
  d.take(Modifier::global);
  if (of_tile) return;
  const Address start = d.address(0, Space::global, kBulkAlignment, AccessKind::bulk_copy);
  for (const Slot bytes : {d.emit.word(Op::word_add, start.base, start.offset), d.source(1, kWord)}) {
    const Slot is_whole = d.emit.word(Op::word_equal, d.emit.word(Op::word_and, bytes, kBulkAlignment - 1), 0);
    forbid(d.emit, d.emit.complement(is_whole), "a bulk prefetch whose address or size is no multiple of 16 bytes");
  }
}

}  // namespace

void decode_bulk_copy(Decoder& d) {
  if (const auto kind = d.take_any({Modifier::commit_group, Modifier::wait_group}))
    return decode_bulk_group(d, kind == Modifier::wait_group);
  const std::size_t policies = d.take(Modifier::L2_cache_hint) ? 1 : 0;
  const bool of_tile = d.take(Modifier::tensor);
  const Modifier rank =
      of_tile ? d.require_any({Modifier::rank1, Modifier::rank2, Modifier::rank3, Modifier::rank4, Modifier::rank5})
              : Modifier::rank1;
  const TileOperand::Mode mode = of_tile ? take_tile_mode(d) : TileOperand::Mode::tiled;
  if (d.take(Modifier::prefetch)) return decode_bulk_prefetch(d, of_tile);

  // The target's space is named first.
  const auto to = d.take_any({Modifier::global, Modifier::shared, Modifier::shared_cta, Modifier::shared_cluster});
  const Modifier from = d.require_any({Modifier::global, Modifier::shared, Modifier::shared_cta});
  const bool to_global = to == Modifier::global;
  if ((to_global && from == Modifier::global) || !d.take(to_global ? Modifier::bulk_group : Modifier::complete_bytes))
    throw NotModelled{};
  if (!to_global && from != Modifier::global && of_tile) throw NotModelled{};
  const bool multicasts = d.take(Modifier::multicast);
  BulkCopy copy;
  if (of_tile && d.take_any({Modifier::cta_group_1, Modifier::cta_group_2}) == Modifier::cta_group_2)
    copy.cta_group = 2;
  copy.is_store = from != Modifier::global;
  if (d.take(Modifier::reduce)) {
    if (!copy.is_store) throw NotModelled{};
    copy.op = take_reduction(d);
    d.take(Modifier::noftz);
    if (!of_tile) copy.type = d.take_type().element();
  }
  std::size_t next = of_tile ? 2 : 3;
  const std::size_t filter_offsets = d.instruction.has(Modifier::im2col) ? 1 : 0;
  d.expect_operands(next + (to_global ? 0 : 1) + filter_offsets + (multicasts ? 1 : 0) + policies);

  const std::size_t far = copy.is_store ? 0 : 1;
  copy.shared = d.address(1 - far, Space::shared, kBulkAlignment, AccessKind::bulk_copy);
  copy.shared.spans_cluster &= !copy.is_store;
  if (of_tile) {
    copy.shared.part_of = kTileAlignment;
    copy.tile =
        tile_operand(d, far, 1 + static_cast<unsigned>(rank) - static_cast<unsigned>(Modifier::rank1), mode, next + 1);
  } else {
    copy.other = d.address(far, to_global || !copy.is_store ? Space::global : Space::shared, kBulkAlignment,
                           AccessKind::bulk_copy);
    copy.bytes = d.source(2, kWord);
  }
  if (!to_global) copy.mbarrier = d.address(next++, Space::shared, 8, AccessKind::wait);
  if (multicasts) copy.receivers = d.source(next + filter_offsets, {.width = 16});
  if (!to_global || !copy.tile || copy.op != Update::Op::plain) return for_each_strand(d.emit, copy);
  std::vector<Slot> operands = copy.tile->coordinates;
  operands.insert(operands.end(), {copy.shared.base, copy.tile->map.base});
  d.emit.add(
      action::Compute{[=](Cta& cta, Strands strands, Slot /*out*/) { store_tiles(copy, operands, cta, strands); }});
}

}  // namespace kerneq::exec
