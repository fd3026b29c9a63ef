// The asynchronous operations that have been started, and the groups in which threads wait for them (PTX ISA,
// "cp.async.commit_group", "cp.async.bulk.commit_group", "wgmma.commit_group").
//
// Each is carried out at once, but by an agent of its own, which no thread knows anything of until it waits.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <vector>

#include "exec/cta/context.h"

namespace kerneq::exec {

class Copies {
 public:
  enum class Queue : std::uint8_t { copies, bulk_copies, products };

  explicit Copies(Context& context) : context_(context) {}

  void start(Agent agent) { in_flight_[agent] = context_.now; }
  /// Closes a group, which holds what was started before `until`.
  void commit(Queue queue, Agent thread, Time until) {
    groups_[{queue, thread}].push_back(until);
    ++commits_;
  }
  [[nodiscard]] std::uint64_t commits() const { return commits_; }

  /// Waits until `agent` has done its part of all groups but the latest `pending`.
  void wait(Queue queue, StrandState& self, std::uint64_t pending, Agent agent) {
    const std::vector<Time>& groups = groups_[{queue, self.thread}];
    if (groups.size() <= pending) return;
    const Time done = groups[groups.size() - 1 - pending];
    const Fact fact{self.clock, agent, done};
    if (!fact.repeats(last_fact_)) last_learnt_ = self.clock.with(agent, done);
    last_fact_ = fact;
    self.clock = last_learnt_;
  }

  /// How many groups of `cp.async` the thread has closed after `time`.
  [[nodiscard]] std::uint32_t groups_since(Agent thread, Time time) const {
    const auto found = groups_.find(std::pair(Queue::copies, thread));
    return found == groups_.end() ? 0 : found->second.end() - std::ranges::upper_bound(found->second, time);
  }

  [[nodiscard]] bool is_in_flight(Agent agent, const Clock& clock) const {
    const auto started = in_flight_.find(agent);
    return started != in_flight_.end() && !clock.covers(agent, started->second);
  }

  /// At a barrier of all threads: forgets what one of them has waited for. Returns whether that was everything.
  template <class Waiters>
  [[nodiscard]] bool land(const Waiters& waiters) {
    absl::erase_if(in_flight_, [&](const auto& started) {
      return std::ranges::any_of(waiters, [&](const auto& waiter) {
        return context_.states[waiter.strand].clock.covers(started.first, started.second);
      });
    });
    return in_flight_.empty();
  }

 private:
  /// Threads that share a clock and wait for the same thing go on sharing one.
  struct Fact {
    Clock before;
    Agent agent = 0;
    Time done = 0;

    [[nodiscard]] bool repeats(const Fact& other) const {
      return before.same_as(other.before) && agent == other.agent && done == other.done;
    }
  };

  Context& context_;
  absl::flat_hash_map<Agent, Time> in_flight_;  ///< the latest start of each
  absl::flat_hash_map<std::pair<Queue, Agent>, std::vector<Time>> groups_;
  std::uint64_t commits_ = 0;
  Fact last_fact_;
  Clock last_learnt_;
};

}  // namespace kerneq::exec
