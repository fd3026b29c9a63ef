#include "exec/cta/mbarriers.h"

#include <algorithm>
#include <utility>

#include "exec/cta/code.h"

namespace kerneq::exec {
namespace {

/// Of arrivals, and of bytes.
constexpr std::uint64_t kLargestCount = (1U << 20U) - 1;

}  // namespace

void Mbarriers::doubt(Strand strand) {
  context_.note(Path::always, context_.fault(FaultCategory::schedule, strand, AccessKind::wait,
                                             "a use of an mbarrier that nothing ties to one of its phases"));
}

bool Mbarriers::have_happened(std::span<const Event> events, const Clock& clock, std::optional<Agent> thread) const {
  return std::ranges::all_of(events, [&](const Event& event) {
    return event.epoch != shadow_.epoch() || event.agent == thread ||
           context_.has_happened(event.agent, event.time, clock);
  });
}

Mbarriers::State& Mbarriers::state_of(Strand strand, Key key) {
  const auto found = states_.find(key);
  if (found == states_.end()) context_.give_up(strand, "a use of an mbarrier that is not initialised");
  return found->second;
}

void Mbarriers::initialize(Strand strand, Key key, std::uint64_t count) {
  if (count == 0 || count > kLargestCount) context_.give_up(strand, "an mbarrier whose count is not 1 to 2^20 - 1");
  const auto [state, is_new] = states_.try_emplace(key);
  if (!is_new) context_.give_up(strand, "an mbarrier that is initialised twice");
  state->second.copier = context_.agents().mbarrier(numbers_.try_emplace(key, numbers_.size()).first->second);
  state->second.expected = state->second.pending = count;
  state->second.initialization = now(context_.states[strand].thread);
  state->second.earlier[0] = {state->second.initialization};
}

void Mbarriers::fence_initialization(Strand strand) {
  fences_[context_.rank_of(strand)].push_back(now(context_.sole_state(strand).thread));
}

/// Another CTA sees an initialisation only after a release, or a fence that is made for it.
void Mbarriers::require_published(Strand strand, Key key, const State& state) {
  const Clock& clock = context_.states[strand].clock;
  const Event& start = state.initialization;
  const auto has_happened = [&](const Event& event) { return have_happened({&event, 1}, clock, std::nullopt); };
  const bool is_ordered = has_happened(start);
  if (is_ordered && (shadow_.scopes().is_released(start.agent, start.time, clock) ||
                     std::ranges::any_of(fences_[context_.cluster.rank_of(start.agent)], has_happened)))
    return;
  Fault race = context_.fault(
      context_.order_is_exact ? FaultCategory::race : FaultCategory::unmodelled, strand, AccessKind::wait,
      is_ordered ? "no fence.mbarrier_init or release lies between the initialisation of an mbarrier and its use by "
                   "another CTA"
                 : "nothing orders the initialisation of an mbarrier before its use by another CTA");
  race.place = {key.first, key.second, 8};
  context_.fail(Path::always, std::move(race));
}

void Mbarriers::invalidate(Strand strand, Key key) {
  const auto found = states_.find(key);
  if (found == states_.end() && !numbers_.contains(key))
    context_.give_up(strand, "a use of an mbarrier that is not initialised");
  if (found == states_.end()) return;
  const auto is_copy = [&](const Event& event) { return event.agent == found->second.copier; };
  if (std::ranges::any_of(found->second.phase.events, is_copy)) doubt(strand);
  const StrandState& self = context_.states[strand];
  if (!have_happened(found->second.waits, self.clock, self.thread)) doubt(strand);
  states_.erase(found);
}

/// What could come before the last phase is complete could be counted in it.
Mbarriers::State& Mbarriers::take_part(Strand strand, Key key) {
  State& state = state_of(strand, key);
  const StrandState& self = context_.states[strand];
  if (is_remote(strand, state)) require_published(strand, key, state);
  // After a multicast, a CTA may know of the phase only that the sender has waited for it.
  const auto has_happened = [&](const Event& wait) { return have_happened({&wait, 1}, self.clock, self.thread); };
  if (!have_happened(state.earlier[0], self.clock, self.thread) && std::ranges::none_of(state.waits, has_happened))
    doubt(strand);
  if (!state.phase.thread) state.phase.thread = self.thread;
  state.phase.has_several_threads |= state.phase.thread != self.thread;
  return state;
}

void Mbarriers::pass_on(Strand strand, State& state, Order order) {
  const StrandState& self = context_.states[strand];
  const bool releases = order == Order::releases;
  const Clock known = releases ? self.clock : shadow_.scopes().fenced(self.thread);
  state.phase.passed_on.learn(is_remote(strand, state) ? shadow_.scopes().for_other_cta(known) : known);
  state.phase.passed_on.learn(releases ? self.thread : context_.agents().of(Aspect::passed, self.thread),
                              ++context_.now);
}

/// The phase needs what the strand does now, so no arrival that is ordered before that can be the last.
void Mbarriers::follow(Strand strand, State& state) {
  const StrandState& self = context_.states[strand];
  std::erase_if(state.phase.not_last, [&](const Event& arrival) {
    return have_happened({&arrival, 1}, self.clock, self.thread);
  });
}

void Mbarriers::count_arrivals(Strand strand, State& state, std::uint64_t count) {
  if (count > state.pending || count == 0) context_.give_up(strand, "more arrivals at an mbarrier than it expects");
  state.pending -= count;
  complete_if_due(strand, state);
}

std::uint64_t Mbarriers::arrive(Strand strand, Key key, std::uint64_t count, bool drops_out, bool may_complete,
                                Order order) {
  State& state = take_part(strand, key);
  const StrandState& self = context_.states[strand];
  follow(strand, state);
  if (!may_complete) state.phase.not_last.push_back(now(self.thread));
  state.phase.events.push_back(now(self.thread));
  pass_on(strand, state, order);
  // A relaxed arrival, too, comes after its thread's own promises.
  if (order == Order::relaxed)
    std::erase_if(state.phase.promises, [&](const Event& promise) { return promise.agent == self.thread; });
  state.expected -= drops_out ? count : 0;
  const std::uint64_t number = state.number;
  count_arrivals(strand, state, count);
  return number;
}

void Mbarriers::arrive_after(Strand strand, Key key, Agent agent, bool is_expected) {
  State& state = take_part(strand, key);
  const StrandState& self = context_.states[strand];
  const Agents agents = context_.agents();
  state.phase.events.push_back(now(agent));
  if (!is_expected) state.phase.promises.push_back(now(self.thread));
  state.phase.passed_on.learn(agent, ++context_.now);
  state.phase.passed_on.learn(agents.of(Aspect::passed, self.thread), context_.now);
  if (!is_expected) return;
  follow(strand, state);
  state.phase.passed_on.learn(is_remote(strand, state) ? shadow_.scopes().for_other_cta(self.clock) : self.clock);
  count_arrivals(strand, state, 1);
}

void Mbarriers::expect_bytes(Strand strand, Key key, std::uint64_t bytes) {
  State& state = take_part(strand, key);
  state.bytes += static_cast<std::int64_t>(bytes);
  if (std::cmp_greater(state.bytes, kLargestCount))
    context_.give_up(strand, "an mbarrier that expects over 2^20 - 1 bytes");
  state.phase.promises.push_back(now(context_.states[strand].thread));
  complete_if_due(strand, state);
}

void Mbarriers::complete_bytes(Strand strand, Key key, std::uint64_t bytes, Order order) {
  State& state = take_part(strand, key);
  state.bytes -= static_cast<std::int64_t>(bytes);
  if (std::cmp_greater(-state.bytes, kLargestCount))
    context_.give_up(strand, "an mbarrier that gets over 2^20 - 1 bytes early");
  follow(strand, state);
  state.phase.events.push_back(now(state.copier));
  state.phase.passed_on.learn(state.copier, ++context_.now);
  const StrandState& self = context_.states[strand];
  state.phase.passed_on.learn(context_.agents().of(Aspect::passed, self.thread), context_.now);
  // An elected thread speaks for its warp.
  for (Agent place = 0; place < kWarpSize; ++place) {
    const Agent passed = context_.agents().of(Aspect::passed, self.thread / kWarpSize * kWarpSize + place);
    if (self.clock[passed] != 0) state.phase.passed_on.learn(passed, self.clock[passed]);
  }
  if (order == Order::releases) pass_on(strand, state, order);
  complete_if_due(strand, state);
}

void Mbarriers::complete_if_due(Strand strand, State& state) {
  if (state.pending > 0 || state.bytes != 0) return;
  if (!state.phase.not_last.empty())
    context_.give_up(strand, "an arrival with .noComplete that may complete its phase, which PTX leaves undefined");
  Phase phase = std::exchange(state.phase, {});
  state.completed = phase.passed_on.build();
  state.last_waiter = {{}, state.completed};
  // A promise that no arrival follows could come too late. Within one thread, this schedule is the worst for that.
  const auto is_in_time = [&](const Event& promise) {
    return promise.epoch != shadow_.epoch() || state.completed.covers(promise.agent, promise.time);
  };
  if (phase.has_several_threads && !std::ranges::all_of(phase.promises, is_in_time)) doubt(strand);
  // A waiter that could be a whole phase late would miss the one that it waits for.
  if (!have_happened(std::exchange(state.waits, {}), state.completed, std::nullopt)) doubt(strand);
  state.earlier = {std::move(phase.events), std::move(state.earlier[0])};
  state.pending = state.expected;
  ++state.number;
  ++context_.progress;
}

std::uint64_t Mbarriers::parity_of(Strand strand, Key key, std::uint64_t operand, bool is_parity) {
  if (is_parity && operand > 1)
    context_.give_up(strand, "a parity that is neither 0 nor 1, which PTX leaves undefined");
  if (!is_parity && state_of(strand, key).number - operand > 1)
    context_.give_up(strand,
                     "a wait for a phase that is neither the current one nor the last, which PTX leaves undefined");
  return operand % 2;
}

bool Mbarriers::test(Strand strand, Key key, std::uint64_t parity) {
  State& state = state_of(strand, key);
  if (state.number % 2 == parity % 2) return false;
  // And one that could be a whole phase early would not wait at all.
  StrandState& self = context_.states[strand];
  if (!have_happened(state.earlier[state.number == 0 ? 0 : 1], self.clock, self.thread)) doubt(strand);
  state.waits.push_back(now(self.thread));
  if (!self.clock.same_as(state.last_waiter.first)) {
    Clock::Builder builder;
    builder.learn(self.clock);
    builder.learn(state.completed);
    state.last_waiter = {self.clock, builder.build()};
  }
  self.clock = state.last_waiter.second;
  failed_.erase(self.thread);
  return true;
}

std::optional<bool> Mbarriers::attempt(Strand strand, Key key, std::uint64_t parity) {
  const State& state = state_of(strand, key);
  const StrandState& self = context_.states[strand];
  const Attempt attempt{key, parity % 2, context_.instruction};
  if (const auto last = failed_.find(self.thread); last != failed_.end() && last->second == attempt)
    return test(strand, key, parity) ? std::optional(true) : std::nullopt;
  if (have_happened(state.earlier[0], self.clock, self.thread) && test(strand, key, parity)) return true;
  failed_[self.thread] = attempt;
  return false;
}

}  // namespace kerneq::exec
