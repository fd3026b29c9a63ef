// Where the elements of a `wgmma` operand lie in shared memory (PTX ISA, "Matrix Descriptor Format", "Shared Memory
// Matrix Layout").
#pragma once

#include <cstdint>
#include <vector>

#include "exec/instructions/asynchronous.h"

namespace kerneq::exec {

struct SharedMatrix {
  /// A line is a row of A or a column of B.
  unsigned lines = 0;
  unsigned depth = 0;
  unsigned element_bytes = 0;
  bool is_transposed = false;  ///< so that neighbours in memory are in different lines

  /// Reads `lines` from `first_line` on, one after another.
  [[nodiscard]] std::vector<Value> load(const AsyncAccess& access, std::uint64_t descriptor, unsigned first_line) const;
};

}  // namespace kerneq::exec
