// The state of one pass over one CTA: all that an instruction can read or change. For clusters, see cluster.h.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "exec/cta/cluster_barrier.h"
#include "exec/cta/context.h"
#include "exec/cta/copies.h"
#include "exec/cta/mbarriers.h"
#include "exec/cta/product_registers.h"
#include "exec/cta/teams.h"
#include "exec/cta/warpgroups.h"
#include "exec/memory/addressing.h"
#include "exec/memory/memory.h"
#include "exec/plan.h"

namespace kerneq::exec {

class Protocol;
struct TensorCores;
class WideTiles;

struct Cta : Context {
  /// `context` has a strand for each thread.
  Cta(Context context, const Plan& plan, const Memory::Surroundings& surroundings, const std::array<Value, 3>& id)
      : Context(std::move(context)),
        plan(plan),
        id(id),
        registers(plan.code.slots, plan.code.constants, states.size()),
        memory(*this, surroundings),
        addressing(*this, memory, registers),
        copies(*this),
        mbarriers(*this, memory.shadow()),
        strands_of_thread(states.size(), 1),
        live_threads(states.size()),
        live_strands(states.size()) {}

  [[nodiscard]] std::size_t threads() const { return strands_of_thread.size(); }
  [[nodiscard]] bool has_exited(Agent thread) const { return thread >= threads() || strands_of_thread[thread] == 0; }
  /// An operand that has to be concrete. `what` names it if it is not.
  [[nodiscard]] std::uint64_t number_in(Strand strand, Slot slot, std::string_view what) {
    return concrete(strand, registers[slot][strand], slot.width, what);
  }

  const Plan& plan;
  std::array<Value, 3> id;      ///< in `ClusterShape::grid`
  std::uint32_t cancelled = 0;  ///< clusters, whose work it does
  Registers registers;
  Memory memory;
  Addressing addressing;
  Copies copies;
  Mbarriers mbarriers;
  ClusterBarrier cluster_barrier{*this, memory};
  ProductRegisters product_registers{*this};
  Teams teams{*this};
  std::shared_ptr<TensorCores> tensor_cores;  ///< from the first `tcgen05` on
  std::vector<Warpgroup> warpgroups = std::vector<Warpgroup>(thread_count / kWarpgroupSize);  ///< that are whole
  std::vector<std::uint32_t> strands_of_thread;                                               ///< that have not exited
  std::size_t live_threads;
  std::size_t live_strands;
  std::vector<Value> loaded;              ///< room for the results of one access
  Protocol* protocol = nullptr;           ///< only while a launch is run with its locks, flags and counters understood
  std::shared_ptr<WideTiles> wide_tiles;  ///< once a thread has used one
  struct {
    bool has_triggered = false;
    bool is_awaited = false;
    bool is_over = false;
  } dependency;  ///< see grid/dependents.h
  /// Called when no strand can move. Returns whether that may have changed.
  std::function<bool()> on_idle;
  /// If there are any, they stand between the instructions and memory, and return the strands that they left alone.
  std::function<std::vector<Strand>(Strands, const Address&, std::span<const Slot>)> before_load;
  std::function<std::vector<Strand>(Strands, const Address&, std::span<const Slot>, const Update&)> before_store;
};

/// A strand that is blocked, or was.
struct Waiter {
  Strand strand = 0;
  std::uint32_t action = 0;  ///< that it waits at
};

}  // namespace kerneq::exec
