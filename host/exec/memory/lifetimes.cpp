#include "exec/memory/lifetimes.h"

#include <fmt/core.h>

namespace kerneq::exec {

bool Lifetimes::has_started(unsigned rank, const Clock& clock) const {
  const Agent first = rank * context_.cluster.stride;
  for (Agent thread = first; thread < first + context_.cluster.cta_threads; ++thread) {
    if (clock[thread] > 0 || clock[context_.agents().of(Aspect::passed, thread)] > 0) return true;
  }
  return false;
}

void Lifetimes::use(Strand strand, Agent agent, Path path, unsigned rank, AccessKind access_kind, const Place& place) {
  if (rank != context_.rank_of(strand) && !has_started(rank, context_.states[strand].clock)) {
    Fault early = context_.fault(
        FaultCategory::race, strand, access_kind,
        fmt::format("the CTA of rank {} may not have started when another uses its shared memory; a barrier of the "
                    "cluster, such as cluster.sync(), must come first",
                    rank));
    early.place = place;
    return context_.fail(path, std::move(early));
  }
  latest_[{rank, agent, path}] = {context_.now, context_.site(strand, access_kind), place};
}

void Lifetimes::finish() {
  if (latest_.empty()) return;
  std::vector<Clock> at_exit;
  for (const Clock::Builder& known : known_) at_exit.push_back(known.build());
  for (const auto& [key, use] : latest_) {
    const auto [rank, agent, path] = key;
    if (context_.has_happened(agent, use.time, at_exit[rank])) continue;
    context_.note(path,
                  {.category = context_.order_is_exact ? FaultCategory::race : FaultCategory::unmodelled,
                   .first = context_.actor(use.site),
                   .place = use.place,
                   .detail = fmt::format("the CTA of rank {} may exit while its shared memory is still in use; it must "
                                         "first wait, at a barrier such as cluster.sync(), until the access is done",
                                         rank)});
  }
}

}  // namespace kerneq::exec
