// Which registers hold values that may still be read.
//
// Each register is followed backwards from its reads, so the cost is the size of the answer and not blocks times
// registers. A guarded write does not end a value's life.
#pragma once

#include <cstdint>
#include <vector>

#include "base/budget.h"
#include "ptx/link/accesses.h"
#include "ptx/link/graph.h"

namespace kerneq::ptx {

class Liveness {
 public:
  Liveness(const Kernel& kernel, const Budget& budget);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Accesses& accesses() const { return accesses_; }

  /// In ascending order.
  [[nodiscard]] std::vector<RegisterId> before(std::uint32_t position) const;
  [[nodiscard]] const std::vector<RegisterId>& after_block(std::uint32_t block) const { return after_block_[block]; }

  /// Sets `Instruction::result_is_dead`.
  void mark_dead_results(Kernel& kernel) const;

 private:
  Graph graph_;
  Accesses accesses_;
  std::vector<std::vector<RegisterId>> after_block_;
};

}  // namespace kerneq::ptx
