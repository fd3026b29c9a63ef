// Which ordinary writes the other CTAs of a cluster can see (PTX ISA, "Scope", "Release and Acquire Patterns").
//
// Clocks follow every synchronisation, whatever its scope: CUTLASS gives a buffer back to another CTA by an arrival of
// the default scope, `.cta`, and counts on that to order its reads. A write needs more: a release and an acquire whose
// scope holds the cluster. As with proxies, each copies what its thread knows into entries of the clock kept for that.
#pragma once

#include <vector>

#include "exec/cta/context.h"

namespace kerneq::exec {

class Scopes {
 public:
  explicit Scopes(Context& context) : context_(context) {}

  /// Each does nothing in a cluster of one CTA.
  void release(StrandState& self);
  void acquire(StrandState& self);
  /// For the joint clock of threads that have all released.
  [[nodiscard]] Clock released_by_all(const Clock& joint) const;
  /// What one CTA has acquired, another has not.
  [[nodiscard]] Clock for_other_cta(const Clock& clock) const;

  [[nodiscard]] bool is_released(Agent writer, Time time, const Clock& clock) const {
    return clock.covers(context_.agents().of(Aspect::cluster_released, writer), time);
  }
  [[nodiscard]] bool is_acquired(Agent writer, Time time, const Clock& clock) const {
    return clock.covers(context_.agents().of(Aspect::cluster_acquired, writer), time);
  }

  /// A fence that releases. The thread's later relaxed arrivals pass on what is ordered before it.
  void note_fence(const StrandState& self);
  [[nodiscard]] Clock fenced(Agent thread) const { return fenced_.empty() ? Clock() : fenced_[thread]; }

 private:
  /// The threads of a warp mostly come with one clock.
  struct Step {
    Clock before;
    unsigned rank = ~0U;
    Clock after;
  };

  Context& context_;
  Step last_release_;
  Step last_acquire_;
  std::vector<Clock> fenced_;  ///< by thread
};

}  // namespace kerneq::exec
