#include "exec/cta/mbarriers.h"

namespace kerneq::exec {

void Mbarriers::give_up(Lane lane, std::string why) {
  context_.fail(Path::always, context_.fault(Trouble::unmodelled, lane, Deed::wait, std::move(why)));
}

Mbarriers::Event Mbarriers::now(Lane lane) { return {context_.strands[lane].thread, context_.now, shadow_.epoch()}; }

void Mbarriers::require_order(Lane lane, std::span<const Event> events, const Clock& clock,
                              std::optional<Agent> thread) {
  for (const Event& event : events) {
    if (event.epoch != shadow_.epoch() || event.thread == thread || clock.covers(event.thread, event.time)) continue;
    give_up(lane, "a use of an mbarrier that nothing ties to one of its phases");
  }
}

Mbarriers::State& Mbarriers::state_of(Lane lane, Key key) {
  if (!states_.contains(key)) give_up(lane, "a use of an mbarrier that is not initialised");
  return states_.at(key);
}

void Mbarriers::initialize(Lane lane, Key key, std::uint64_t count) {
  if (!states_.try_emplace(key, State{.expected = count, .pending = count, .arrivals = {{{}, {now(lane)}, {}}}})
           .second) {
    give_up(lane, "an mbarrier that is initialised twice");
  }
}

std::uint64_t Mbarriers::arrive(Lane lane, Key key, std::uint64_t count, bool drops_out) {
  State& state = state_of(lane, key);
  const Strand& strand = context_.strands[lane];
  require_order(lane, state.arrivals[1], strand.clock, strand.thread);
  if (count > state.pending || count == 0) give_up(lane, "more arrivals at an mbarrier than it expects");
  state.arrivals[0].push_back(now(lane));
  state.passed_on.learn(strand.clock);
  state.passed_on.learn(strand.thread, ++context_.now);
  state.expected -= drops_out ? count : 0;
  state.pending -= count;
  if (state.pending > 0) return state.phase;

  // A waiter that could be a whole phase late would miss the one that it waits for.
  state.completed = std::exchange(state.passed_on, {}).build();
  require_order(lane, std::exchange(state.waits, {}), state.completed, std::nullopt);
  state.arrivals = {{{}, std::move(state.arrivals[0]), std::move(state.arrivals[1])}};
  state.pending = state.expected;
  ++context_.progress;
  return state.phase++;
}

bool Mbarriers::test(Lane lane, Key key, std::uint64_t parity) {
  State& state = state_of(lane, key);
  if (state.phase % 2 == parity % 2) return false;
  // And one that could be a whole phase early would not wait at all.
  Strand& strand = context_.strands[lane];
  require_order(lane, state.arrivals[state.phase == 0 ? 1 : 2], strand.clock, strand.thread);
  state.waits.push_back(now(lane));
  Clock::Builder builder;
  builder.learn(strand.clock);
  builder.learn(state.completed);
  strand.clock = builder.build();
  return true;
}

}  // namespace kerneq::exec
