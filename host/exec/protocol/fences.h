// Where an atomic read acquires, and where an atomic write releases (PTX ISA, "Release and Acquire Patterns").
//
// A fence must be in the thread of its atomic, unless it is `.sc`: those are totally ordered, so one that a barrier
// puts after the read, or before the write, serves as well. An access that acquires or releases serves as a fence for
// its own thread's atomics on the same location, and for no others.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "exec/cta/clock.h"
#include "exec/fault.h"
#include "exec/grid/drift.h"
#include "ptx/instruction.h"

namespace kerneq::exec {

struct Cta;

using ptx::Scope, ptx::Semantics;

/// When something happened in a CTA.
struct Moment {
  Agent agent = 0;
  Agent thread = 0;
  std::uint32_t epoch = 0;
  Time time = 0;
  std::uint64_t sequence = 0;
  Clock clock;

  /// Whether it is `later`, or happens before it.
  [[nodiscard]] bool leads_to(const Moment& later) const {
    return sequence <= later.sequence &&
           (epoch < later.epoch || agent == later.thread || later.clock.covers(agent, time));
  }
};

/// A fence, or an access.
struct Fence {
  struct Location {
    AllocationId allocation{};
    std::int64_t offset = 0;
    Drift drift = Drift::none;

    bool operator==(const Location&) const = default;
  };

  Moment at;
  Semantics semantics;
  std::optional<Location> location;  ///< of an access
};

class Fences {
 public:
  [[nodiscard]] Moment now(Cta& cta, Agent agent, Agent thread, const Clock& clock);
  [[nodiscard]] Moment now(Cta& cta, std::uint32_t strand);
  void add(const Fence& fence) {
    if (fence.semantics.acquires || fence.semantics.releases) fences_.push_back(fence);
  }

  /// The fences that make an atomic read acquire, itself included, each with the scope that both have.
  [[nodiscard]] std::vector<Fence> acquiring(const Fence& read) const;
  [[nodiscard]] std::vector<Fence> releasing(const Fence& write) const;

 private:
  [[nodiscard]] std::vector<Fence> serving(const Fence& atomic, bool Semantics::*role) const;

  std::vector<Fence> fences_;
  std::uint64_t sequence_ = 0;
};

/// Whether it has a fence that brings writes to global memory to the asynchronous proxy.
[[nodiscard]] bool has_global_proxy_fence(const ptx::Kernel& kernel);

/// The widest scope of those fences that lead to the moment, or that it leads to.
[[nodiscard]] Scope scope_before(std::span<const Fence> fences, const Moment& moment);
[[nodiscard]] Scope scope_after(const Moment& moment, std::span<const Fence> fences);

}  // namespace kerneq::exec
