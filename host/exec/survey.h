// Collects the sizes that a program is built around, for choosing the shapes of a sweep.
#pragma once

#include <mutex>
#include <span>

#include "exec/instructions/table.h"
#include "kerneq/report.h"

namespace kerneq::exec {

class Survey {
 public:
  /// `watched` has the values of the shape that is being run.
  explicit Survey(std::span<const std::int64_t> watched) : watched_(watched.begin(), watched.end()) {}

  /// The launch's block, and the vectors, tiles and strides in its code.
  void look_at(const ptx::Kernel& kernel, const Launch& launch);
  /// Also notes what a watched value is compared with, as the code runs. The survey must outlive that code.
  [[nodiscard]] Overlay watching(Overlay overlay);
  void add_to(Sizes& sizes) const;

 private:
  void look_at(const ptx::Instruction& instruction);
  void compared(std::int64_t watched, std::int64_t limit);

  std::vector<std::int64_t> watched_;
  std::mutex mutex_;
  Sizes sizes_;
};

}  // namespace kerneq::exec
