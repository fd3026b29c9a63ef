// What a CTA is told, and what it tells, when its launch is run in rounds.
//
// A CTA's run is cut into *legs*, each of which ends when every thread that is left waits for a flag or for the grid,
// or has drawn a ticket from a counter. A leg sees global memory as its round found it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "exec/grid/contents.h"
#include "exec/protocol/fences.h"
#include "exec/protocol/retries.h"

namespace kerneq::exec {

class LockTable;

/// An element of a tensor in a template.
struct Moving {
  std::uint32_t tensor = 0;
  Column column{};
  std::int64_t element = 0;

  bool operator==(const Moving&) const = default;
};

struct Journal {
  /// An access to global memory.
  struct Touch {
    Moving cell;
    std::uint32_t leg = 0;
    Fence event;
    Site site;
    std::optional<Update> update;          ///< none for a read
    std::optional<std::uint64_t> operand;  ///< of an atomic write, if it is a concrete whole element
    bool is_certain = false;               ///< whether it is made on every input
    bool reads_too = false;                ///< of an atomic write: whether it observes the write before it
  };
  struct Ticket {
    std::uint64_t step = 1;
    std::optional<std::uint64_t> limit;  ///< of an `inc`

    auto operator<=>(const Ticket&) const = default;
  };
  struct Wait {
    Moving cell;
    std::uint32_t leg = 0;  ///< that it ends
    Site site;
    Relation relation;
    std::uint64_t other = 0;
    std::optional<Ticket> ticket;
    Fence::Location location;
    std::vector<Fence> reads;  ///< by which its threads went on

    [[nodiscard]] bool is_ended_by(std::uint64_t value) const { return relation.holds(value, other); }
  };

  std::vector<Touch> touches;
  std::vector<Wait> waits;
  Fences fences;
  bool is_parked = false;  ///< at the waits of its last leg
  bool order_is_exact = true;
};

/// A read that is known to race, with what it could have seen instead.
struct Taint {
  std::uint32_t leg = 0;
  bool of_finisher = false;
  std::uint32_t tensor = 0;
  std::int64_t element = 0;
  Span instead;
  Fault race;
  bool always = false;  ///< whatever it could have seen, as when it races with an atomic addition
};

/// Where the legs of a launch end.
enum class Cuts : std::uint8_t { none, at_signals, at_grid_barriers };

struct LegPlan {
  LockTable* locks = nullptr;
  Cuts cuts = Cuts::none;  ///< only signals need a journal of touches
  std::vector<std::span<const Contents>> legs;
  /// For a CTA whose last leg follows a ticket.
  struct Draw {
    std::uint64_t first = 0;
    std::uint64_t count = 0;  ///< of the CTAs that draw from its counter
    bool finishes = false;    ///< whether it draws last; otherwise it stands for any of the others

    auto operator<=>(const Draw&) const = default;
  };
  std::optional<Draw> draw;
  std::span<const Taint> taints;
  bool is_abandoned = false;  ///< whether another CTA has ended without coming to the barrier after its last leg
};

}  // namespace kerneq::exec
