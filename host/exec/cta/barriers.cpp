#include "exec/cta/barriers.h"

#include <algorithm>

namespace kerneq::exec {

Barriers::Barriers(Cta& cta, std::vector<Waiter>& woken)
    : cta_(cta), woken_(woken), states_(kPerCta * cta.cluster.size) {
  for (std::size_t i = 0; i < states_.size(); ++i) states_[i].first_thread = i / kPerCta * cta.cluster.stride;
}

Barriers::Live Barriers::live(const State& state) const {
  if (cta_.cluster.size == 1) return {cta_.live_threads, cta_.live_strands};
  Live live;
  for (const std::uint32_t strands :
       std::span(cta_.strands_of_thread).subspan(state.first_thread, cta_.cluster.cta_threads)) {
    live.threads += strands > 0 ? 1 : 0;
    live.strands += strands;
  }
  return live;
}

void Barriers::arrive(const action::Barrier& barrier, std::uint32_t action, Strands strands) {
  const View ids = cta_.registers[barrier.id];
  for (const Strand strand : strands) {
    const std::uint64_t id = cta_.concrete(strand, ids[strand], barrier.id.width, "the number of a barrier");
    if (id >= kPerCta) cta_.give_up(strand, "a barrier whose number is not 0 to 15");
    arrive(states_[kPerCta * cta_.rank_of(strand) + id], barrier, {strand, action});
  }
  look_again();
}

void Barriers::arrive(State& state, const action::Barrier& barrier, Waiter waiter) {
  const StrandState& self = cta_.states[waiter.strand];
  std::optional<std::uint64_t> threads;
  if (const auto slot = barrier.threads) {
    threads = cta_.concrete(waiter.strand, cta_.registers[*slot][waiter.strand], slot->width, "the size of a barrier");
    if (*threads == 0 || *threads % kWarpSize != 0)
      cta_.give_up(waiter.strand, "a barrier whose size is no multiple of 32");
    if (barrier.waits && *threads == cta_.cluster.cta_threads && state.arrivals > 0 && !state.threads) threads.reset();
    if (self.path != cta_.states[state.waiters.empty() ? waiter.strand : state.waiters[0].strand].path ||
        (cta_.live_strands != cta_.live_threads && threads != cta_.cluster.cta_threads &&
         live(state).strands != live(state).threads))
      cta_.give_up(waiter.strand, "a named barrier under a branch on data");
    // If an arrival could have come before the last completion, which threads meet depends on their order.
    if (const auto& last = state.last;
        last && last->epoch == cta_.memory.shadow().epoch() && !self.clock.covers(last->waiter, last->time - 1))
      cta_.give_up(waiter.strand, "an arrival at a named barrier that nothing orders after its previous use");
  }
  if (state.arrivals == 0) state.threads = threads;
  if (state.threads.value_or(cta_.cluster.cta_threads) != threads.value_or(cta_.cluster.cta_threads))
    cta_.give_up(waiter.strand, "threads that disagree on the size of a barrier");
  state.arrived.resize(cta_.cluster.cta_threads);
  std::uint8_t& has_arrived = state.arrived[self.thread - state.first_thread];
  if (has_arrived != 0 && cta_.strands_of_thread[self.thread] == 1 && self.path == Path::always)
    cta_.give_up(waiter.strand, "a thread that arrives twice at a barrier before it completes");
  has_arrived = 1;
  ++state.arrivals;
  if (barrier.waits) return state.waiters.push_back(waiter);
  state.passers.emplace_back(waiter.action, cta_.site(waiter.strand, AccessKind::wait));
  state.passed_on.learn(self.clock);
  state.passed_on.learn(self.thread, ++cta_.now);
  woken_.push_back(waiter);
}

bool Barriers::is_complete(const State& state) {
  if (state.waiters.size() == cta_.cluster.cta_threads && !state.threads) return true;
  std::uint64_t arrived = 0;
  std::uint64_t gone = 0;
  bool straggles = false;
  bool everyone = true;
  for (Agent first = 0; first < cta_.cluster.cta_threads; first += kWarpSize) {
    bool any = false;
    bool all = true;
    for (Agent thread = first; thread < first + kWarpSize && thread < cta_.cluster.cta_threads; ++thread) {
      any |= state.arrived[thread] != 0;
      all &= state.arrived[thread] != 0 || cta_.has_exited(state.first_thread + thread);
    }
    (any ? arrived : gone) += all ? kWarpSize : 0;
    straggles |= any && !all;
    everyone &= all;
  }
  if (!state.threads) return everyone;
  if (arrived > *state.threads || (arrived == *state.threads && straggles))
    cta_.give_up(state.first_thread, "more threads arrive at a named barrier than it waits for");
  return arrived == *state.threads || (state.waiters.size() == live(state).strands && arrived + gone >= *state.threads);
}

void Barriers::look_again() {
  for (State& state : states_) {
    if (state.arrivals > 0) try_release(state);
  }
}

void Barriers::try_release(State& state) {
  if (const Live own = live(state); own.strands != own.threads) return release_one_path(state);
  if (!is_complete(state)) return;
  release(state, std::exchange(state.waiters, {}));
}

/// While threads are on several paths, a barrier completes on a path on which all of them wait.
void Barriers::release_one_path(State& state) {
  const std::size_t live_threads = live(state).threads;
  if (state.waiters.size() < live_threads) return;
  const Path path = cta_.states[state.waiters.back().strand].path;
  const auto elsewhere = [&](const Waiter& waiter) { return cta_.states[waiter.strand].path != path; };
  if (state.waiters.size() - std::ranges::count_if(state.waiters, elsewhere) != live_threads) return;
  const auto here = std::stable_partition(state.waiters.begin(), state.waiters.end(), elsewhere);
  std::vector<Waiter> waiters(here, state.waiters.end());
  state.waiters.erase(here, state.waiters.end());
  release(state, std::move(waiters));
}

/// The threads of a warp must meet at one instruction if it is aligned. The PTX ISA says the same of a whole CTA, but
/// lets the warps of a named barrier be at different ones.
void Barriers::check_alignment(const State& state, std::span<const Waiter> waiters) {
  const auto is_with_first = [&](const Waiter& waiter) { return waiter.action == waiters[0].action; };
  if (state.passers.empty() && std::ranges::all_of(waiters, is_with_first)) return;
  struct Arrival {
    std::uint32_t action;
    Site site;
    Path path;
  };
  std::vector<Arrival> arrivals;
  for (const auto& [action, site] : state.passers) arrivals.push_back({action, site, Path::always});
  for (const auto& [strand, action] : waiters) {
    Site site = cta_.site(strand, AccessKind::wait);
    site.location = cta_.plan.code.actions[action].location;
    arrivals.push_back({action, site, cta_.states[strand].path});
  }
  // One arrival speaks for those of its warp that are at the same instruction on the same path.
  const auto key = [](const Arrival& x) { return std::tuple(x.site.thread / kWarpSize, x.action, x.path); };
  std::ranges::stable_sort(arrivals, {}, key);
  arrivals.erase(std::unique(arrivals.begin(), arrivals.end(),
                             [&](const Arrival& a, const Arrival& b) { return key(a) == key(b); }),
                 arrivals.end());
  for (const bool within_warps : {true, false}) {
    for (auto one = arrivals.begin(); one != arrivals.end(); ++one) {
      for (const Arrival& other : std::span(one + 1, arrivals.end())) {
        const action::Barrier& a = barrier_at(one->action);
        const action::Barrier& b = barrier_at(other.action);
        if (one->action == other.action || !(a.is_aligned || b.is_aligned)) continue;
        const Path both = cta_.paths.both(one->path, other.path);
        Fault fault{FaultCategory::deadlock, cta_.actor(one->site), cta_.actor(other.site)};
        if (within_warps && one->site.thread / kWarpSize == other.site.thread / kWarpSize) {
          fault.detail =
              "threads of one warp wait at different barriers, such as __syncthreads(), that all of them "
              "must reach together";
          cta_.fail(both, std::move(fault));
        } else if (!within_warps && !a.threads && !b.threads) {
          fault.category = FaultCategory::schedule;
          fault.detail =
              "warps that meet at different aligned barriers of the whole CTA, such as __syncthreads(), "
              "which PTX leaves undefined";
          if (both == Path::always) cta_.faults.add_skipped({fault.first, fault.second});
          cta_.note(both, std::move(fault));
        }
      }
    }
  }
}

/// For the report: who does not come to a barrier of the whole CTA, on some inputs or on all.
void Barriers::note_absent(std::span<const Waiter> waiters) {
  const auto path_of = [&](const Waiter& waiter) { return cta_.states[waiter.strand].path; };
  const auto at = [&](const Waiter& waiter, AccessKind access_kind) {
    Site site = cta_.site(waiter.strand, access_kind);
    site.location = cta_.plan.code.actions[waiter.action].location;
    return cta_.actor(site);
  };
  // `Path::always` is the least of them.
  const auto [sure, unsure] = std::ranges::minmax(waiters, {}, path_of);
  if (path_of(sure) != path_of(unsure))
    cta_.faults.add_skipped({at(sure, AccessKind::wait), at(unsure, AccessKind::branch)});
  if (cta_.live_threads == cta_.threads()) return;
  SkippedBarrier skipped{at(sure, AccessKind::wait)};
  const Agent first = cta_.rank_of(sure.strand) * cta_.cluster.stride;
  for (Agent thread = first; thread < first + cta_.cluster.cta_threads; ++thread) {
    if (cta_.has_exited(thread)) skipped.exited.push_back(static_cast<std::uint16_t>(thread));
  }
  if (!skipped.exited.empty()) cta_.faults.add_skipped(std::move(skipped));
}

void Barriers::release(State& state, std::vector<Waiter> waiters) {
  check_alignment(state, waiters);
  if (!state.threads && !waiters.empty()) note_absent(waiters);
  const bool has_passers = !state.passers.empty();
  state.passers.clear();
  order(state, waiters);
  state.passed_on = {};
  state.arrivals = state.waiters.size();
  std::ranges::fill(state.arrived, 0);
  for (const Waiter& left : state.waiters) state.arrived[cta_.states[left.strand].thread - state.first_thread] = 1;
  woken_.insert(woken_.end(), waiters.begin(), waiters.end());

  const auto reduction = [&](const Waiter& waiter) -> const auto& { return barrier_at(waiter.action).reduce; };
  if (std::ranges::none_of(waiters, [&](const Waiter& waiter) { return static_cast<bool>(reduction(waiter)); })) return;
  std::vector<Strand> strands;
  for (const Waiter& waiter : waiters) {
    if (has_passers || waiter.action != waiters[0].action ||
        cta_.states[waiter.strand].path != cta_.states[waiters[0].strand].path)
      cta_.give_up(waiter.strand, "a reducing barrier that threads reach by different ways");
    strands.push_back(waiter.strand);
  }
  std::ranges::sort(strands);
  reduction(waiters[0])(cta_, strands);
}

/// A pipelined loop always has copies in flight. Its barriers order all else, and so end the epoch for that.
bool Barriers::end_epoch_around_copies(std::span<const Waiter> waiters) {
  const auto is_forked = [&](const Waiter& waiter) { return cta_.states[waiter.strand].path != Path::always; };
  if (waiters.size() != cta_.threads() || cta_.live_strands != cta_.threads() || !cta_.memory.has_only_plain_copies() ||
      std::ranges::any_of(waiters, is_forked))
    return false;
  std::vector<Time> landed(cta_.threads());
  for (const Waiter& waiter : waiters) {
    const StrandState& self = cta_.states[waiter.strand];
    landed[self.thread] = self.clock[cta_.agents().copier(self.thread)];
  }
  return cta_.memory.shadow().end_epoch_without(
      [&](const Write& write) { return write.agent != write.site.thread && write.time >= landed[write.site.thread]; });
}

void Barriers::order(State& state, std::span<const Waiter> waiters) {
  // In a cluster, the other CTAs are not ordered, even if they have exited by now.
  bool orders_all = cta_.cluster.size == 1 && waiters.size() == cta_.live_threads && cta_.copies.land(waiters);
  for (Agent thread = 0; orders_all && cta_.live_threads < cta_.threads() && thread < cta_.threads(); ++thread) {
    orders_all = !cta_.has_exited(thread) || !cta_.memory.is_unsettled(thread);
  }
  // A thread that has exited on some inputs is ordered only on the others, which a clock cannot say.
  Path any = Path::never;
  for (const Waiter& waiter : waiters) any = cta_.paths.either(any, cta_.states[waiter.strand].path);
  const auto is_unsure = [&](const Waiter& waiter) {
    const StrandState& self = cta_.states[waiter.strand];
    return self.path != any && cta_.memory.is_unsettled(self.thread);
  };
  if (std::ranges::any_of(waiters, is_unsure)) orders_all = cta_.order_is_exact = false;
  ++cta_.now;
  state.last.reset();
  if (orders_all ? waiters.size() == cta_.live_strands : end_epoch_around_copies(waiters)) {
    if (orders_all) cta_.memory.shadow().end_epoch();
    for (const Waiter& waiter : waiters) cta_.states[waiter.strand].clock = {};
    return;
  }
  ++cta_.progress;
  // A second pass knows them all from the first.
  const bool is_new = cta_.path_barriers.empty() || cta_.path_barriers.back().time < cta_.now;
  if (orders_all && is_new) cta_.path_barriers.push_back({cta_.now, any});
  if (!orders_all && any != Path::always) cta_.synchronized_in_branch = true;
  for (const Waiter& waiter : waiters) {
    if (is_unsure(waiter)) continue;
    state.passed_on.learn(cta_.states[waiter.strand].clock);
    state.passed_on.learn(cta_.states[waiter.strand].thread, cta_.now);
  }
  const Clock joint = state.passed_on.build();
  for (const Waiter& waiter : waiters) cta_.states[waiter.strand].clock = joint;
  if (!waiters.empty()) state.last = {cta_.states[waiters[0].strand].thread, cta_.now, cta_.memory.shadow().epoch()};
}

void Barriers::list_waiters(std::vector<Waiter>& waiters) const {
  for (const State& state : states_) waiters.insert(waiters.end(), state.waiters.begin(), state.waiters.end());
}

}  // namespace kerneq::exec
