#include "exec/protocol/causality.h"

#include <algorithm>

namespace kerneq::exec {

const std::vector<Fence>& Causality::acquiring(std::uint32_t member, const Journal::Wait& wait) {
  const auto [known, is_new] = fences_.try_emplace(&wait);
  for (const Fence& read : is_new ? std::span(wait.reads) : std::span<const Fence>())
    std::ranges::move(members_[member].journal->fences.acquiring(read), std::back_inserter(known->second));
  return known->second;
}

const std::vector<Fence>& Causality::releasing(const Event& signal) {
  const auto [known, is_new] = fences_.try_emplace(&touch(signal));
  if (is_new) known->second = members_[signal.member].journal->fences.releasing(touch(signal).event);
  return known->second;
}

void Causality::add(std::uint32_t member, const Journal::Wait& wait, std::span<const Event> signals) {
  Knowledge now{&wait};
  const auto learn = [&](std::uint32_t from, std::uint32_t signal) {
    auto& known = now.signals[from];
    if (std::ranges::find(known, signal) == known.end()) known.push_back(signal);
  };
  for (const Event& signal : signals) {
    learn(signal.member, signal.touch);
    for (const Knowledge& earlier : known_[signal.member]) {
      const auto is_passed_on = [&](const Fence& acquired) {
        return acquired.semantics.scope == Scope::gpu && scope_after(acquired.at, releasing(signal)) == Scope::gpu;
      };
      if (std::ranges::none_of(acquiring(signal.member, *earlier.wait), is_passed_on)) continue;
      for (const auto& [from, theirs] : earlier.signals) {
        for (const std::uint32_t each : theirs) learn(from, each);
      }
    }
  }
  known_[member].push_back(std::move(now));
}

Causality::Order Causality::between(const Event& first, const Event& second) {
  const Moment& earlier = touch(first).event.at;
  const Moment& later = touch(second).event.at;
  if (first.member == second.member && earlier.leads_to(later)) return Order::ordered;
  Order order = Order::none;
  for (const Knowledge& known : known_[second.member]) {
    const auto signals = known.signals.find(first.member);
    if (signals == known.signals.end() || scope_before(known.wait->reads, later) != Scope::gpu) continue;
    for (const std::uint32_t signal : signals->second) {
      // An atomic that is observed precedes what follows the observation, with no fence.
      if (signal == first.touch) return Order::ordered;
      if (scope_after(earlier, releasing({first.member, signal})) != Scope::gpu) continue;
      if (scope_before(acquiring(second.member, *known.wait), later) == Scope::gpu) return Order::ordered;
      order = Order::unacquired;
    }
  }
  return order;
}

}  // namespace kerneq::exec
