// Gets a program past its comparisons with a reference on the host, to see all that it launches.
//
// Its downloads give NaN at first, and then zeros. If it gives up on both, they give what the PTX computes from its
// actual data, as far as that is cheap. So they do if it ends well, but prints what may be a failure. Each of these is
// another run from the start.
#pragma once

#include <memory>

#include "run/walk.h"

namespace kerneq::whole {

struct Explored {
  std::unique_ptr<Recording> recording;
  std::unique_ptr<Walk> walk;
};

/// The run that reached the program's end, or a fault, or else the last one tried.
[[nodiscard]] Explored explore(const std::vector<std::string>& arguments, Checker& checker, Memo& memo);

}  // namespace kerneq::whole
