// The parts of a running CTA that understand locks, flags and counters, and the instructions that use them.
#pragma once

#include <optional>

#include "exec/instructions/table.h"
#include "exec/protocol/grid_barrier.h"
#include "exec/protocol/locks.h"
#include "exec/protocol/signals.h"
#include "exec/protocol/swaps.h"

namespace kerneq::exec {

class Protocol {
 public:
  /// Attaches itself to the CTA. `on_leg` is called at the start of each leg but the first.
  Protocol(Cta& cta, Origins& origins, std::span<const Tensor> tensors, const LegPlan& leg_plan, Journal& journal,
           LockFacts& facts, std::function<void(bool is_last)> on_leg);
  Protocol(const Protocol&) = delete;
  Protocol& operator=(const Protocol&) = delete;
  ~Protocol() { origins_.filter = nullptr; }

  Fences& fences;
  Locks locks;
  Signals signals;
  Swaps swaps;
  GridBarrier grid_barrier;

 private:
  Origins& origins_;
};

struct ProtocolCode {
  Overlay overlay;
  Cuts cuts = Cuts::none;
};
/// None if the kernel has no wait, lock, compare-and-swap loop, ticket or barrier of the grid.
[[nodiscard]] std::optional<ProtocolCode> find_protocols(const ptx::Kernel& kernel);

}  // namespace kerneq::exec
