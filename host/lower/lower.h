// Turns a launch's source into PTX: a .cu file through nvcc and a cache, a .ptx file as it is.
//
// In what nvcc makes here, the maths library is calls to `__nv_*` functions that have no body (see maths.h).
#pragma once

#include <string>

#include "base/budget.h"
#include "kerneq/check.h"

namespace kerneq::lower {

struct Ptx {
  std::string text;
  std::string name;      ///< the file name that messages give for a line of `text`
  std::string warnings;  ///< what the compiler printed
};

/// Any thread may call this. Throws `InputError`, with all that the compiler printed, and what `Budget::poll` throws.
[[nodiscard]] Ptx to_ptx(const Launch& launch, const Options& options, const Budget& budget);

}  // namespace kerneq::lower
