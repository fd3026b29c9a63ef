#include "exec/protocol/locks.h"

#include <algorithm>
#include <limits>

#include "base/budget.h"
#include "exec/instructions/access.h"
#include "exec/protocol/folding.h"

namespace kerneq::exec {
namespace {

Spot spot_of(const Targets& targets, std::int64_t skip = 0) {
  return {targets.allocation, targets.each.front().offset + skip};
}

}  // namespace

std::uint16_t LockTable::number(const Spot& lock, std::uint64_t held) {
  const std::scoped_lock guard(mutex_);
  const auto known = known_.try_emplace(lock, known_.size() + 1, held).first->second;
  if (known_.size() > std::numeric_limits<std::uint16_t>::max()) throw Undecided("a launch uses over 65,535 locks");
  if (known.second != held) throw Undecided("threads mark one lock as held with different values");
  return known.first;
}

/// None for memory that no other thread can write, and for an access that faults.
std::optional<Targets> Locks::shared_target(Strand strand, const Address& address) {
  if (!cta_.registers[address.base][strand].is_concrete()) cta_.give_up(strand, "an address from data under a lock");
  auto targets = cta_.addressing.resolve_together(address, Strands(&strand, 1));
  if (!targets) return std::nullopt;
  const Space space = cta_.plan.layout[targets->allocation].space;
  if (space != Space::global && space != Space::shared) return std::nullopt;
  target_ = targets->each.front();
  targets->each = {&target_, 1};
  return targets;
}

std::list<Locks::Section>::iterator Locks::held_by(Strand strand) {
  const Agent thread = cta_.states[strand].thread;
  return std::ranges::find_if(open_, [&](const Section& section) { return section.taken.at.thread == thread; });
}

void Locks::check_users(Strand strand, const Users& users) {
  if (users.meet_while_holding && users.threads.size() > 1)
    cta_.give_up(strand, "a thread that waits for others of its CTA while it holds a lock that they take too");
}

std::uint64_t Locks::take(Strand strand, const Address& address, std::uint64_t held, const Semantics& semantics,
                          Slot scratch) {
  cta_.sole_state(strand, "a lock");
  if (held_by(strand) != open_.end()) cta_.give_up(strand, "a lock that is taken while another is held");
  load_directly(cta_, Strands(&strand, 1), address, std::span(&scratch, 1));
  const std::uint64_t free = cta_.number_in(strand, scratch, "the state of a lock");
  const auto targets = shared_target(strand, address);
  if (!targets) cta_.give_up(strand, "a lock that is in neither global nor shared memory");
  cta_.values.drifts().pin(targets->drift);
  const Spot lock = spot_of(*targets);
  Fence taken{fences_.now(cta_, strand), semantics, {{lock.first, lock.second}}};
  const Update update{.op = Update::Op::lock, .within_cta = semantics.within_cta()};
  cta_.memory.store(*targets, target_, 0, address.bytes, {}, update, AccessKind::atomic);
  if (cta_.plan.layout[lock.first].space == Space::shared) taken.semantics.scope = Scope::cta;
  users_[lock].threads.insert(taken.at.thread);
  check_users(strand, users_[lock]);
  open_.push_back({sections_++, table_.number(lock, held), lock, free, held, std::move(taken)});
  return free;
}

void Locks::note_meeting(Strand strand) {
  const auto own = held_by(strand);
  if (own == open_.end()) return;
  users_[own->lock].meet_while_holding = true;
  check_users(strand, users_[own->lock]);
}

std::pair<Locks::Section*, Scope> Locks::enter(Strand strand) {
  const Moment now = fences_.now(cta_, strand);
  const auto own = held_by(strand);
  std::pair<Section*, Scope> found{nullptr, Scope::none};
  for (Section& section : open_) {
    if (!section.taken.at.leads_to(now)) continue;
    Scope scope = scope_before(fences_.acquiring(section.taken), now);
    const auto released = facts_.released.find({section.serial, now.thread, cta_.instruction});
    if (released != facts_.released.end()) scope = std::min(scope, released->second);
    if (scope == Scope::none) continue;
    if (found.first != nullptr || (own != open_.end() && &*own != &section))
      cta_.give_up(strand, "an access under several locks");
    section.accesses.push_back({now, cta_.instruction, scope});
    found = {&section, scope};
  }
  return found;
}

Locks::Section::Use& Locks::use(Section& section, Strand strand, const Spot& spot, unsigned width) {
  constexpr std::int64_t kWidest = 8;
  const Agent thread = cta_.states[strand].thread;
  Section::Use& own = section.uses.try_emplace(spot, Section::Use{thread, width}).first->second;
  for (std::int64_t at = spot.second - kWidest + 1; at < spot.second + width / 8; ++at) {
    const auto other = section.uses.find(Spot{spot.first, at});
    if (other == section.uses.end() || at + other->second.width / 8 <= spot.second) continue;
    if (at != spot.second || other->second.thread != thread || other->second.width != width)
      cta_.give_up(strand, "a cell that several threads, or accesses of several widths, use under one lock");
  }
  return own;
}

bool Locks::load(Strand strand, const Address& address, std::span<const Slot> results) {
  const auto targets = shared_target(strand, address);
  if (!targets) return false;
  if (const auto own = held_by(strand); own != open_.end() && own->lock == spot_of(*targets) && results.size() == 1) {
    if (cta_.states[strand].path == Path::always)
      fences_.add(
          {fences_.now(cta_, strand), Semantics(cta_.plan.kernel->code[cta_.instruction]), own->taken.location});
    cta_.registers.set(results[0], strand, {own->held});
    return true;
  }
  const bool is_written = facts_.written.contains(targets->allocation);
  if (address.access_kind != AccessKind::read) {
    if (is_written) cta_.give_up(strand, "an atomic on an array that is also written under a lock");
    return false;
  }
  Section* section = enter(strand).first;
  if (section == nullptr) return false;
  if (!is_written) {
    Address ordered = address;
    ordered.access_kind = AccessKind::atomic;
    load_directly(cta_, Strands(&strand, 1), ordered, results);
    return true;
  }
  // Cells that are apart here are then apart in every instance.
  cta_.values.drifts().pin(targets->drift);
  std::int64_t skip = 0;
  for (const Slot result : results) {
    const Spot spot = spot_of(*targets, skip);
    std::optional<Value>& guess = use(*section, strand, spot, result.width).guess;
    const Value value =
        guess ? *guess : make_guess(cta_, strand, result.width, {spot.first, spot.second, result.width / 8U});
    cta_.registers.set(result, strand, value);
    guess = value;
    skip += result.width / 8;
  }
  return true;
}

bool Locks::store(Strand strand, const Address& address, std::span<const Slot> values, const Update& update) {
  const auto targets = shared_target(strand, address);
  if (!targets) return false;
  if (users_.contains(spot_of(*targets))) {
    const auto own = held_by(strand);
    if (own == open_.end() || own->lock != spot_of(*targets) || values.size() != 1)
      cta_.give_up(strand, "a write to a lock by a thread that does not hold it");
    cta_.values.drifts().pin(targets->drift);
    give_back(strand, cta_.registers[values[0]][strand], values[0].width, update);
    return true;
  }
  if (address.access_kind != AccessKind::write) {
    if (facts_.written.contains(targets->allocation))
      cta_.give_up(strand, "an atomic on an array that is also written under a lock");
    return false;
  }
  const auto [section, scope] = enter(strand);
  if (section == nullptr) return false;
  cta_.must_rerun |= facts_.written.insert(targets->allocation).second;
  if (cta_.must_rerun) return true;
  cta_.values.drifts().pin(targets->drift);
  std::int64_t skip = 0;
  for (const Slot slot : values) {
    const Spot spot = spot_of(*targets, skip);
    const auto guess = std::exchange(use(*section, strand, spot, slot.width).guess, std::nullopt);
    const Value before =
        guess ? *guess : make_guess(cta_, strand, slot.width, {spot.first, spot.second, slot.width / 8U});
    store_folded(cta_, *targets, skip, fold(cta_, before, cta_.registers[slot][strand], slot.width),
                 {.within_cta = scope == Scope::cta, .lock = section->number});
    skip += slot.width / 8;
  }
  return true;
}

void Locks::give_back(Strand strand, const Value& value, unsigned width, const Update& update) {
  cta_.sole_state(strand, "a lock");
  const auto own = held_by(strand);
  if (!update.is_atomic() || update.commutes() ||
      cta_.concrete(strand, value, width, "the state of a lock") != own->free)
    cta_.give_up(strand, "a lock that is given back by anything but an atomic store of the value that it had");
  if (!cta_.order_is_exact || !cta_.path_barriers.empty())
    cta_.give_up(strand, "a lock beside a barrier under a branch on data");
  const Fence given{fences_.now(cta_, strand), Semantics(cta_.plan.kernel->code[cta_.instruction])};
  if (given.semantics.scope < own->taken.semantics.scope)
    cta_.give_up(strand, "a lock that is given back in a narrower scope");
  const std::vector<Fence> releasing = fences_.releasing(given);
  for (const Section::Access& access : own->accesses) {
    const Scope scope = scope_after(access.at, releasing);
    if (scope >= access.scope) continue;
    facts_.released[{own->serial, access.at.thread, access.instruction}] = scope;
    cta_.must_rerun = true;
  }
  open_.erase(own);
}

}  // namespace kerneq::exec
