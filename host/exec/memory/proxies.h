// Which ordinary writes the bulk copies and `wgmma` can see (PTX ISA, "Proxies", "Async proxy").
//
// Being ordered is not enough: a proxy fence must lie on the way from the write to the access. A fence copies what its
// thread knows into entries of the clock that are kept for that, and those travel as all others do.
#pragma once

#include <algorithm>

#include "exec/cta/context.h"

namespace kerneq::exec {

class Proxies {
 public:
  explicit Proxies(Context& context) : context_(context) {}

  /// All writes that are ordered before the strand cross over.
  void fence(StrandState& self, Aspect to) {
    const Agents agents = context_.agents();
    if (!self.clock.same_as(last_.before) || last_.to != to || last_.epoch_start != epoch_start_) {
      Clock::Builder builder;
      builder.learn(self.clock);
      builder.learn(agents.of(to, agents.everyone()), epoch_start_);
      for (Agent thread = 0; thread < context_.thread_count; ++thread)
        builder.learn(agents.of(to, thread), self.clock[thread]);
      last_ = {self.clock, to, epoch_start_, builder.build()};
      issued_.learn(last_.after);
    }
    self.clock = last_.after.with(agents.of(to, self.thread), ++context_.now);
    issued_.learn(agents.of(to, self.thread), context_.now);
    has_news_ = true;
  }

  /// The second half of a pair of fences: what the strand knows to have passed the first crosses over.
  void pass_on(StrandState& self, Aspect from, Aspect to) {
    const Agents agents = context_.agents();
    Clock::Builder builder;
    builder.learn(self.clock);
    for (Agent thread = 0; thread <= agents.everyone(); ++thread) {
      const Agent first = agents.of(from, thread);
      builder.learn(agents.of(to, thread), std::max(self.clock[first], settled_[first]));
    }
    self.clock = builder.build();
    issued_.learn(self.clock);
    has_news_ = true;
  }

  [[nodiscard]] bool has_crossed(Agent writer, Time time, Aspect to, const Clock& clock) const {
    const Agents agents = context_.agents();
    const auto covers = [&](Agent agent) { return clock.covers(agent, time) || settled_.covers(agent, time); };
    return covers(agents.of(to, writer)) || covers(agents.of(to, agents.everyone()));
  }

  /// Clocks start afresh, and every fence so far is ordered before everything to come.
  void end_epoch() {
    epoch_start_ = context_.now;
    if (has_news_) settled_ = issued_.build();
    has_news_ = false;
  }

 private:
  Context& context_;
  Time epoch_start_ = 0;
  Clock::Builder issued_;
  bool has_news_ = false;
  Clock settled_;
  /// The threads of a warp mostly come to a fence with one clock.
  struct {
    Clock before;
    Aspect to = Aspect::count;
    Time epoch_start = 0;
    Clock after;
  } last_;
};

}  // namespace kerneq::exec
