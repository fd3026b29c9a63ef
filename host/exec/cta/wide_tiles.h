// What cooperative groups keep in reserved shared memory for tiles of several warps: a word for each size of tile, in
// which a warp sets its bit to arrive, and then a slot for each warp's share of a collective.
//
// The library's result is the same whichever warp arrives last, so one order is run, and its slots are not checked for
// races. Only the order that its barriers give to the kernel's own accesses is modelled, with a clock for each warp:
// one for the whole word would also order the tiles that share it.
#pragma once

#include <map>
#include <vector>

#include "exec/cta/context.h"

namespace kerneq::exec {

class WideTiles {
 public:
  static constexpr unsigned kBarriers = 5;
  static constexpr std::int64_t kFirstSlot = 32;
  static constexpr std::int64_t kBytes = kFirstSlot + 8 * std::int64_t{32};

  WideTiles(Context& context, Agent threads_of_cta) : context_(context), threads_of_cta_(threads_of_cta) {}

  /// Sets the bit of the strand's warp, and returns the word as it was. A warp that `offers` has a value for a shuffle.
  std::uint32_t arrive(Strand strand, unsigned barrier, std::uint32_t bit, bool offers);
  void clear(Strand strand, unsigned barrier, std::uint32_t kept);
  /// A poll is for the end of its warp's latest arrival, if its thread has not seen that, and otherwise for an offer.
  [[nodiscard]] bool may_poll(Strand strand, unsigned barrier);
  std::uint32_t poll(Strand strand, unsigned barrier);

  void store(Strand strand, std::int64_t offset, unsigned bytes, const Value& value);
  [[nodiscard]] Value load(Strand strand, std::int64_t offset, unsigned bytes);

 private:
  struct Member {
    bool has_arrived = false;
    bool offers = false;
    std::uint32_t unaware = 0;  ///< the lanes that have not seen its latest arrival end
    Clock released;
    Clock granted;
  };
  struct Tile {
    std::vector<Member> warps;
    unsigned first_warp = 0;  ///< in its CTA
  };
  struct Held {
    Value value;
    unsigned bytes = 0;
  };

  Tile& tile_of(Strand strand, unsigned barrier);
  Member& own(Tile& tile, Strand strand) const;
  [[nodiscard]] static Clock joint(const Tile& tile);
  void acquire(Strand strand, const Clock& clock);
  /// Of a byte of the strand's CTA.
  [[nodiscard]] std::int64_t place(Strand strand, std::int64_t offset) const;

  Context& context_;
  Agent threads_of_cta_;
  std::map<std::pair<unsigned, Agent>, Tile> tiles_;  ///< by barrier and first thread
  std::map<std::int64_t, Held> slots_;
};

}  // namespace kerneq::exec
