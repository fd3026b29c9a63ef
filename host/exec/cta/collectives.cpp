#include "exec/cta/collectives.h"

#include <algorithm>
#include <bit>

#include "base/reversed.h"

namespace kerneq::exec {

bool Collectives::hold_at_once(const action::Collective& collective, Lanes lanes) {
  const View masks = cta_.registers[collective.members];
  if (collective.orders_memory || !meetings_.empty() || lanes.size() % kWarpSize != 0 || !masks.has_tag(lanes, {}) ||
      masks.common_bits(lanes) != ~0U)
    return false;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    const Strand& strand = cta_.strands[lanes[i]];
    const Agent first = cta_.strands[lanes[i - i % kWarpSize]].thread / kWarpSize * kWarpSize;
    if (strand.path != Path::always || strand.thread != first + i % kWarpSize) return false;
  }
  for (Warp warp{~0U}; collective.run && !lanes.empty(); lanes = lanes.subspan(kWarpSize)) {
    std::ranges::copy(lanes.first(kWarpSize), warp.lanes.begin());
    collective.run(cta_, warp);
  }
  return true;
}

void Collectives::arrive(const action::Collective& collective, std::uint32_t action, Lanes lanes) {
  const View masks = cta_.registers[collective.members];
  for (const Lane lane : lanes) {
    const Strand& strand = cta_.strands[lane];
    const unsigned place = strand.thread % kWarpSize;
    const auto members = static_cast<std::uint32_t>(cta_.concrete(lane, masks[lane], kWarpSize, "a member mask"));
    if ((members >> place & 1U) == 0)
      cta_.give_up(lane, "a thread that is not in its own member mask, which PTX leaves undefined");
    auto latest_first = reversed(meetings_);
    const auto found = std::ranges::find_if(latest_first, [&](const Meeting& meeting) {
      return meeting.first_thread == strand.thread - place && meeting.members == members &&
             meeting.path == strand.path &&
             (meeting.collective == &collective || meeting.collective->kind == collective.kind);
    });
    Meeting& meeting = found != latest_first.end()
                           ? *found
                           : meetings_.emplace_back(Meeting{&collective, strand.thread - place, members, strand.path});
    meeting.warp.present |= 1U << place;
    meeting.warp.lanes[place] = lane;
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
  meeting.warp.for_each([&](unsigned place, Lane lane) { woken_.push_back({lane, meeting.actions[place]}); });
  if (!meeting.collective->orders_memory) return;
  if (meeting.path != Path::always) cta_.synchronized_in_branch = true;
  Clock::Builder builder;
  ++cta_.now;
  meeting.warp.for_each([&](unsigned /*place*/, Lane lane) {
    builder.learn(cta_.strands[lane].clock);
    builder.learn(cta_.strands[lane].thread, cta_.now);
  });
  const Clock joint = builder.build();
  meeting.warp.for_each([&](unsigned /*place*/, Lane lane) { cta_.strands[lane].clock = joint; });
}

void Collectives::list_waiters(std::vector<Waiter>& waiters) const {
  for (const Meeting& meeting : meetings_) {
    meeting.warp.for_each([&](unsigned place, Lane lane) { waiters.push_back({lane, meeting.actions[place]}); });
  }
}

}  // namespace kerneq::exec
