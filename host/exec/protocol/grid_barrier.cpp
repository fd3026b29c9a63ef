#include "exec/protocol/grid_barrier.h"

#include <utility>

namespace kerneq::exec {
namespace {

constexpr std::string_view kUnorderedAccess = "an access to global memory that a barrier of the grid does not order";

}  // namespace

GridBarrier::GridBarrier(Cta& cta, Signals& signals, std::span<const Tensor> tensors, const LegPlan& leg_plan)
    : cta_(cta),
      signals_(signals),
      tensors_(tensors),
      leg_plan_(leg_plan),
      has_proxy_fence_(has_global_proxy_fence(*cta.plan.kernel)) {
  if (leg_plan.cuts != Cuts::at_grid_barriers) return;
  cta.memory.observer = [this, journal = std::move(cta.memory.observer)](const Place& place, Drift drift,
                                                                         const Accessor& accessor, const Value* written,
                                                                         const Update* update) {
    if (journal) journal(place, drift, accessor, written, update);
    note(place, accessor, written != nullptr);
  };
}

void GridBarrier::note(const Place& place, const Accessor& accessor, bool is_write) {
  const auto refuse = [&](std::string_view what) {
    cta_.fail(accessor.path,
              {.category = FaultCategory::unmodelled, .first = cta_.actor(accessor.site), .detail = std::string(what)});
  };
  accessed_epoch_ = cta_.memory.shadow().epoch();
  if (stage_ != Stage::away || accessed_epoch_ == closed_epoch_) refuse(kUnorderedAccess);
  const std::size_t tensor = cta_.plan.layout[place.allocation].tensor;
  // Its reads are not seen here.
  if (is_write && tensors_[tensor].role == Role::in)
    refuse("a write to a tensor whose role is `in`, beside grid.sync(),");

  const AccessKind kind = accessor.site.access_kind;
  if (is_write || (kind != AccessKind::cached_read && (kind != AccessKind::bulk_copy || has_proxy_fence_))) return;
  const std::int64_t element = place.offset / byte_size(tensors_[tensor].type);
  const Template* writer = leg_plan_.legs[signals_.leg()][tensor].at(element).source;
  if (writer != nullptr && writer != leg_plan_.legs.front()[tensor].at(element).source)
    refuse("a read by ld.global.nc or a bulk copy, which may miss a write before grid.sync(),");
}

void GridBarrier::arrive(Strand strand) {
  cta_.sole_state(strand, "a barrier of the grid");
  if (std::exchange(stage_, Stage::arrived) != Stage::away)
    cta_.give_up(strand, "a second arrival of a CTA at the barrier of the grid");
  if (accessed_epoch_ == cta_.memory.shadow().epoch()) cta_.give_up(strand, std::string(kUnorderedAccess));
}

void GridBarrier::wait(Strand strand) {
  cta_.sole_state(strand, "a barrier of the grid");
  if (std::exchange(stage_, Stage::waiting) != Stage::arrived)
    cta_.give_up(strand, "a wait for the grid without an arrival");
  signals_.park_for_grid(strand);
}

bool GridBarrier::lets_pass(Strand strand) {
  if (!signals_.may_go_on(strand)) return false;
  stage_ = Stage::away;
  closed_epoch_ = cta_.memory.shadow().epoch();
  return true;
}

bool GridBarrier::may_end_leg() {
  if (stage_ == Stage::arrived) cta_.give_up(0, "an arrival at the barrier of the grid without a wait");
  return !leg_plan_.is_abandoned || !signals_.is_last_leg();
}

}  // namespace kerneq::exec
