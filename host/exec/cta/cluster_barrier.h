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

  void arrive(Lane lane, bool releases) {
    const Strand& strand = context_.strands[lane];
    require(lane, Stage::away);
    stages_[strand.thread] = Stage::arrived;
    if (releases) passed_on_.learn(strand.clock);
    passed_on_.learn(releases ? strand.thread : context_.agents().of(Aspect::passed, strand.thread), ++context_.now);
  }

  /// Whether all threads that have lanes left have arrived. If so, what they released is now ordered before the lane.
  [[nodiscard]] bool wait(Lane lane, std::span<const std::uint32_t> lanes_of_thread) {
    Strand& strand = context_.strands[lane];
    if (stages_.empty() || stages_[strand.thread] != Stage::free_to_go) {
      require(lane, Stage::arrived);
      for (Agent thread = 0; thread < stages_.size(); ++thread) {
        if (stages_[thread] != Stage::arrived && lanes_of_thread[thread] > 0) return false;
      }
      std::ranges::fill(stages_, Stage::free_to_go);
      completed_ = std::exchange(passed_on_, {}).build();
      ++context_.progress;
    }
    stages_[strand.thread] = Stage::away;
    Clock::Builder builder;
    builder.learn(strand.clock);
    builder.learn(completed_);
    strand.clock = builder.build();
    return true;
  }

 private:
  enum class Stage : std::uint8_t { away, arrived, free_to_go };

  void require(Lane lane, Stage stage) {
    stages_.resize(context_.thread_count);
    if (stages_[context_.strands[lane].thread] == stage) return;
    context_.give_up(lane, "arrivals and waits at a cluster's barrier that do not take turns");
  }

  Context& context_;
  std::vector<Stage> stages_;  ///< by thread
  Clock::Builder passed_on_;
  Clock completed_;
};

}  // namespace kerneq::exec
