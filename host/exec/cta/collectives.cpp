#include "exec/cta/collectives.h"

#include <algorithm>
#include <bit>

#include "base/reversed.h"

namespace kerneq::exec {

bool Collectives::hold_at_once(const action::Collective& collective, Strands strands) {
  const View masks = cta_.registers[collective.members];
  if (collective.orders_memory || !meetings_.empty() || strands.size() % kWarpSize != 0 ||
      !masks.has_tag(strands, {}) || masks.common_bits(strands) != ~0U)
    return false;
  for (std::size_t i = 0; i < strands.size(); ++i) {
    const StrandState& self = cta_.states[strands[i]];
    const Agent first = cta_.states[strands[i - i % kWarpSize]].thread / kWarpSize * kWarpSize;
    if (self.path != Path::always || self.thread != first + i % kWarpSize) return false;
  }
  for (Warp warp{~0U}; collective.run && !strands.empty(); strands = strands.subspan(kWarpSize)) {
    std::ranges::copy(strands.first(kWarpSize), warp.strands.begin());
    collective.run(cta_, warp);
  }
  return true;
}

void Collectives::arrive(const action::Collective& collective, std::uint32_t action, Strands strands) {
  const View masks = cta_.registers[collective.members];
  for (const Strand strand : strands) {
    const StrandState& self = cta_.states[strand];
    const unsigned place = self.thread % kWarpSize;
    const auto members = static_cast<std::uint32_t>(cta_.concrete(strand, masks[strand], kWarpSize, "a member mask"));
    if ((members >> place & 1U) == 0)
      cta_.give_up(strand, "a thread that is not in its own member mask, which PTX leaves undefined");
    auto latest_first = reversed(meetings_);
    const auto found = std::ranges::find_if(latest_first, [&](const Meeting& meeting) {
      return meeting.first_thread == self.thread - place && meeting.members == members && meeting.path == self.path &&
             (meeting.collective == &collective || meeting.collective->kind == collective.kind);
    });
    Meeting& meeting = found != latest_first.end()
                           ? *found
                           : meetings_.emplace_back(Meeting{&collective, self.thread - place, members, self.path});
    meeting.warp.present |= 1U << place;
    meeting.warp.strands[place] = strand;
    meeting.actions[place] = action;
  }
  look_again();
}

bool Collectives::is_complete(const Meeting& meeting) const {
  for (std::uint32_t missing = meeting.members & ~meeting.warp.present; missing != 0; missing &= missing - 1) {
    if (!cta_.has_exited(meeting.first_thread + std::countr_zero(missing))) return false;
  }
  return true;
}

void Collectives::look_again() {
  std::erase_if(meetings_, [&](const Meeting& meeting) {
    if (!is_complete(meeting)) return false;
    hold(meeting);
    return true;
  });
}

void Collectives::hold(const Meeting& meeting) {
  if (meeting.collective->run) meeting.collective->run(cta_, meeting.warp);
  meeting.warp.for_each([&](unsigned place, Strand strand) { woken_.push_back({strand, meeting.actions[place]}); });
  if (!meeting.collective->orders_memory) return;
  if (meeting.path != Path::always) cta_.synchronized_in_branch = true;
  Clock::Builder builder;
  ++cta_.now;
  meeting.warp.for_each([&](unsigned /*place*/, Strand strand) {
    builder.learn(cta_.states[strand].clock);
    builder.learn(cta_.states[strand].thread, cta_.now);
  });
  const Clock joint = builder.build();
  meeting.warp.for_each([&](unsigned /*place*/, Strand strand) { cta_.states[strand].clock = joint; });
}

void Collectives::list_waiters(std::vector<Waiter>& waiters) const {
  for (const Meeting& meeting : meetings_) {
    meeting.warp.for_each([&](unsigned place, Strand strand) { waiters.push_back({strand, meeting.actions[place]}); });
  }
}

}  // namespace kerneq::exec
