#include "exec/protocol/fences.h"

#include <algorithm>

#include "exec/cta/cta.h"

namespace kerneq::exec {
namespace {

template <class Counts>
Scope widest(std::span<const Fence> fences, Counts counts) {
  Scope scope = Scope::none;
  for (auto fence = fences.begin(); fence != fences.end() && scope != Scope::gpu; ++fence) {
    if (counts(fence->at)) scope = std::max(scope, fence->semantics.scope);
  }
  return scope;
}

}  // namespace

Moment Fences::now(Cta& cta, Agent agent, Agent thread, const Clock& clock) {
  return {agent, thread, cta.memory.shadow().epoch(), cta.now, ++sequence_, clock};
}

Moment Fences::now(Cta& cta, std::uint32_t strand) {
  const StrandState& self = cta.states[strand];
  return now(cta, self.thread, self.thread, self.clock);
}

std::vector<Fence> Fences::serving(const Fence& atomic, bool Semantics::*role) const {
  std::vector<Fence> found;
  if (atomic.semantics.*role) found.push_back(atomic);
  for (const Fence& fence : fences_) {
    const bool is_placed = role == &Semantics::acquires ? atomic.at.leads_to(fence.at) : fence.at.leads_to(atomic.at);
    if (!is_placed || !(fence.semantics.*role)) continue;
    if (fence.at.thread != atomic.at.thread && !fence.semantics.is_sequential) continue;
    if (fence.location && fence.location != atomic.location) continue;
    found.push_back(fence);
    found.back().semantics.scope = std::min(fence.semantics.scope, atomic.semantics.scope);
  }
  return found;
}

std::vector<Fence> Fences::acquiring(const Fence& read) const { return serving(read, &Semantics::acquires); }
std::vector<Fence> Fences::releasing(const Fence& write) const { return serving(write, &Semantics::releases); }

bool has_global_proxy_fence(const ptx::Kernel& kernel) {
  return std::ranges::any_of(kernel.code, [](const ptx::Instruction& instruction) {
    return instruction.has(ptx::Modifier::proxy) && instruction.has(ptx::Modifier::async) &&
           instruction.space() != Space::shared;
  });
}

Scope scope_before(std::span<const Fence> fences, const Moment& moment) {
  return widest(fences, [&](const Moment& fence) { return fence.leads_to(moment); });
}

Scope scope_after(const Moment& moment, std::span<const Fence> fences) {
  return widest(fences, [&](const Moment& fence) { return moment.leads_to(fence); });
}

}  // namespace kerneq::exec
