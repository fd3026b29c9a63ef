#include "run/history.h"

#include <algorithm>

#include "base/reversed.h"

namespace kerneq::whole {
namespace {

void step_back_over(const Phase& phase, std::set<std::size_t>& live) {
  for (const Use& use : phase.uses) {
    if (use.is_needed) {
      live.insert(use.buffer);
    } else if (use.is_changed) {
      live.erase(use.buffer);
    }
  }
}

std::optional<std::size_t> last_before(const std::set<std::size_t>& numbers, std::size_t end) {
  const auto next = numbers.lower_bound(end);
  return next == numbers.begin() ? std::nullopt : std::optional(*std::prev(next));
}

}  // namespace

bool Slice::is_exact() const {
  return std::ranges::all_of(starts, [](const auto& start) { return start.second.is_exact; });
}

bool Slice::is_trimmed() const {
  return std::ranges::any_of(starts, [](const auto& start) { return start.second.prefix != 0; });
}

Content* Slice::start_of(std::size_t buffer) {
  const auto found = std::ranges::find(starts, buffer, &std::pair<std::size_t, Content>::first);
  return found == starts.end() ? nullptr : &found->second;
}

void History::add(Phase phase) {
  for (const Use& use : phase.uses) {
    if (use.is_changed) writers_[use.buffer].insert(phases_.size());
  }
  phases_.push_back(std::move(phase));
}

Slice History::slice_for(const Phase& next, Reach reach) const {
  std::set<std::size_t> live;
  step_back_over(next, live);
  return extend({&next}, phases_.size(), std::move(live), {}, reach);
}

Slice History::slice_before(std::size_t end, std::set<std::size_t> live, const std::set<std::size_t>& wanted,
                            bool may_trim) const {
  return extend({}, end, std::move(live), wanted, {.may_trim = may_trim});
}

Slice History::extend(std::vector<const Phase*> chosen, std::size_t end, std::set<std::size_t> live,
                      const std::set<std::size_t>& wanted, Reach reach) const {
  Slice slice;
  for (;;) {
    std::optional<std::size_t> last = last_before(wanted, end);
    for (const std::size_t buffer : live) {
      if (const auto own = writers_.find(buffer); own != writers_.end())
        last = std::max(last, last_before(own->second, end));
    }
    if (!last) break;
    const Phase& phase = phases_[end = *last];
    slice.is_complete = phase.resets || phase.is_memset || reach.phases-- > 0;
    if (!slice.is_complete) break;
    chosen.push_back(&phase);
    step_back_over(phase, live);
  }

  std::set<std::size_t> used;
  for (const Phase* phase : reversed(chosen)) {
    // The buffer can start as this leaves it.
    if (phase->resets && !used.contains(*phase->resets) && (reach.may_trim || !phase->resets_prefix)) {
      live.insert(*phase->resets);
      continue;
    }
    for (std::size_t step = phase->steps.begin; step < phase->steps.end; ++step) slice.steps.push_back(step);
    for (const Use& use : phase->uses) {
      if (!used.insert(use.buffer).second) continue;
      Content start = live.contains(use.buffer) ? use.before : Content{};
      if (start.prefix != 0 && !reach.may_trim) start = {.is_exact = false};
      slice.starts.emplace_back(use.buffer, start);
    }
  }
  return slice;
}

}  // namespace kerneq::whole
