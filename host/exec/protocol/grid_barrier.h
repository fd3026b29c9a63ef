// One CTA's side of `grid.sync()`, which cuts its launch into rounds that follow each other as launches do.
//
// One thread arrives and waits for the CTA, between two barriers of all its threads. That orders every access only if
// none is made between those two, which is checked here.
#pragma once

#include "exec/protocol/signals.h"

namespace kerneq::exec {

class GridBarrier {
 public:
  GridBarrier(Cta& cta, Signals& signals, std::span<const Tensor> tensors, const LegPlan& leg_plan);

  void arrive(Strand strand);
  void wait(Strand strand);
  [[nodiscard]] bool lets_pass(Strand strand);
  /// Call it when no strand can move. Returns false if the barrier at which the CTA waits never ends.
  [[nodiscard]] bool may_end_leg();

 private:
  void note(const Place& place, const Accessor& accessor, bool is_write);

  Cta& cta_;
  Signals& signals_;
  std::span<const Tensor> tensors_;
  const LegPlan& leg_plan_;
  enum class Stage : std::uint8_t { away, arrived, waiting } stage_ = Stage::away;
  std::uint32_t accessed_epoch_ = 0;  ///< of the latest access to global memory
  std::uint32_t closed_epoch_ = 0;    ///< the latest in which a thread was at the barrier
  bool has_proxy_fence_;
};

}  // namespace kerneq::exec
