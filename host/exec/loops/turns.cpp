#include "exec/loops/turns.h"

#include <algorithm>

#include "exec/grid/guards.h"

namespace kerneq::exec {
namespace {

/// Within this, neither part of a line overflows, and so nor does their sum.
constexpr std::int64_t kRoom = std::int64_t{1} << 61;

__int128_t size_of(std::int64_t slope) { return slope < 0 ? -__int128_t{slope} : slope; }

}  // namespace

TurnGuards::TurnGuards(Drifts& drifts, Drift turn) : drifts_(drifts), turn_(turn) {
  const auto first = static_cast<std::size_t>(turn);
  std::vector<Drift> guarded;
  for (const Drifts::Entry& entry : drifts.entries().subspan(first)) {
    Motion own = motions_.empty() ? Motion::linear : Motion::none;
    for_each_input(entry, [&](Drift input) { own = std::max(own, motion(input)); });
    if (!motions_.empty() && own != Motion::none && !std::holds_alternative<std::monostate>(entry.atom))
      own = Motion::other;
    if (own != Motion::none && entry.guard != Drifts::Interval{}) {
      if (own == Motion::linear) guarded.push_back(Drift(first + motions_.size()));
      are_linear_ &= own == Motion::linear;
    }
    motions_.push_back(own);
  }
  for (const Drift drift : guarded) {
    const Drifts::Interval bounds = drifts.entries()[static_cast<std::size_t>(drift)].guard;
    const std::int64_t slope = drifts.coefficient(drift, turn);
    lines_.push_back({slope, drifts.without_ended_turns(drifts.substituted(drift, turn, Drift::none)), bounds});
  }
}

std::int64_t TurnGuards::first_to_fail(const Dim3& id, std::int64_t count) const {
  constexpr std::int64_t kAtOnce = 1024;
  const Guards guards(drifts_, {});
  Guards::Outcome outcome;
  for (std::int64_t first = 0; first < count; first += kAtOnce) {
    const std::vector ids(std::min(kAtOnce, count - first), id);
    guards.test(ids, outcome, Guards::Counter{first, drifts_.turn(turn_).number});
    for (std::int64_t i = 0; i < std::ssize(ids); ++i) {
      if (!outcome.passes(i)) return first + i;
    }
  }
  return count;
}

std::optional<TurnCount> TurnGuards::count(const Dim3& id, std::int64_t most) {
  const auto room = [](const Line& line) { return line.slope > 0 ? line.bounds.high : -__int128_t{line.bounds.low}; };
  // Of the guards that end first, one that is the same in every CTA is the likeliest to be the loop's own test.
  const auto end = [&](const Line& line) {
    return std::pair(room(line) / size_of(line.slope) + 1, line.rest != Drift::none);
  };
  const auto tightest = std::ranges::min_element(lines_, {}, end);
  if (tightest == lines_.end() || end(*tightest).first > most) return std::nullopt;
  const auto here = static_cast<std::int64_t>(end(*tightest).first);
  if (std::ranges::any_of(lines_, [&](const Line& line) { return size_of(line.slope) * here > kRoom; }))
    return std::nullopt;
  if (const std::int64_t passing = are_linear_ ? here : first_to_fail(id, here); passing < here)
    return TurnCount{passing};
  if (tightest->rest == Drift::none) return TurnCount{here};

  const auto divisor = static_cast<std::int64_t>(size_of(tightest->slope));
  const Drift gained = drifts_.combine(Drift::none, tightest->slope > 0 ? -1 : 1, tightest->rest);
  return TurnCount{here,
                   drifts_.make(atom::Quotient{gained, static_cast<std::int64_t>(room(*tightest) % divisor), divisor})};
}

void TurnGuards::confine(const TurnCount& count, std::int64_t least, std::int64_t most) {
  for (const auto& [slope, rest, bounds] : lines_) {
    most = static_cast<std::int64_t>(std::min<__int128_t>(most, kRoom / size_of(slope)));
    drifts_.confine(rest, -kRoom, kRoom);
    // The guard itself is for the first turn.
    const __int128_t last = __int128_t{slope} * (count.here - 1);
    drifts_.confine(drifts_.combine(rest, slope, count.drift), bounds.low - last, bounds.high - last);
  }
  drifts_.confine(count.drift, least - count.here, most - count.here);
}

}  // namespace kerneq::exec
