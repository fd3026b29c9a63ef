#include "exec/cta/cluster_barrier.h"

#include <algorithm>

namespace kerneq::exec {

void ClusterBarrier::require(Strand strand, Stage stage) {
  stages_.resize(context_.thread_count);
  if (stages_[context_.states[strand].thread] == stage) return;
  context_.give_up(strand, "arrivals and waits at a cluster's barrier that do not take turns");
}

void ClusterBarrier::arrive(Strand strand, bool releases) {
  const StrandState& self = context_.states[strand];
  require(strand, Stage::away);
  stages_[self.thread] = Stage::arrived;
  ++context_.now;
  if (releases) {
    phase_.released.learn(self.clock);
    phase_.released.learn(self.thread, context_.now);
  } else {
    phase_.relaxed.learn(memory_.shadow().scopes().fenced(self.thread));
    phase_.relaxed.learn(context_.agents().of(Aspect::passed, self.thread), context_.now);
    phase_.reached.learn(self.clock);
  }
}

void ClusterBarrier::complete() {
  std::ranges::fill(stages_, Stage::free_to_go);
  phase_.relaxed.learn(memory_.shadow().scopes().released_by_all(phase_.released.build()));
  completed_ = phase_.relaxed.build();
  reached_ = phase_.reached.build();
  last_waiter_ = {{}, completed_};
  phase_ = {};
  ++context_.progress;
}

bool ClusterBarrier::wait(Strand strand, std::span<const std::uint32_t> strands_of_thread) {
  StrandState& self = context_.states[strand];
  if (stages_.empty() || stages_[self.thread] != Stage::free_to_go) {
    require(strand, Stage::arrived);
    for (Agent& thread = phase_.first_missing; thread < stages_.size(); ++thread) {
      if (stages_[thread] != Stage::arrived && strands_of_thread[thread] > 0) return false;
    }
    complete();
  }
  stages_[self.thread] = Stage::away;
  if (!self.clock.same_as(last_waiter_.first)) {
    Clock::Builder builder;
    builder.learn(self.clock);
    builder.learn(completed_);
    last_waiter_ = {self.clock, builder.build()};
  }
  self.clock = last_waiter_.second;
  memory_.shadow().scopes().acquire(self);
  memory_.lifetimes().outlast(strand, reached_);
  return true;
}

}  // namespace kerneq::exec
