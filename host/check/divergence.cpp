#include "check/divergence.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/sites.h"
#include "ptx/instruction.h"

namespace kerneq {
namespace {

using exec::FaultCategory;
using Skip = Divergence::Skip;

/// The first action of that kind at the site's location, or null.
template <class Kind>
const exec::Action* action_at(const exec::Plan& plan, const exec::Site& site) {
  const auto found = std::ranges::find_if(plan.code.actions, [&](const exec::Action& action) {
    return action.location == site.location && std::holds_alternative<Kind>(action.what);
  });
  return found != plan.code.actions.end() && site.access_kind == exec::AccessKind::wait ? &*found : nullptr;
}

/// Calls `visit` with the lower and the upper end of each jump, and whether it goes back.
template <class Visit>
void for_each_jump(const ptx::Kernel& kernel, Visit visit) {
  for (std::uint32_t from = 0; from < kernel.code.size(); ++from) {
    if (const auto to = ptx::branch_target(kernel.code[from]))
      visit(std::min(from, *to), std::max(from, *to), *to <= from);
  }
}

/// How many branches and loops the instruction is inside.
unsigned nesting_of(const ptx::Kernel& kernel, std::uint32_t position) {
  unsigned depth = kernel.code[position].guard ? 1 : 0;
  for_each_jump(kernel, [&](std::uint32_t low, std::uint32_t high, bool /*is_loop*/) {
    depth += low <= position && position < high ? 1 : 0;
  });
  return depth;
}

/// Of two threads that wait in different places, the one at the more deeply nested barrier is taken to be skipped.
std::optional<Divergence> divergence_of(const exec::Plan& plan, const exec::Actor& one, const exec::Actor& other) {
  using exec::action::Barrier;
  if (plan.cluster().rank_of(one.site.thread) != plan.cluster().rank_of(other.site.thread)) return std::nullopt;
  const exec::Action* first = action_at<Barrier>(plan, one.site);
  const exec::Action* second = action_at<Barrier>(plan, other.site);
  if (first == nullptr && second != nullptr) return divergence_of(plan, other, one);
  if (first == nullptr) return std::nullopt;
  if (second == nullptr) {
    // A thread at an mbarrier or a flag may well be on its way to the barrier.
    if (action_at<exec::action::Collective>(plan, other.site) == nullptr) return std::nullopt;
    return Divergence{one, other};
  }
  // Different warps are meant to wait at different named barriers.
  const bool is_named = std::get<Barrier>(first->what).threads || std::get<Barrier>(second->what).threads;
  if (is_named && one.site.thread / exec::kWarpSize != other.site.thread / exec::kWarpSize) return std::nullopt;
  const auto rank = [&](const exec::Action* action) {
    return std::pair(nesting_of(*plan.kernel, action->instruction), ~action->instruction);
  };
  return rank(first) >= rank(second) ? Divergence{one, other} : Divergence{other, one};
}

/// The first and the last position of the location's loads, stores and other instructions with an address.
std::pair<std::uint32_t, std::uint32_t> extent_of(const ptx::Kernel& kernel, std::uint32_t location) {
  std::pair<std::uint32_t, std::uint32_t> extent{~0U, 0};
  for (std::uint32_t at = 0; at < kernel.code.size(); ++at) {
    const ptx::Instruction& instruction = kernel.code[at];
    if (instruction.location == location &&
        std::ranges::count(instruction.operands, ptx::Operand::Kind::address, &ptx::Operand::kind) > 0)
      extent = {std::min(extent.first, at), at};
  }
  return extent;
}

/// Whether the barrier stands between the fault's two accesses or before its only one, or shares a loop with one.
bool could_order(const exec::Plan& plan, const exec::Site& barrier, const exec::Fault& fault) {
  const exec::Action* action = action_at<exec::action::Barrier>(plan, barrier);
  if (action == nullptr) return false;
  const std::uint32_t at = action->instruction;
  const auto one = extent_of(*plan.kernel, fault.first.site.location);
  const auto other = fault.second ? extent_of(*plan.kernel, fault.second->site.location) : decltype(one){};
  bool could = (one.first < at && at < other.second) || (other.first < at && at < one.second);
  for_each_jump(*plan.kernel, [&](std::uint32_t low, std::uint32_t high, bool is_loop) {
    const auto is_inside = [&](std::uint32_t position) { return low <= position && position <= high; };
    could |= is_loop && is_inside(at) && (is_inside(one.first) || (fault.second && is_inside(other.first)));
  });
  return could;
}

/// Of two accesses, one thread must have exited and the other not. A read alone may lack the write of any thread.
std::optional<Divergence> exit_in(const exec::SkippedBarrier& skipped, const exec::Fault& fault) {
  const auto has_exited = [&](const exec::Actor& actor) {
    return std::ranges::binary_search(skipped.exited, actor.site.thread);
  };
  Divergence found{skipped.waiter, skipped.waiter, Skip::exits};
  found.skipper.site.thread = has_exited(fault.first) ? fault.first.site.thread : skipped.exited.front();
  if (!fault.second) return found;
  if (has_exited(fault.first) == has_exited(*fault.second)) return std::nullopt;
  found.skipper.site.thread = (has_exited(fault.first) ? fault.first : *fault.second).site.thread;
  found.waiter.site.thread = (has_exited(fault.first) ? *fault.second : fault.first).site.thread;
  return found;
}

}  // namespace

std::optional<Divergence> divergence_in(const exec::Plan& plan, const exec::Fault& fault) {
  return fault.second ? divergence_of(plan, fault.first, *fault.second) : std::nullopt;
}

std::optional<Divergence> divergence_before(const exec::Program& program, const exec::Fault& fault) {
  const exec::Plan& plan = program.plan(fault.first.launch);
  const exec::Actor other = fault.second.value_or(fault.first);
  const auto is_here = [&](const exec::Actor& actor) {
    return actor.launch == fault.first.launch && actor.cta == fault.first.cta &&
           plan.cluster().rank_of(actor.site.thread) == plan.cluster().rank_of(fault.first.site.thread);
  };
  if (!is_here(other)) return std::nullopt;
  const bool is_deadlock = fault.category == FaultCategory::deadlock;
  const bool is_unordered =
      fault.second && (fault.category == FaultCategory::race || fault.category == FaultCategory::unmodelled);
  const bool is_unwritten = fault.category == FaultCategory::uninitialized && fault.place.bytes > 0;
  if (!is_deadlock && !is_unordered && !is_unwritten) return std::nullopt;

  for (const exec::SkippedBarrier& skipped : program.faults().skipped_in(fault.first.launch, fault.first.cta)) {
    if (!is_here(skipped.waiter)) continue;
    // Once threads have met at different barriers, none of the later ones is where the source has it.
    if (skipped.elsewhere && skipped.elsewhere->site.access_kind == exec::AccessKind::wait)
      return divergence_of(plan, skipped.waiter, *skipped.elsewhere);
    if (is_deadlock || (is_unwritten && plan.layout[fault.place.allocation].space != exec::Space::shared) ||
        !could_order(plan, skipped.waiter.site, fault))
      continue;
    if (skipped.elsewhere) return Divergence{skipped.waiter, *skipped.elsewhere, Skip::branches_on_data};
    if (const auto found = exit_in(skipped, fault)) return found;
  }
  return std::nullopt;
}

std::string describe(const exec::Plan& plan, const Divergence& divergence) {
  const ptx::Kernel& kernel = *plan.kernel;
  // A barrier in a function that both threads call is known by the calls in which their chains part.
  std::vector<std::uint32_t> own = chain_of(kernel, divergence.waiter.site.location);
  std::vector<std::uint32_t> other = chain_of(kernel, divergence.skipper.site.location);
  const auto [ours, theirs] = std::ranges::mismatch(
      own, other, [&](std::uint32_t a, std::uint32_t b) { return kernel.locations[a] == kernel.locations[b]; });
  const bool parts = ours != own.end() && theirs != other.end();
  std::string instead = "comes to that line in another turn or by another branch";
  if (parts) instead = "skips it and waits at " + brief(kernel.locations[*theirs]);
  if (divergence.skip == Skip::exits) instead = "skips it and exits";
  if (divergence.skip == Skip::branches_on_data) instead = "may skip it, by a branch on data";
  return fmt::format("divergent barrier at {}: {} waits at it, and {} {}",
                     brief(kernel.locations[parts ? *ours : own.front()]), thread_name(plan, divergence.waiter.site),
                     thread_name(plan, divergence.skipper.site), instead);
}

bool is_at_barrier(const exec::Plan& plan, const exec::Site& site) {
  return action_at<exec::action::Barrier>(plan, site) != nullptr;
}

}  // namespace kerneq
