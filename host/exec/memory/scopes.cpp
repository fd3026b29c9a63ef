#include "exec/memory/scopes.h"

namespace kerneq::exec {
namespace {

/// The clock, with the entry `to(thread)` raised to the entry `from(thread)` for each thread.
Clock with_entries_copied(const Clock& clock, Agent threads, auto from, auto to) {
  Clock::Builder builder;
  bool has_changed = false;
  for (Agent thread = threads; thread-- > 0;) {
    if (from(thread) <= clock[to(thread)]) continue;
    builder.learn(to(thread), from(thread));
    has_changed = true;
  }
  if (!has_changed) return clock;
  builder.learn(clock);
  return builder.build();
}

}  // namespace

void Scopes::release(StrandState& self) {
  const ClusterShape& cluster = context_.cluster;
  if (cluster.size == 1) return;
  const unsigned rank = cluster.rank_of(self.thread);
  const auto released = [&](Agent thread) { return context_.agents().of(Aspect::cluster_released, thread); };
  if (!self.clock.same_as(last_release_.before) || last_release_.rank != rank) {
    const auto of_own_cta = [&](Agent thread) { return cluster.rank_of(thread) == rank ? self.clock[thread] : 0; };
    last_release_ = {self.clock, rank, with_entries_copied(self.clock, context_.thread_count, of_own_cta, released)};
  }
  self.clock = last_release_.after.with(released(self.thread), ++context_.now);
  context_.synchronized_in_branch |= self.path != Path::always;
}

void Scopes::acquire(StrandState& self) {
  const ClusterShape& cluster = context_.cluster;
  if (cluster.size == 1) return;
  if (!self.clock.same_as(last_acquire_.before)) {
    const Agents agents = context_.agents();
    const auto released = [&](Agent thread) { return self.clock[agents.of(Aspect::cluster_released, thread)]; };
    const auto acquired = [&](Agent thread) { return agents.of(Aspect::cluster_acquired, thread); };
    last_acquire_ = {.before = self.clock,
                     .after = with_entries_copied(self.clock, context_.thread_count, released, acquired)};
  }
  self.clock = last_acquire_.after;
  context_.synchronized_in_branch |= self.path != Path::always;
}

Clock Scopes::released_by_all(const Clock& joint) const {
  if (context_.cluster.size == 1) return joint;
  return with_entries_copied(
      joint, context_.thread_count, [&](Agent thread) { return joint[thread]; },
      [&](Agent thread) { return context_.agents().of(Aspect::cluster_released, thread); });
}

Clock Scopes::for_other_cta(const Clock& clock) const {
  return clock.without(context_.agents().of(Aspect::cluster_acquired, 0), context_.thread_count);
}

void Scopes::note_fence(const StrandState& self) {
  if (self.path != Path::always) {
    context_.order_is_exact = false;
    return;
  }
  fenced_.resize(context_.thread_count);
  fenced_[self.thread] = self.clock.with(self.thread, ++context_.now);
}

}  // namespace kerneq::exec
