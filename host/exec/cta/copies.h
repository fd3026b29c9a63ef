// The asynchronous copies that each thread has started and not yet waited for (PTX ISA, "cp.async").
//
// A thread's copies are made by an agent of their own, which the thread knows nothing of until it waits.
#pragma once

#include <algorithm>
#include <vector>

#include "exec/cta/context.h"

namespace kerneq::exec {

class Copies {
 public:
  explicit Copies(Context& context) : context_(context) {}

  void start(Agent thread) { of(thread).last_start = context_.now; }
  void commit(Agent thread) { of(thread).commits.push_back(++context_.now); }

  /// Waits until no more than `pending` groups are left.
  void wait(Strand& strand, std::uint64_t pending) {
    Queue& queue = of(strand.thread);
    if (queue.commits.size() <= pending) return;
    const auto first_left = queue.commits.end() - static_cast<std::ptrdiff_t>(pending);
    const Time done = *(first_left - 1);
    queue.commits.erase(queue.commits.begin(), first_left);
    if (queue.last_start < done) queue.last_start.reset();
    Clock::Builder builder;
    builder.learn(strand.clock);
    builder.learn(context_.copier_of(strand.thread), done);
    strand.clock = builder.build();
  }

  /// A barrier does not order those.
  [[nodiscard]] bool any_in_flight() const {
    return std::ranges::any_of(queues_, [](const Queue& queue) { return queue.last_start.has_value(); });
  }

 private:
  struct Queue {
    std::vector<Time> commits;
    std::optional<Time> last_start;  ///< of a copy that has not been waited for
  };

  Queue& of(Agent thread) {
    if (queues_.size() <= thread) queues_.resize(thread + 1);
    return queues_[thread];
  }

  Context& context_;
  std::vector<Queue> queues_;
};

}  // namespace kerneq::exec
