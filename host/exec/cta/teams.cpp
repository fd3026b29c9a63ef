#include "exec/cta/teams.h"

#include <fmt/core.h>

#include <bit>

#include "exec/cta/code.h"

namespace kerneq::exec {
namespace {

unsigned team_size(Team team) { return team == Team::warpgroup ? kWarpgroupSize : kWarpSize; }

Fault split_team(const Actor& actor, Team team) {
  return {.first = actor,
          .detail = fmt::format("an aligned instruction that only part of a {} executes, which PTX leaves undefined",
                                team == Team::warpgroup ? "warpgroup" : "warp")};
}

}  // namespace

void Teams::note(Team team, Strands strands, std::uint32_t identity) {
  Record& record = records_.at(static_cast<std::size_t>(team));
  const unsigned size = team_size(team);
  record.steps.resize((context_.thread_count + size - 1) / size);
  record.done.resize(record.steps.size() * size);
  for (const Strand strand : strands) {
    const StrandState& self = context_.sole_state(strand, "an aligned instruction");
    std::vector<Step>& steps = record.steps[self.thread >> std::countr_zero(size)];
    const std::size_t next = record.done[self.thread]++;
    if (next == steps.size()) steps.push_back({identity, context_.site(strand, AccessKind::execute)});
    if (steps[next].identity != identity)
      context_.fail(Path::always, split_team(context_.actor(steps[next].site), team));
  }
}

void Teams::finish() {
  for (const Team team : {Team::warp, Team::warpgroup}) {
    const Record& record = records_.at(static_cast<std::size_t>(team));
    for (std::size_t thread = 0; thread < record.done.size(); ++thread) {
      const std::vector<Step>& steps = record.steps[thread / team_size(team)];
      if (record.done[thread] < steps.size())
        return context_.note(Path::always, split_team(context_.actor(steps[record.done[thread]].site), team));
    }
  }
}

}  // namespace kerneq::exec
