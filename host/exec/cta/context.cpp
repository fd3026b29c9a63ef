#include "exec/cta/context.h"

#include <fmt/core.h>

namespace kerneq::exec {

using term::TermId;

Path Context::barrier_between(Time earlier, Time later) const {
  Path ordered = Path::never;
  for (auto next = std::ranges::upper_bound(path_barriers, earlier, {}, &PathBarrier::time);
       next != path_barriers.end() && next->time <= later; ++next) {
    ordered = paths.either(ordered, next->path);
  }
  return ordered;
}

bool Context::has_happened(Agent agent, Time time, const Clock& clock) const {
  if (clock.covers(agent, time)) return true;
  return agent < thread_count &&
         (clock.covers(agents().of(Aspect::passed, agent), time) || clock.covers(agents().multiplier(agent), time));
}

Value Context::marked(TermId condition, Fault cause, const Value& value, unsigned width) const {
  if (condition == term::kFalse) return value;
  return values.select(condition, values.mark(width, faults.add(std::move(cause))), value, width);
}

void Context::note(Path path, Fault fault) {
  if (path == Path::never) return;
  const TermId condition = paths.condition(path);
  if (obliged.emplace(condition, static_cast<std::uint32_t>(fault.category)).second) {
    const TermId mark = store().mark(term::Sort::truth, 0, faults.add(std::move(fault)));
    obligations.push_back({store().both(condition, mark), std::nullopt});
  }
}

void Context::fail(Path path, Fault fault) {
  note(path, std::move(fault));
  if (path == Path::always) throw Halt{};
}

void Context::give_up(Strand strand, std::string what) {
  note(Path::always, fault(FaultCategory::unmodelled, strand, AccessKind::execute, std::move(what)));
  throw Halt{};
}

StrandState& Context::sole_state(Strand strand, std::string_view what) {
  if (states[strand].path != Path::always) give_up(strand, fmt::format("{} under a branch on data", what));
  return states[strand];
}

Value Context::relied_on(Strand strand, AccessKind use, const Value& value, unsigned width) {
  if (value.is_concrete()) return value;
  const TermId term = width == 1 ? values.truth(value) : values.word(value, width);
  if (!term.has(TermId::kMarked)) return value;
  const TermId clean = values.marks().clean(term);
  const TermId on_path = store().select(paths.condition(states[strand].path), term, clean);
  if (obliged.emplace(on_path, ~0U).second) obligations.push_back({on_path, site(strand, use)});
  // A read that looks uninitialised may yet turn out to race, which only going on can show.
  if (values.marks().reached(on_path) == term::kTrue) {
    const auto is_uninitialized = [](std::uint64_t cause) {
      return Faults::category(cause) == FaultCategory::uninitialized;
    };
    if (!std::ranges::all_of(term::causes_in(store(), term), is_uninitialized)) throw Halt{};
  }
  if (width == 1) return Values::of_truth(clean);
  Value result = values.of_word(clean);
  result.tag.allocation = value.tag.allocation;
  return result;
}

std::uint64_t Context::concrete(Strand strand, const Value& value, unsigned width, std::string_view what) {
  if (value.tag == Tag{}) return value.bits;
  const auto bits = values.known_bits(relied_on(strand, AccessKind::branch, value, width));
  if (!bits) give_up(strand, fmt::format("{} depends on the input", what));
  return *bits;
}

}  // namespace kerneq::exec
