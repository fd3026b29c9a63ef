#include "exec/cta/tensor_order.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace kerneq::exec {
namespace {

bool is_in_core(const TensorOperation& operation) {
  return operation.kind == TensorOrder::Kind::multiply || operation.kind == TensorOrder::Kind::copy;
}

std::string_view instruction_of(const TensorOperation& operation) {
  constexpr std::array kNames{"", "mma", "cp", "ld", "st", "alloc", "dealloc"};
  return kNames.at(static_cast<std::size_t>(operation.kind));
}

}  // namespace

TensorOrder::Fences TensorOrder::Fences::of(const ptx::Kernel& kernel) {
  const auto has = [&](ptx::Modifier fence) {
    return std::ranges::any_of(kernel.code, [&](const ptx::Instruction& each) { return each.has(fence); });
  };
  const bool has_before = has(ptx::Modifier::fence_before_sync);
  return {has_before, has_before || has(ptx::Modifier::fence_after_sync)};
}

TensorOrder::TensorOrder(Cta& cta)
    : cta_(cta),
      fences_(Fences::of(*cta.plan.kernel)),
      fenced_(cta.thread_count),
      last_fences_(cta.thread_count / kWarpSize + 1) {}

Agent TensorOrder::of_warp(Entry entry, Agent thread) const {
  return cta_.agents().of(Aspect::tensor_warp, 3 * (thread / kWarpSize) + static_cast<Agent>(entry));
}

void TensorOrder::start(Kind kind, Strand strand, const Clock& clock, std::uint64_t accumulator) {
  const Agent thread = cta_.states[strand].thread;
  known_ = {clock, cta_.memory.shadow().epoch()};
  current_ = {kind,       cta_.site(strand, AccessKind::tcgen05), thread, cta_.now, known_.epoch, current_.number + 1,
              accumulator};
  last_followed_ = {};
  if (kind == Kind::allocate || kind == Kind::free) return;
  current_.agent =
      is_in_core(current_) ? core(thread) : of_warp(kind == Kind::load ? Entry::loads : Entry::stores, thread);
  cta_.copies.start(current_.agent);
}

void TensorOrder::advance(Strands strands, Entry entry) {
  ++cta_.now;
  Clock before;
  Clock after;
  std::optional<Agent> last;
  for (const Strand strand : strands) {
    StrandState& self = cta_.sole_state(strand);
    const Agent agent = of_warp(entry, self.thread);
    if (last != agent || !self.clock.same_as(before)) after = self.clock.with(agent, cta_.now);
    last = agent;
    before = std::exchange(self.clock, after);
  }
}

void TensorOrder::wait(Strands strands, Kind kind) {
  advance(strands, kind == Kind::load ? Entry::loads : Entry::stores);
}

void TensorOrder::fence_before_sync(Strands strands) {
  advance(strands, Entry::fences);
  for (const Strand strand : strands) last_fences_[cta_.states[strand].thread / kWarpSize] = cta_.now;
}

void TensorOrder::fence_after_sync(Strands strands) {
  for (const Strand strand : strands) {
    const StrandState& self = cta_.sole_state(strand);
    fenced_[self.thread] = {self.clock, cta_.memory.shadow().epoch()};
  }
}

/// Whether a `fence::before_thread_sync` lies between it and the current operation.
bool TensorOrder::was_fenced(const TensorOperation& earlier) const {
  return last_fences_[earlier.site.thread / kWarpSize] > earlier.time &&
         known_.covers(of_warp(Entry::fences, earlier.site.thread), earlier);
}

/// The ISA does not list a write after a product's read or after a copy, but CUTLASS counts on both for its scales.
bool TensorOrder::is_pipelined(const TensorOperation& earlier, bool earlier_wrote) const {
  if (!is_in_core(earlier) || !is_in_core(current_) || earlier.number == current_.number) return false;
  const bool pairs = !earlier_wrote || earlier.kind == Kind::copy ||
                     (current_.kind == Kind::multiply && earlier.accumulator == current_.accumulator);
  return pairs && (earlier.agent == current_.agent ||
                   (was_fenced(earlier) &&
                    fenced_[current_.site.thread].covers(of_warp(Entry::fences, earlier.site.thread), earlier)));
}

/// Empty if there is none.
std::string_view TensorOrder::missing_order(const TensorOperation& earlier, bool earlier_wrote) {
  if (is_pipelined(earlier, earlier_wrote)) return {};
  const bool is_own = !is_in_core(earlier) && earlier.site.thread / kWarpSize == current_.site.thread / kWarpSize;
  if (earlier.kind == Kind::allocate || (earlier.kind == Kind::load && current_.kind == Kind::free))
    return is_own || known_.covers(earlier.site.thread, earlier) || known_.covers(earlier.agent, earlier) ? ""
                                                                                                          : "barrier";
  if (is_own && earlier.kind == Kind::load && current_.kind == Kind::store) return {};

  if (!known_.covers(earlier.agent, earlier)) {
    if (is_in_core(earlier)) return "wait for the mbarrier of a tcgen05.commit";
    if (!is_own) return earlier.kind == Kind::load ? "tcgen05.wait::ld and barrier" : "tcgen05.wait::st and barrier";
    if (is_in_core(current_) || current_.kind == Kind::free)
      return earlier.kind == Kind::load ? "tcgen05.wait::ld" : "tcgen05.wait::st";
    cta_.note(Path::always, {.category = FaultCategory::schedule,
                             .first = cta_.actor(current_.site),
                             .detail = "a use of what the warp has stored in tensor memory, with no tcgen05.wait::st"});
  }
  if (is_own || current_.kind == Kind::free) return {};
  if (fences_.needs_before && !is_in_core(earlier) && !was_fenced(earlier)) return "tcgen05.fence::before_thread_sync";
  if (fences_.needs_after && !fenced_[current_.site.thread].covers(earlier.agent, earlier))
    return "tcgen05.fence::after_thread_sync";
  return {};
}

void TensorOrder::follow(const TensorOperation& earlier, bool earlier_wrote, unsigned lane, unsigned column) {
  const std::pair asked(earlier.number, earlier_wrote);
  if (earlier.kind == Kind::none || std::exchange(last_followed_, asked) == asked) return;
  const std::string_view missing = missing_order(earlier, earlier_wrote);
  if (missing.empty()) return;
  Fault race{FaultCategory::race, cta_.actor(current_.site), cta_.actor(earlier.site)};
  race.detail = fmt::format("no {} lies between a tcgen05.{} and a tcgen05.{} at lane {}, column {} of tensor memory",
                            missing, instruction_of(earlier), instruction_of(current_), lane, column);
  if (!cta_.order_is_exact || !cta_.path_barriers.empty()) {
    race.category = FaultCategory::unmodelled;
    race.detail = "an order of two accesses that depends on a branch on data";
  }
  cta_.fail(Path::always, std::move(race));
}

}  // namespace kerneq::exec
