#include "exec/grid/settle.h"

#include "exec/grid/conflicts.h"

namespace kerneq::exec {
namespace {

/// A CTA does not see what the summarised turns of its own loops have stored. So those stand only if no footprints
/// meet.
Settled settle_once(Cover& cover, const Setting& setting, std::size_t most_conflicts) {
  Settled settled;
  cover.cover();
  for (bool knows_conflicts = false; most_conflicts > 0 && cover.ending() != Ending::halted;) {
    const std::vector<const Template*> templates = cover.templates();
    settled.writes = WritesByTensor(templates, setting.budget);
    if (const auto objection = find_indexed_conflict(templates, settled.writes, setting.budget)) {
      cover.index_otherwise(objection->tensor, objection->needed);
      throw Restart{};
    }
    if (knows_conflicts) break;
    const Conflicts conflicts =
        find_conflicts(templates, settled.writes, setting.rival_writes, most_conflicts, setting.budget);
    knows_conflicts = conflicts.with_themselves.empty();
    if (knows_conflicts && conflicts.with_others.empty()) return settled;
    if (cover.unroll_stores()) throw Restart{};
    settled.conflicts_left = knows_conflicts && conflicts.some_left_out;
    cover.single_out(knows_conflicts ? conflicts.with_others : conflicts.with_themselves);
  }
  if (cover.unroll_stores()) throw Restart{};
  return settled;
}

}  // namespace

Settled settle(Cover& cover, const Setting& setting, std::size_t most_conflicts) {
  while (true) {
    try {
      return settle_once(cover, setting, most_conflicts);
    } catch (const Restart&) {
      cover.start_over();
    }
  }
}

}  // namespace kerneq::exec
