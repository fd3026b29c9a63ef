#include "exec/memory/races.h"

#include <algorithm>

namespace kerneq::exec {
namespace {

using term::TermId;

/// The path on which a write is ordered before one that was executed later.
Path ordered_on(const Context& context, const Write& earlier, const Write& later) {
  return earlier.precedes(later) ? Path::always : context.barrier_between(earlier.time, later.time);
}

/// The writes, each on the path where no store that is ordered after it hides it.
std::vector<Seen> not_overwritten(Context& context, std::span<const Seen> writes) {
  Paths& paths = context.paths;
  std::vector<Seen> standing;
  absl::flat_hash_map<Agent, Path> by_thread;  // where it stores again
  std::vector<Seen> synchronized;
  for (const auto& [write, path] : writes) {
    Path hidden = by_thread[write->agent];
    for (const Seen& later : synchronized) {
      if (hidden == Path::always) break;
      hidden = paths.either(hidden, paths.both(later.path, ordered_on(context, *write, *later.write)));
    }
    const Path left = paths.both(path, paths.negation(hidden));
    if (left == Path::never) continue;
    standing.push_back({write, left});
    if (write->update.commutes()) continue;
    Path& own = by_thread[write->site.thread];
    own = paths.either(own, path);
    if (write->time > writes.back().write->time) synchronized.push_back({write, path});
  }
  return standing;
}

Fault race_of(const Context& context, const Write& later, const Write& earlier, const Place& place) {
  return {unordered_category(later.update, earlier.update, true), context.actor(later.site),
          context.actor(earlier.site), place};
}

/// Stores that are not hidden are not ordered either, so all that happen must store the same.
Value raced_by_stores(Context& context, std::span<const Seen> standing, const Place& place, Value value) {
  const unsigned width = 8 * place.bytes;
  const Write* newest = nullptr;
  Value stored;
  TermId any = term::kFalse;
  for (const auto& [write, path] : standing) {
    if (write->update.commutes()) continue;
    const TermId happens = context.paths.condition(path);
    const TermId together = context.store().both(any, happens);
    if (newest != nullptr && together != term::kFalse) {
      const TermId conflict = context.store().both(together, context.values.may_differ(stored, write->value, width));
      value = raced(context, conflict, race_of(context, *newest, *write, place), value);
      if (conflict == term::kTrue) break;
    }
    stored = context.values.select(any, stored, write->value, width);
    any = context.store().either(any, happens);
    if (newest == nullptr) newest = write;
  }
  return value;
}

/// An atomic update must be ordered with whatever it does not commute with.
Value raced_by_updates(Context& context, std::span<const Seen> standing, const Place& place, Value value) {
  for (auto later = standing.begin(); later != standing.end(); ++later) {
    for (const Seen& earlier : std::span(later + 1, standing.end())) {
      const Update& a = later->write->update;
      const Update& b = earlier.write->update;
      if (!(a.commutes() || b.commutes()) || a.commutes_with(b)) continue;
      const Path unordered = context.paths.negation(ordered_on(context, *earlier.write, *later->write));
      const Path both = context.paths.both(unordered, context.paths.both(later->path, earlier.path));
      value =
          raced(context, context.paths.condition(both), race_of(context, *later->write, *earlier.write, place), value);
      if (both == Path::always) return value;
    }
  }
  return value;
}

}  // namespace

FaultCategory unordered_category(const Update& a, const Update& b, bool same_cta) {
  const bool atomic = a.is_atomic() && b.is_atomic() && (same_cta || !(a.within_cta || b.within_cta));
  const bool takes_turns = a.op == Update::Op::other || b.op == Update::Op::other ||
                           (a.lock != 0 && a.lock == b.lock) || a.op == Update::Op::lock || b.op == Update::Op::lock;
  return atomic && (takes_turns || a.may_commute_with(b)) ? FaultCategory::order : FaultCategory::race;
}

Value raced(Context& context, TermId condition, Fault race, const Value& value) {
  if (condition == term::kFalse) return value;
  if (!context.order_is_exact && race.second && race.second->cta == race.first.cta) {
    race.category = FaultCategory::unmodelled;
    race.detail = "an order of two accesses that depends on a branch on data";
  }
  const unsigned width = 8 * race.place.bytes;
  return context.marked(condition, std::move(race), value, width);
}

Value raced_among(Context& context, std::span<const Seen> writes, const Place& place, Value value) {
  const Write& newest = *writes.front().write;
  const auto is_like_newest = [&](const Seen& seen) {
    const Write& write = *seen.write;
    return newest.update.commutes() ? newest.update.commutes_with(write.update)
                                    : !write.update.commutes() && write.value == newest.value;
  };
  if (std::ranges::all_of(writes, is_like_newest)) return value;
  const std::vector<Seen> standing = not_overwritten(context, writes);
  value = raced_by_stores(context, standing, place, value);
  const bool any_commute =
      std::ranges::any_of(standing, [](const Seen& seen) { return seen.write->update.commutes(); });
  return any_commute ? raced_by_updates(context, standing, place, value) : value;
}

}  // namespace kerneq::exec
