// One CTA's side of a launch that is run in rounds: it parks threads at flags and counters, and keeps the journal.
//
// There are no coroutines. To run a later leg the CTA is run again from its start, and the earlier legs' writes are
// dropped, since their rounds have committed them.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "exec/cta/cta.h"
#include "exec/protocol/journal.h"

namespace kerneq::exec {

/// Thrown at the end of the leg_plan's last leg, if threads still wait.
struct Parked {};

class Signals {
 public:
  Signals(Cta& cta, Origins& origins, std::span<const Tensor> tensors, const LegPlan& leg_plan, Journal& journal);

  /// `wait` needs only its relation, or its ticket.
  void park(Strand strand, const Address& address, Journal::Wait wait);
  void park_for_grid(Strand strand);
  [[nodiscard]] bool may_go_on(Strand strand) const { return journal_.waits[parked_.at(strand)].leg < leg_; }
  void go_on(Strand strand, const Semantics& semantics);
  /// After `go_on`, for a strand that drew one.
  [[nodiscard]] Value ticket(Strand strand, unsigned width);

  /// Starts the next leg, if a strand is parked.
  [[nodiscard]] bool next_leg();
  [[nodiscard]] std::uint32_t leg() const { return leg_; }
  [[nodiscard]] bool is_last_leg() const { return leg_ + 1 == leg_plan_.legs.size(); }

 private:
  [[nodiscard]] Moving cell_at(const Place& place, Drift drift);
  void note(const Place& place, Drift drift, const Accessor& accessor, const Value* written, const Update* update);
  [[nodiscard]] Cell tainted(std::size_t tensor, std::int64_t element, Cell cell);

  Cta& cta_;
  Origins& origins_;
  std::span<const Tensor> tensors_;
  const LegPlan& leg_plan_;
  Journal& journal_;
  std::uint32_t leg_ = 0;
  absl::flat_hash_map<Strand, std::size_t> parked_;
};

}  // namespace kerneq::exec
