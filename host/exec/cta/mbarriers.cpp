#include "exec/cta/mbarriers.h"

#include <algorithm>
#include <utility>

namespace kerneq::exec {
namespace {

/// Of arrivals, and of bytes.
constexpr std::uint64_t kLargestCount = (1U << 20U) - 1;

}  // namespace

void Mbarriers::doubt(Lane lane) {
  context_.note(Path::always, context_.fault(Trouble::schedule, lane, Deed::wait,
                                             "a use of an mbarrier that nothing ties to one of its phases"));
}

bool Mbarriers::have_happened(std::span<const Event> events, const Clock& clock, std::optional<Agent> thread) const {
  const Agents agents = context_.agents();
  return std::ranges::all_of(events, [&](const Event& event) {
    if (event.epoch != shadow_.epoch() || event.agent == thread || clock.covers(event.agent, event.time)) return true;
    return event.agent < context_.thread_count && (clock.covers(agents.of(Aspect::passed, event.agent), event.time) ||
                                                   clock.covers(agents.multiplier(event.agent), event.time));
  });
}

Mbarriers::State& Mbarriers::state_of(Lane lane, Key key) {
  const auto found = states_.find(key);
  if (found == states_.end()) context_.give_up(lane, "a use of an mbarrier that is not initialised");
  return found->second;
}

void Mbarriers::initialize(Lane lane, Key key, std::uint64_t count) {
  if (count == 0 || count > kLargestCount) context_.give_up(lane, "an mbarrier whose count is not 1 to 2^20 - 1");
  const auto [state, is_new] = states_.try_emplace(key);
  if (!is_new) context_.give_up(lane, "an mbarrier that is initialised twice");
  state->second.copier = context_.agents().mbarrier(numbers_.try_emplace(key, numbers_.size()).first->second);
  state->second.expected = state->second.pending = count;
  state->second.earlier[0] = {now(context_.strands[lane].thread)};
}

void Mbarriers::invalidate(Lane lane, Key key) {
  const auto found = states_.find(key);
  if (found == states_.end() && !numbers_.contains(key))
    context_.give_up(lane, "a use of an mbarrier that is not initialised");
  if (found == states_.end()) return;
  const auto is_copy = [&](const Event& event) { return event.agent == found->second.copier; };
  if (std::ranges::any_of(found->second.phase.events, is_copy)) doubt(lane);
  const Strand& strand = context_.strands[lane];
  if (!have_happened(found->second.waits, strand.clock, strand.thread)) doubt(lane);
  states_.erase(found);
}

/// What could come before the last phase is complete could be counted in it.
Mbarriers::State& Mbarriers::take_part(Lane lane, Key key) {
  State& state = state_of(lane, key);
  const Strand& strand = context_.strands[lane];
  if (!have_happened(state.earlier[0], strand.clock, strand.thread)) doubt(lane);
  if (!state.phase.thread) state.phase.thread = strand.thread;
  state.phase.has_several_threads |= state.phase.thread != strand.thread;
  return state;
}

/// The phase needs what the lane does now, so no arrival that is ordered before that can be the last.
void Mbarriers::follow(Lane lane, State& state) {
  const Strand& strand = context_.strands[lane];
  std::erase_if(state.phase.not_last, [&](const Event& arrival) {
    return have_happened({&arrival, 1}, strand.clock, strand.thread);
  });
}

void Mbarriers::count_arrivals(Lane lane, State& state, std::uint64_t count) {
  if (count > state.pending || count == 0) context_.give_up(lane, "more arrivals at an mbarrier than it expects");
  state.pending -= count;
  complete_if_due(lane, state);
}

std::uint64_t Mbarriers::arrive(Lane lane, Key key, std::uint64_t count, bool drops_out, bool may_complete) {
  State& state = take_part(lane, key);
  const Strand& strand = context_.strands[lane];
  follow(lane, state);
  if (!may_complete) state.phase.not_last.push_back(now(strand.thread));
  state.phase.events.push_back(now(strand.thread));
  state.phase.passed_on.learn(strand.clock);
  state.phase.passed_on.learn(strand.thread, ++context_.now);
  state.expected -= drops_out ? count : 0;
  const std::uint64_t number = state.number;
  count_arrivals(lane, state, count);
  return number;
}

void Mbarriers::arrive_after_copies(Lane lane, Key key, bool is_expected) {
  State& state = take_part(lane, key);
  const Strand& strand = context_.strands[lane];
  const Agents agents = context_.agents();
  state.phase.events.push_back(now(agents.copier(strand.thread)));
  if (!is_expected) state.phase.promises.push_back(now(strand.thread));
  state.phase.passed_on.learn(agents.copier(strand.thread), ++context_.now);
  state.phase.passed_on.learn(agents.of(Aspect::passed, strand.thread), context_.now);
  if (!is_expected) return;
  follow(lane, state);
  state.phase.passed_on.learn(strand.clock);
  count_arrivals(lane, state, 1);
}

void Mbarriers::expect_bytes(Lane lane, Key key, std::uint64_t bytes) {
  State& state = take_part(lane, key);
  state.bytes += static_cast<std::int64_t>(bytes);
  if (std::cmp_greater(state.bytes, kLargestCount))
    context_.give_up(lane, "an mbarrier that expects over 2^20 - 1 bytes");
  state.phase.promises.push_back(now(context_.strands[lane].thread));
  complete_if_due(lane, state);
}

void Mbarriers::complete_bytes(Lane lane, Key key, std::uint64_t bytes) {
  State& state = take_part(lane, key);
  state.bytes -= static_cast<std::int64_t>(bytes);
  if (std::cmp_greater(-state.bytes, kLargestCount))
    context_.give_up(lane, "an mbarrier that gets over 2^20 - 1 bytes early");
  follow(lane, state);
  state.phase.events.push_back(now(state.copier));
  state.phase.passed_on.learn(state.copier, ++context_.now);
  state.phase.passed_on.learn(context_.agents().of(Aspect::passed, context_.strands[lane].thread), context_.now);
  complete_if_due(lane, state);
}

void Mbarriers::complete_if_due(Lane lane, State& state) {
  if (state.pending > 0 || state.bytes != 0) return;
  if (!state.phase.not_last.empty())
    context_.give_up(lane, "an arrival with .noComplete that may complete its phase, which PTX leaves undefined");
  Phase phase = std::exchange(state.phase, {});
  state.completed = phase.passed_on.build();
  state.last_waiter = {{}, state.completed};
  // A promise that no arrival follows could come too late. Within one thread, this schedule is the worst for that.
  const auto is_in_time = [&](const Event& promise) {
    return promise.epoch != shadow_.epoch() || state.completed.covers(promise.agent, promise.time);
  };
  if (phase.has_several_threads && !std::ranges::all_of(phase.promises, is_in_time)) doubt(lane);
  // A waiter that could be a whole phase late would miss the one that it waits for.
  if (!have_happened(std::exchange(state.waits, {}), state.completed, std::nullopt)) doubt(lane);
  state.earlier = {std::move(phase.events), std::move(state.earlier[0])};
  state.pending = state.expected;
  ++state.number;
  ++context_.progress;
}

std::uint64_t Mbarriers::parity_of(Lane lane, Key key, std::uint64_t operand, bool is_parity) {
  if (is_parity && operand > 1) context_.give_up(lane, "a parity that is neither 0 nor 1, which PTX leaves undefined");
  if (!is_parity && state_of(lane, key).number - operand > 1)
    context_.give_up(lane,
                     "a wait for a phase that is neither the current one nor the last, which PTX leaves undefined");
  return operand % 2;
}

bool Mbarriers::test(Lane lane, Key key, std::uint64_t parity) {
  State& state = state_of(lane, key);
  if (state.number % 2 == parity % 2) return false;
  // And one that could be a whole phase early would not wait at all.
  Strand& strand = context_.strands[lane];
  if (!have_happened(state.earlier[state.number == 0 ? 0 : 1], strand.clock, strand.thread)) doubt(lane);
  state.waits.push_back(now(strand.thread));
  if (!strand.clock.same_as(state.last_waiter.first)) {
    Clock::Builder builder;
    builder.learn(strand.clock);
    builder.learn(state.completed);
    state.last_waiter = {strand.clock, builder.build()};
  }
  strand.clock = state.last_waiter.second;
  failed_.erase(strand.thread);
  return true;
}

std::optional<bool> Mbarriers::attempt(Lane lane, Key key, std::uint64_t parity) {
  const State& state = state_of(lane, key);
  const Strand& strand = context_.strands[lane];
  const Attempt attempt{key, parity % 2, context_.instruction};
  if (const auto last = failed_.find(strand.thread); last != failed_.end() && last->second == attempt)
    return test(lane, key, parity) ? std::optional(true) : std::nullopt;
  if (have_happened(state.earlier[0], strand.clock, strand.thread) && test(lane, key, parity)) return true;
  failed_[strand.thread] = attempt;
  return false;
}

}  // namespace kerneq::exec
