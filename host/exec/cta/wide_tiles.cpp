#include "exec/cta/wide_tiles.h"

#include <algorithm>

#include "exec/cta/code.h"

namespace kerneq::exec {

WideTiles::Tile& WideTiles::tile_of(Strand strand, unsigned barrier) {
  const Agent thread = context_.sole_state(strand, "a collective of a tile of several warps").thread;
  const Agent threads = 2 * kWarpSize << barrier;
  const Agent within = thread % threads_of_cta_;
  Tile& tile = tiles_[{barrier, thread - within % threads}];
  tile.warps.resize(threads / kWarpSize);
  tile.first_warp = (within - within % threads) / kWarpSize;
  return tile;
}

WideTiles::Member& WideTiles::own(Tile& tile, Strand strand) const {
  return tile.warps[context_.states[strand].thread % threads_of_cta_ / kWarpSize - tile.first_warp];
}

Clock WideTiles::joint(const Tile& tile) {
  Clock::Builder builder;
  for (const Member& warp : tile.warps) builder.learn(warp.released);
  return builder.build();
}

void WideTiles::acquire(Strand strand, const Clock& clock) {
  Clock::Builder builder;
  builder.learn(context_.states[strand].clock);
  builder.learn(clock);
  context_.states[strand].clock = builder.build();
}

std::uint32_t WideTiles::arrive(Strand strand, unsigned barrier, std::uint32_t bit, bool offers) {
  Tile& tile = tile_of(strand, barrier);
  Member& warp = own(tile, strand);
  const StrandState& self = context_.states[strand];
  if (warp.has_arrived || bit != 1U << self.thread % threads_of_cta_ / kWarpSize)
    context_.give_up(strand, "an arrival at a tile's barrier that cooperative groups would not make");
  std::uint32_t old = 0;
  for (unsigned i = 0; i < tile.warps.size(); ++i) old |= tile.warps[i].has_arrived ? 1U << (tile.first_warp + i) : 0;
  warp = {true, offers, ~0U, self.clock.with(self.thread, ++context_.now)};
  ++context_.progress;
  if (!offers && std::ranges::all_of(tile.warps, &Member::has_arrived)) acquire(strand, joint(tile));
  return old;
}

void WideTiles::clear(Strand strand, unsigned barrier, std::uint32_t kept) {
  Tile& tile = tile_of(strand, barrier);
  if (std::ranges::none_of(tile.warps, &Member::has_arrived)) return;
  const Clock all = joint(tile);
  for (unsigned i = 0; i < tile.warps.size(); ++i) {
    Member& warp = tile.warps[i];
    if (warp.has_arrived && (kept >> (tile.first_warp + i) & 1U) == 0) warp = {.unaware = warp.unaware, .granted = all};
  }
  ++context_.progress;
}

bool WideTiles::may_poll(Strand strand, unsigned barrier) {
  Tile& tile = tile_of(strand, barrier);
  const Member& warp = own(tile, strand);
  const bool is_unaware = (warp.unaware >> context_.states[strand].thread % kWarpSize & 1U) != 0;
  return is_unaware ? !warp.has_arrived : std::ranges::any_of(tile.warps, &Member::offers);
}

std::uint32_t WideTiles::poll(Strand strand, unsigned barrier) {
  Tile& tile = tile_of(strand, barrier);
  Member& warp = own(tile, strand);
  if (const std::uint32_t lane = 1U << context_.states[strand].thread % kWarpSize; (warp.unaware & lane) != 0) {
    warp.unaware &= ~lane;
    acquire(strand, warp.granted);
    return 0;
  }
  std::uint32_t offers = 0;
  for (unsigned i = 0; i < tile.warps.size(); ++i) {
    if (!tile.warps[i].offers) continue;
    offers |= 1U << (tile.first_warp + i);
    acquire(strand, tile.warps[i].released);
  }
  return offers;
}

std::int64_t WideTiles::place(Strand strand, std::int64_t offset) const {
  return context_.sole_state(strand, "a collective of a tile of several warps").thread / threads_of_cta_ * kBytes +
         offset;
}

void WideTiles::store(Strand strand, std::int64_t offset, unsigned bytes, const Value& value) {
  const std::int64_t at = place(strand, offset);
  auto first = slots_.lower_bound(at);
  if (first != slots_.begin() && std::prev(first)->first + std::prev(first)->second.bytes > at) --first;
  slots_.erase(first, slots_.lower_bound(at + bytes));
  slots_[at] = {context_.values.settled(value), bytes};
}

Value WideTiles::load(Strand strand, std::int64_t offset, unsigned bytes) {
  const std::int64_t at = place(strand, offset);
  if (const auto next = slots_.upper_bound(at); next != slots_.begin()) {
    const auto& [start, held] = *std::prev(next);
    if (at + bytes <= start + held.bytes)
      return context_.values.extract(held.value, 8 * held.bytes, 8 * (at - start), 8 * bytes);
  }
  if (bytes == 1) {
    Fault unset = context_.fault(FaultCategory::unmodelled, strand, AccessKind::read,
                                 "reserved shared memory that cooperative groups have not written");
    return context_.marked(term::kTrue, std::move(unset), {}, 8);
  }
  const Value low = load(strand, offset, bytes / 2);
  return context_.values.concat(load(strand, offset + bytes / 2, bytes / 2), 4 * bytes, low, 4 * bytes);
}

}  // namespace kerneq::exec
