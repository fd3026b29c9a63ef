#include "exec/protocol/protocol.h"

namespace kerneq::exec {
namespace {

template <class Make>
std::vector<Strand> strands_left(const Locks& locks, Strands strands, Make make) {
  std::vector<Strand> left;
  for (const Strand strand : strands) {
    if (!locks.any_held() || !make(strand)) left.push_back(strand);
  }
  return left;
}

}  // namespace

Protocol::Protocol(Cta& cta, Origins& origins, std::span<const Tensor> tensors, const LegPlan& leg_plan,
                   Journal& journal, LockFacts& facts, std::function<void(bool is_last)> on_leg)
    : fences(journal.fences),
      locks(cta, journal.fences, *leg_plan.locks, facts),
      signals(cta, origins, tensors, leg_plan, journal),
      swaps(cta),
      grid_barrier(cta, signals, tensors, leg_plan),
      origins_(origins) {
  cta.protocol = this;
  cta.before_load = [this](Strands strands, const Address& address, std::span<const Slot> results) {
    return strands_left(locks, strands, [&](Strand strand) { return locks.load(strand, address, results); });
  };
  cta.before_store = [this](Strands strands, const Address& address, std::span<const Slot> values,
                            const Update& update) {
    return strands_left(locks, strands, [&](Strand strand) { return locks.store(strand, address, values, update); });
  };
  cta.on_idle = [this, &cta, on_leg = std::move(on_leg)] {
    if (locks.any_held()) cta.give_up(0, "a lock that is still held when its CTA ends or waits");
    if (!grid_barrier.may_end_leg() || !signals.next_leg()) return false;
    on_leg(signals.is_last_leg());
    return true;
  };
}

}  // namespace kerneq::exec
