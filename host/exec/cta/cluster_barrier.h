// The barrier of a cluster, whose arrival and wait are apart (PTX ISA, "barrier.cluster").
//
// A relaxed arrival orders only what a fence before it has released. It still shows how far its thread has run, which
// is enough for an mbarrier to be initialised, and for a CTA to know that the others have started or are done with it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "exec/memory/memory.h"

namespace kerneq::exec {

class ClusterBarrier {
 public:
  ClusterBarrier(Context& context, Memory& memory) : context_(context), memory_(memory) {}

  void arrive(Strand strand, bool releases);
  /// Whether all threads that have strands left have arrived. If so, what they released is now ordered before the
  /// strand.
  [[nodiscard]] bool wait(Strand strand, std::span<const std::uint32_t> strands_of_thread);

 private:
  enum class Stage : std::uint8_t { away, arrived, free_to_go };
  struct Phase {
    Clock::Builder released;
    Clock::Builder relaxed;
    Clock::Builder reached;  ///< all that the arriving threads knew to have happened
    Agent first_missing = 0;
  };

  void require(Strand strand, Stage stage);
  void complete();

  Context& context_;
  Memory& memory_;
  std::vector<Stage> stages_;  ///< by thread
  Phase phase_;
  Clock completed_;
  Clock reached_;
  std::pair<Clock, Clock> last_waiter_;  ///< its clock before and after
};

}  // namespace kerneq::exec
