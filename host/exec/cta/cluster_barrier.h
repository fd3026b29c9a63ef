// The barrier of a cluster of one CTA, whose arrival and wait are apart (PTX ISA, "barrier.cluster").
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "exec/cta/context.h"

namespace kerneq::exec {

class ClusterBarrier {
 public:
  explicit ClusterBarrier(Context& context) : context_(context) {}

  void arrive(Strand strand, bool releases) {
    const StrandState& self = context_.states[strand];
    require(strand, Stage::away);
    stages_[self.thread] = Stage::arrived;
    if (releases) passed_on_.learn(self.clock);
    passed_on_.learn(releases ? self.thread : context_.agents().of(Aspect::passed, self.thread), ++context_.now);
  }

  /// Whether all threads that have strands left have arrived. If so, what they released is now ordered before the
  /// strand.
  [[nodiscard]] bool wait(Strand strand, std::span<const std::uint32_t> strands_of_thread) {
    StrandState& self = context_.states[strand];
    if (stages_.empty() || stages_[self.thread] != Stage::free_to_go) {
      require(strand, Stage::arrived);
      for (Agent thread = 0; thread < stages_.size(); ++thread) {
        if (stages_[thread] != Stage::arrived && strands_of_thread[thread] > 0) return false;
      }
      std::ranges::fill(stages_, Stage::free_to_go);
      completed_ = std::exchange(passed_on_, {}).build();
      ++context_.progress;
    }
    stages_[self.thread] = Stage::away;
    Clock::Builder builder;
    builder.learn(self.clock);
    builder.learn(completed_);
    self.clock = builder.build();
    return true;
  }

 private:
  enum class Stage : std::uint8_t { away, arrived, free_to_go };

  void require(Strand strand, Stage stage) {
    stages_.resize(context_.thread_count);
    if (stages_[context_.states[strand].thread] == stage) return;
    context_.give_up(strand, "arrivals and waits at a cluster's barrier that do not take turns");
  }

  Context& context_;
  std::vector<Stage> stages_;  ///< by thread
  Clock::Builder passed_on_;
  Clock completed_;
};

}  // namespace kerneq::exec
