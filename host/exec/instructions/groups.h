// The memory that the driver sets aside for cooperative groups: a word for `grid.sync()`, whose address is in %envreg1
// and %envreg2, and scratch for tiles of several warps, at %reserved_smem_offset_1.
//
// It is no allocation. The instructions whose addresses come from those registers are found in the code, and each gets
// the meaning that it has in the library: see protocol/grid_barrier.h and cta/wide_tiles.h.
#pragma once

#include <vector>

#include "exec/instructions/decoder.h"

namespace kerneq::exec {

[[nodiscard]] bool has_grid_barrier(const ptx::Kernel& kernel);

class CooperativeGroups {
 public:
  explicit CooperativeGroups(const ptx::Kernel& kernel);

  /// Returns false, having done nothing, for an instruction that is not one of the library's.
  [[nodiscard]] bool decode(Decoder& d) const;

 private:
  std::vector<bool> into_workspace_;  ///< by register
  std::vector<bool> into_scratch_;
};

}  // namespace kerneq::exec
