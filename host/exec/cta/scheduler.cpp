#include "exec/cta/scheduler.h"

#include <absl/hash/hash.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "exec/cta/tensor_memory.h"

namespace kerneq::exec {
namespace {

constexpr std::uint32_t kMaxPathDepth = 4096;
/// An instruction of a large CTA takes longer, so it counts as several steps.
constexpr std::uint64_t kStrandsPerStep = 32;

}  // namespace

bool Scheduler::proceed() {
  if (!std::exchange(has_started_, true)) {
    set_up_registers();
    std::vector<Strand> all;
    all.reserve(cta_.threads());
    for (Strand strand = 0; strand < cta_.threads(); ++strand) {
      if (cta_.cluster.within_cta(strand) < cta_.cluster.cta_threads) {
        all.push_back(strand);
      } else {
        forks_.retire(strand);
      }
    }
    enqueue(0, std::move(all));
  }
  while (poll_waits() || resume_spinners() || (cta_.on_idle && cta_.on_idle() && poll_waits())) {
    auto lowest = ready_.extract(ready_.begin());
    advance({lowest.key(), std::move(lowest.mapped())});
    if (cta_.must_rerun) break;
  }
  return !spinners_.empty();
}

Ending Scheduler::run() {
  try {
    proceed();
    if (cta_.must_rerun) return Ending::rerun;
    if (cta_.live_strands > 0) report_stuck();
    cta_.teams.finish();
    if (cta_.tensor_cores) cta_.tensor_cores->finish();
    cta_.memory.lifetimes().finish();
    if (cta_.cancelled < cta_.cluster.to_cancel(cta_.id[cta_.cluster.batch_axis].bits)) {
      cta_.note(Path::always, cta_.fault(FaultCategory::unmodelled, 0, AccessKind::execute,
                                         "a cluster that ends before its clusterlaunchcontrol.try_cancel has failed"));
      return Ending::halted;
    }
  } catch (const Halt&) {
    if (cta_.must_rerun) return Ending::rerun;
    return ready_.empty() && !spinners_.empty() ? Ending::spinning : Ending::halted;
  }
  return Ending::finished;
}

void Scheduler::set_up_registers() {
  for (const Slot slot : forks_.live_slots(0)) {
    Fault unset = cta_.fault(FaultCategory::uninitialized, 0, AccessKind::execute, "a register that nothing set");
    unset.unset_slot = slot.index;
    const Value mark = cta_.values.mark(slot.width, cta_.faults.add(unset));
    for (Strand strand = 0; strand < cta_.threads(); ++strand) cta_.registers.set(slot, strand, mark);
  }
}

void Scheduler::enqueue(std::uint32_t action, std::vector<Strand> strands) {
  if (strands.empty()) return;
  std::vector<Strand>& there = ready_[action];
  const auto middle = static_cast<std::ptrdiff_t>(strands.size());
  strands.insert(strands.end(), there.begin(), there.end());
  std::ranges::inplace_merge(strands, strands.begin() + middle);
  there = std::move(strands);
}

void Scheduler::enqueue_woken() {
  const auto order = [](const Waiter& waiter) { return std::pair(waiter.action, waiter.strand); };
  if (!std::ranges::is_sorted(woken_, {}, order)) std::ranges::sort(woken_, {}, order);
  for (auto next = woken_.begin(); next != woken_.end();) {
    const std::uint32_t action = next->action;
    std::vector<Strand> strands;
    strands.reserve(woken_.size());
    for (; next != woken_.end() && next->action == action; ++next) strands.push_back(next->strand);
    enqueue(action + 1, std::move(strands));
  }
  woken_.clear();
}

inline bool Scheduler::step(Group& group) {
  const Action& action = cta_.plan.code.actions[group.action];
  cta_.location = action.location;
  cta_.instruction = action.instruction;
  if (summaries_ != nullptr) summaries_->before(group.action);
  if (cta_.must_rerun) return false;
  if (action.is_first) {
    budget_.poll();
    work_.instructions += group.strands.size();
    work_.steps += 1 + group.strands.size() / kStrandsPerStep;
  }
  return std::visit([&](const auto& what) { return step(what, group); }, action.what);
}

void Scheduler::advance(Group group) {
  const std::vector<Action>& actions = cta_.plan.code.actions;
  if (actions[group.action].is_first) {
    const std::size_t before = cta_.live_strands;
    forks_.merge(group.strands, actions[group.action].instruction);
    if (cta_.live_strands != before) barriers_.look_again();
  }
  const std::uint32_t horizon = ready_.empty() ? ~0U : ready_.begin()->first;
  do {
    if (!step(group)) return;
  } while (group.action < horizon);
  enqueue(group.action, std::move(group.strands));
}

bool Scheduler::step(const action::Compute& compute, Group& group) {
  compute.run(cta_, group.strands, compute.out);
  ++group.action;
  return true;
}

bool Scheduler::step(const action::Exit& /*exit*/, Group& group) {
  for (const Strand strand : group.strands) {
    cta_.memory.lifetimes().outlast(strand, cta_.states[strand].clock);
    forks_.retire(strand);
  }
  barriers_.look_again();
  collectives_.look_again();
  return false;
}

bool Scheduler::step(const action::Unmodelled& unmodelled, Group& group) {
  for (const Strand strand : group.strands) {
    cta_.fail(cta_.states[strand].path,
              cta_.fault(FaultCategory::unmodelled, strand, AccessKind::execute, unmodelled.what));
  }
  return step(action::Exit{}, group);
}

bool Scheduler::step(const action::Barrier& barrier, Group& group) {
  barriers_.arrive(barrier, group.action, group.strands);
  return false;
}

bool Scheduler::step(const action::Collective& collective, Group& group) {
  if (polling_.empty() && collectives_.hold_at_once(collective, group.strands)) {
    ++group.action;
    return true;
  }
  collectives_.arrive(collective, group.action, group.strands);
  return false;
}

bool Scheduler::step(const action::Wait& /*wait*/, Group& group) {
  for (const Strand strand : group.strands) polling_.push_back({strand, group.action});
  return false;
}

/// Wakes the strands whose waits are over. Returns whether any strand is ready.
bool Scheduler::poll_waits() {
  std::erase_if(polling_, [&](const Waiter& waiter) {
    const Action& action = cta_.plan.code.actions[waiter.action];
    cta_.location = action.location;
    cta_.instruction = action.instruction;
    const bool is_over = std::get<action::Wait>(action.what).is_over(cta_, waiter.strand);
    if (is_over) woken_.push_back(waiter);
    return is_over;
  });
  enqueue_woken();
  return !ready_.empty();
}

void Scheduler::split(const action::Branch& branch, Strand strand, std::span<const Slot> slots,
                      std::vector<Strand>& taken, std::vector<Strand>& other) {
  const Value condition = cta_.relied_on(strand, AccessKind::branch, cta_.registers[branch.condition][strand], 1);
  if (condition.is_concrete()) return ((condition.bits != 0) == branch.taken_if ? taken : other).push_back(strand);

  if (summaries_ != nullptr) summaries_->disturb();
  Paths& paths = cta_.paths;
  const Path before = cta_.states[strand].path;
  if (const auto outcome = lengths_.settle(condition.term(), paths.condition(before)))
    return (*outcome == branch.taken_if ? taken : other).push_back(strand);
  const Path holds = paths.where(condition.term());
  const Path jumps = paths.both(before, branch.taken_if ? holds : paths.negation(holds));
  const Path stays = paths.both(before, branch.taken_if ? paths.negation(holds) : holds);
  if (jumps == Path::never || stays == Path::never) return (jumps == Path::never ? other : taken).push_back(strand);
  if (paths.depth(jumps) > kMaxPathDepth) {
    cta_.fail(Path::always,
              cta_.fault(FaultCategory::unmodelled, strand, AccessKind::branch,
                         fmt::format("a loop whose end depends on the input, after {} turns", kMaxPathDepth)));
  }
  taken.push_back(forks_.fork(strand, jumps, slots));
  cta_.states[strand].path = stays;
  other.push_back(strand);
}

/// The strands that jump are met again at once, so they need copies only of what the others write on the way.
void Scheduler::skip(const action::Branch& branch, Group& group, std::span<const Slot> written) {
  Group stays{group.action + 1};
  std::vector<Strand> taken;
  std::vector<std::pair<Strand, Strand>> forked;
  for (const Strand strand : group.strands) {
    taken.clear();
    split(branch, strand, written, taken, stays.strands);
    if (!taken.empty() && taken.front() != strand) forked.emplace_back(strand, taken.front());
  }
  while (!cta_.must_rerun && !stays.strands.empty() && stays.action < branch.target) step(stays);
  if (cta_.must_rerun) return;
  for (const auto& [strand, copy] : forked) forks_.merge_into(strand, copy, written);
  group.action = branch.target;
}

bool Scheduler::step(const action::Branch& branch, Group& group) {
  const std::uint32_t from = group.action;
  const View conditions = cta_.registers[branch.condition];
  if (conditions.has_one_tag() && conditions[group.strands.front()].is_concrete()) {
    if (const auto bits = conditions.common_bits(group.strands)) {
      group.action = (*bits != 0) == branch.taken_if ? branch.target : from + 1;
      return group.action > from || jump_back(group, from);
    }
  }
  const bool is_concrete = conditions.has_tag(group.strands, {});
  if (const std::vector<Slot>* written = is_concrete ? nullptr : forks_.skipped_slots(from, branch.target)) {
    skip(branch, group, *written);
    return true;
  }
  Group taken{branch.target};
  std::vector<Strand> other;
  taken.strands.reserve(group.strands.size());
  other.reserve(group.strands.size());
  if (is_concrete) {
    for (const Strand strand : group.strands)
      ((conditions.bits(strand) != 0) == branch.taken_if ? taken.strands : other).push_back(strand);
  } else {
    const std::vector<Slot>& live = forks_.live_slots(cta_.plan.code.actions[from].instruction);
    for (const Strand strand : group.strands) split(branch, strand, live, taken.strands, other);
  }
  if (!std::ranges::is_sorted(taken.strands)) std::ranges::sort(taken.strands);
  enqueue(from + 1, std::move(other));
  if (!taken.strands.empty() && (taken.action > from || jump_back(taken, from)))
    enqueue(taken.action, std::move(taken.strands));
  return false;
}

/// Symbolic values are left out: they steer only through forks, which count as progress.
std::uint64_t Scheduler::concrete_state(const Group& group) {
  std::uint64_t state = absl::HashOf(cta_.progress, group.strands);
  for (const Slot slot : forks_.live_slots(cta_.plan.code.actions[group.action].instruction)) {
    const View view = cta_.registers[slot];
    for (const Strand strand : group.strands) {
      const Value value = view[strand];
      if (value.is_concrete() || value.tag.kind == Kind::rounded) state = absl::HashOf(state, value.bits);
    }
  }
  return state;
}

/// The lowest action at which a strand outside the group stands, unless one is blocked.
std::optional<std::uint32_t> Scheduler::first_of_others(const Group& group) const {
  std::size_t strands = group.strands.size();
  for (const auto& [action, ready] : ready_) strands += ready.size();
  if (strands != cta_.live_strands) return std::nullopt;
  return ready_.empty() ? ~0U : ready_.begin()->first;
}

/// Parks the group if a turn of its loop changed nothing.
bool Scheduler::jump_back(Group& group, std::uint32_t from) {
  if (work_.steps > max_steps_) {
    spinners_.clear();
    cta_.fail(Path::always,
              cta_.fault(FaultCategory::unmodelled, group.strands.front(), AccessKind::branch,
                         fmt::format("a loop that has not ended after {} steps (--max-steps)", max_steps_)));
  }
  if (summaries_ != nullptr) {
    const std::vector<Slot>& live = forks_.live_slots(cta_.plan.code.actions[group.action].instruction);
    summaries_->at_head(group.action, group.strands, live, first_of_others(group), work_);
  }
  constexpr std::uint64_t kFirstLook = 8;
  constexpr std::uint64_t kLongestGap = 1024;
  const auto is_due = [](std::uint64_t turn) {
    return turn >= kFirstLook && (std::has_single_bit(turn) || turn % kLongestGap == 0);
  };
  Loop& loop = loops_[from];
  ++loop.turns;
  if (is_due(loop.turns)) loop.state = concrete_state(group);
  if (!is_due(loop.turns - 1) || loop.state != concrete_state(group)) return true;
  loop.turns = 0;
  if (spinners_.empty()) progress_when_parked_ = cta_.progress;
  spinners_.push_back(std::move(group));
  return false;
}

bool Scheduler::resume_spinners() {
  if (spinners_.empty() || cta_.progress == progress_when_parked_) return false;
  for (Group& group : std::exchange(spinners_, {})) enqueue(group.action, std::move(group.strands));
  return true;
}

/// A strand at a warp-level operation, and one of its members at a barrier of the whole CTA, on paths that overlap.
std::optional<std::pair<Waiter, Waiter>> Scheduler::waiting_for_each_other(std::span<const Waiter> waiters) {
  for (const Waiter& in_warp : waiters) {
    const auto* collective = std::get_if<action::Collective>(&cta_.plan.code.actions[in_warp.action].what);
    if (collective == nullptr) continue;
    const StrandState& one = cta_.states[in_warp.strand];
    const std::uint64_t members =
        cta_.concrete(in_warp.strand, cta_.registers[collective->members][in_warp.strand], kWarpSize, "a member mask");
    for (const Waiter& in_cta : waiters) {
      const auto* barrier = std::get_if<action::Barrier>(&cta_.plan.code.actions[in_cta.action].what);
      const StrandState& other = cta_.states[in_cta.strand];
      const bool is_member =
          other.thread / kWarpSize == one.thread / kWarpSize && (members >> other.thread % kWarpSize & 1U) != 0;
      if (barrier != nullptr && is_member && cta_.paths.both(one.path, other.path) != Path::never)
        return std::pair(in_warp, in_cta);
    }
  }
  return std::nullopt;
}

void Scheduler::report_stuck() {
  const auto at = [&](const Waiter& waiter, AccessKind access_kind) {
    cta_.location = cta_.plan.code.actions[waiter.action].location;
    return cta_.actor(cta_.site(waiter.strand, access_kind));
  };
  for (const Group& group : spinners_) {
    for (const Strand strand : group.strands) {
      const Actor spinner = at({strand, group.action}, AccessKind::branch);
      cta_.fail(cta_.states[strand].path, {.first = spinner, .detail = "a loop that never ends"});
    }
  }
  for (const Waiter& waiter : polling_) {
    if (std::get<action::Wait>(cta_.plan.code.actions[waiter.action].what).may_give_up)
      cta_.fail(Path::always,
                {.first = at(waiter, AccessKind::wait), .detail = "tries at an mbarrier that keep failing"});
  }
  std::vector<Waiter> waiters = polling_;
  barriers_.list_waiters(waiters);
  collectives_.list_waiters(waiters);
  if (waiters.empty()) return;
  std::ranges::sort(waiters, {}, [&](const Waiter& waiter) { return cta_.states[waiter.strand].thread; });

  const Waiter first = waiters.front();
  const Path path = cta_.states[first.strand].path;
  const auto on_path = [&](const Waiter& waiter) { return cta_.states[waiter.strand].path == path; };
  if (!spinners_.empty() || !std::ranges::all_of(waiters, on_path)) {
    if (const auto pair = waiting_for_each_other(waiters)) {
      const Path both = cta_.paths.both(cta_.states[pair->first.strand].path, cta_.states[pair->second.strand].path);
      cta_.fail(both, {FaultCategory::deadlock, at(pair->first, AccessKind::wait), at(pair->second, AccessKind::wait)});
    }
    cta_.fail(Path::always, {.first = at(first, AccessKind::wait),
                             .detail = "threads that wait for each other under different branches on data"});
  }
  Fault deadlock{FaultCategory::deadlock, at(first, AccessKind::wait)};
  const auto elsewhere =
      std::ranges::find_if(waiters, [&](const Waiter& waiter) { return waiter.action != first.action; });
  if (elsewhere != waiters.end()) deadlock.second = at(*elsewhere, AccessKind::wait);
  cta_.fail(path, std::move(deadlock));
}

}  // namespace kerneq::exec
