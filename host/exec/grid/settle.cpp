#include "exec/grid/settle.h"

#include "exec/grid/conflicts.h"
#include "exec/rerun.h"

namespace kerneq::exec {
namespace {

/// A CTA does not see what the summarised turns of its own loops have stored. So those stand only if no footprints
/// meet.
std::optional<Settled> settle_once(Cover& cover, const Setting& setting, std::size_t most_conflicts) {
  Settled settled;
  if (!cover.cover()) return std::nullopt;
  for (bool knows_conflicts = false; most_conflicts > 0 && cover.ending() != Ending::halted;) {
    const std::vector<const Template*> templates = cover.templates();
    settled.writes = WritesByTensor(templates, setting.budget);
    if (const auto objection = find_indexed_conflict(templates, settled.writes, setting.budget)) {
      cover.index_otherwise(objection->tensor, objection->needed);
      return std::nullopt;
    }
    if (knows_conflicts) break;
    const Conflicts conflicts =
        find_conflicts(templates, settled.writes, setting.rival_writes, most_conflicts, setting.budget);
    knows_conflicts = conflicts.with_themselves.empty();
    if (knows_conflicts && conflicts.with_others.empty()) return settled;
    if (cover.unroll_stores()) return std::nullopt;
    settled.conflicts_left = knows_conflicts && conflicts.some_left_out;
    if (!cover.single_out(knows_conflicts ? conflicts.with_others : conflicts.with_themselves)) return std::nullopt;
  }
  if (cover.unroll_stores()) return std::nullopt;
  return settled;
}

}  // namespace

Settled settle(Cover& cover, const Setting& setting, std::size_t most_conflicts) {
  return rerun_until_done([&] {
    auto settled = settle_once(cover, setting, most_conflicts);
    if (!settled) cover.start_over();
    return settled;
  });
}

}  // namespace kerneq::exec
