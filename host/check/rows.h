// Runs a kernel in which each thread writes a long row of its own as if each thread were a CTA.
//
// The first CTA of such a kernel, such as a naive softmax, has a thousand rows of cells, and they are all alike.
// Threads that share no memory and never meet are ordered no more than CTAs are, so nothing changes but the numbers by
// which they are known. One thread is then run, and the others are its instances.
#pragma once

#include <vector>

#include "check/kernels.h"

namespace kerneq {

class Rows {
 public:
  /// Changes the launches for which that pays.
  void split(Kernels& kernels, const Options& options, const Budget& budget);
  /// Gives the threads of a fault their own numbers again.
  void restore(Unsafe& fault) const;

  /// For each axis of the new grid: whether it is one of the block's or of the grid's, and which.
  struct Axis {
    ptx::Special index;
    std::size_t axis;
    bool operator==(const Axis&) const = default;
  };

 private:
  struct Split {
    Side side;
    std::string kernel;
    std::vector<Axis> axes;
  };
  std::vector<Split> splits_;
};

}  // namespace kerneq
