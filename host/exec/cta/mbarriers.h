// Barriers in shared memory, with their phases (PTX ISA, "mbarrier").
//
// One schedule is run, so the protocol must leave no doubt of which phase each arrival and each wait belongs to. If it
// does, the verdict is `unknown`.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "exec/cta/context.h"
#include "exec/memory/shadow.h"

namespace kerneq::exec {

class Mbarriers {
 public:
  using Key = std::pair<AllocationId, std::int64_t>;

  Mbarriers(Context& context, const Shadow& shadow) : context_(context), shadow_(shadow) {}

  void initialize(Lane lane, Key key, std::uint64_t count);
  void invalidate(Key key) { states_.erase(key); }
  /// Returns the phase that it arrived in.
  std::uint64_t arrive(Lane lane, Key key, std::uint64_t count, bool drops_out);
  /// Whether the latest phase with this parity is complete. If so, what it ordered is now ordered before the lane.
  [[nodiscard]] bool test(Lane lane, Key key, std::uint64_t parity);

 private:
  struct Event {
    Agent thread;
    Time time;
    std::uint32_t epoch;
  };
  struct State {
    std::uint64_t expected = 0;
    std::uint64_t pending = 0;
    std::uint64_t phase = 0;
    Clock::Builder passed_on;
    Clock completed;
    /// Of this phase, the last one and the one before. Initialisation counts as a phase.
    std::array<std::vector<Event>, 3> arrivals;
    std::vector<Event> waits;  ///< that the last phase ended
  };

  State& state_of(Lane lane, Key key);
  Event now(Lane lane);
  void require_order(Lane lane, std::span<const Event> events, const Clock& clock, std::optional<Agent> thread);
  void give_up(Lane lane, std::string why);

  Context& context_;
  const Shadow& shadow_;
  absl::flat_hash_map<Key, State> states_;
};

}  // namespace kerneq::exec
