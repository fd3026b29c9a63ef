#include "exec/protocol/residency.h"

#include <algorithm>
#include <map>

#include "exec/protocol/member.h"

namespace kerneq::exec {
namespace {

/// For each round, the last CTA that writes an element in it.
using LastWriters = std::map<std::uint32_t, std::uint64_t>;

/// With one place more than there are CTAs that wait, some CTA can always run to its end.
std::uint64_t places_for(std::uint64_t ctas, std::uint64_t waiting) { return std::min(ctas, waiting + 1); }

}  // namespace

Residency residency_of(std::span<const Member> members) {
  Residency needs;
  std::map<Member::Element, LastWriters> awaited;
  for (const Member& member : members) {
    for (const Journal::Wait& wait : member.journal->waits) {
      if (!wait.ticket) awaited[member.locate(wait.cell)];
    }
  }
  if (awaited.empty()) return needs;

  std::set<Member::Element> counters;
  for (const Member& member : members) {
    for (const Journal::Touch& touch : member.journal->touches) {
      const auto found = touch.update ? awaited.find(member.locate(touch.cell)) : awaited.end();
      if (found == awaited.end()) continue;
      found->second[member.rounds[touch.leg]] = member.cta;
      (touch.update->op <= Update::Op::exchange ? needs.flags : counters).insert(found->first);
    }
  }
  for (const Member::Element& counter : counters) needs.flags.erase(counter);

  // The CTAs from `first` to `last` need none after them, and those before them can all finish.
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::uint64_t waiting = 0;
  std::uint64_t all_waiting = 0;
  for (const Member& member : members) {
    bool waits = false;
    for (const Journal::Wait& wait : member.journal->waits) {
      if (wait.ticket || wait.leg == member.last_leg()) continue;
      for (const auto& [round, writer] : awaited.at(member.locate(wait.cell))) {
        if (round >= member.rounds[wait.leg + 1]) break;
        waits = true;
        last = std::max(last, writer);
      }
    }
    waiting += waits ? 1 : 0;
    if (last > member.cta) continue;
    needs.in_order = std::max(needs.in_order, places_for(member.cta + 1 - first, waiting));
    all_waiting += std::exchange(waiting, 0);
    first = member.cta + 1;
  }
  needs.in_any_order = places_for(members.size(), all_waiting);
  return needs;
}

}  // namespace kerneq::exec
