// The shared memory of a CTA exists only while that CTA runs (CUDA C++ Programming Guide, "Distributed Shared Memory").
//
// So an access from another CTA must be ordered after something that the owner did, and before the exit of at least one
// of the owner's threads. Being executed while both run means nothing.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "exec/cta/context.h"

namespace kerneq::exec {

class Lifetimes {
 public:
  explicit Lifetimes(Context& context) : context_(context), known_(context.cluster.size) {}

  /// At the strand's request, `agent` now uses the memory of the CTA with this rank.
  void use(Strand strand, Agent agent, Path path, unsigned rank, AccessKind access_kind, const Place& place);
  /// The strand's CTA does not exit before what this clock covers.
  void outlast(Strand strand, const Clock& clock) {
    if (context_.cluster.size > 1) known_[context_.rank_of(strand)].learn(clock);
  }
  /// Call it when every thread has exited.
  void finish();

 private:
  struct Use {
    Time time = 0;
    Site site;
    Place place;
  };

  [[nodiscard]] bool has_started(unsigned rank, const Clock& clock) const;

  Context& context_;
  std::vector<Clock::Builder> known_;  ///< by rank
  std::map<std::tuple<unsigned, Agent, Path>, Use> latest_;
};

}  // namespace kerneq::exec
