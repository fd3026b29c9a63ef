// Finds, from footprints alone, the CTAs whose templates do not tell their whole story.
#pragma once

#include "exec/grid/cover.h"
#include "exec/grid/writes.h"

namespace kerneq::exec {

struct Conflicts {
  /// CTAs in which accesses that were apart in the template meet, and one of them writes.
  Singled with_themselves;
  /// CTAs that read what another writes: the first few, if there are many.
  Singled with_others;
  bool some_left_out = false;
};

/// `writes` are those of `templates`, and `rivals` those of other launches.
[[nodiscard]] Conflicts find_conflicts(std::span<const Template* const> templates, const WritesByTensor& writes,
                                       const WritesByTensor& rivals, std::size_t most, const Budget& budget);

/// Finds a tensor in which one CTA's gathers or scatters may meet what another does, in a way that `commit_scatters`
/// does not cover.
[[nodiscard]] std::optional<IndexedAccesses::Objection> find_indexed_conflict(
    std::span<const Template* const> templates, const WritesByTensor& writes, const Budget& budget);

}  // namespace kerneq::exec
