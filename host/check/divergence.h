// Finds the divergent barrier behind a fault.
//
// The first symptom is often something else. If warp 1 leaves a loop a turn early, it meets warp 0 at the wrong
// __syncthreads() from then on, and two accesses race although a barrier stands between them in the source.
#pragma once

#include <optional>
#include <string>

#include "exec/program.h"

namespace kerneq {

struct Divergence {
  enum class Skip : std::uint8_t { waits_elsewhere, exits, branches_on_data };
  exec::Actor waiter;   ///< at the barrier
  exec::Actor skipper;  ///< whose location is the barrier's too, unless it waits elsewhere
  Skip skip = Skip::waits_elsewhere;
};

/// The fault itself, if it is one of two threads that should wait at the same barrier and do not.
[[nodiscard]] std::optional<Divergence> divergence_in(const exec::Plan& plan, const exec::Fault& fault);

/// An earlier barrier of the fault's CTA that some thread skipped, if that can have led to the fault.
[[nodiscard]] std::optional<Divergence> divergence_before(const exec::Program& program, const exec::Fault& fault);

/// "divergent barrier at k.cu:12: thread 0 waits at it, and thread 32 skips it and exits"
[[nodiscard]] std::string describe(const exec::Plan& plan, const Divergence& divergence);

/// Whether the site is a wait at a `bar` or a `barrier`.
[[nodiscard]] bool is_at_barrier(const exec::Plan& plan, const exec::Site& site);

}  // namespace kerneq
