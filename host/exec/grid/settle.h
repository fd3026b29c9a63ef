// Covers a grid, and then runs again, on their own, the CTAs whose footprints meet.
#pragma once

#include "exec/grid/cover.h"
#include "exec/grid/writes.h"

namespace kerneq::exec {

struct Settled {
  WritesByTensor writes;
  bool conflicts_left = false;
};

/// Looks into `most_conflicts` of the CTAs that read what others write. With 0, each CTA is taken to run alone.
[[nodiscard]] Settled settle(Cover& cover, const Setting& setting, std::size_t most_conflicts);

}  // namespace kerneq::exec
