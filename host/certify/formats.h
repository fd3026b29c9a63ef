// What the text of the PTX says of its numbers. Terms record no formats, and may have lost a constant.
#pragma once

#include <vector>

#include "certify/interval.h"
#include "exec/program.h"

namespace kerneq::certify {

struct Formats {
  /// The numbers that f32 holds, and each narrower format that a kernel computes in or writes.
  Grid grid{24, 0x1p-126, 0x1p127};
  /// The floats that instructions name, and the integers that they compare with.
  std::vector<Number> constants;

  void add(const exec::Program& program);
};

}  // namespace kerneq::certify
