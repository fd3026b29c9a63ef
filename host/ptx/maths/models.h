// The value that each function of the maths library has, in terms of its parameters.
#pragma once

#include <string>
#include <vector>

#include "ptx/maths/values.h"
#include "ptx/module.h"

namespace kerneq::ptx::maths {

struct Model {
  std::string symbol;  ///< such as "__nv_logf"
  Sources parameters;
  Value result;
  /// What it does not depend on, though its code does not show that: either local memory and the address of its array
  /// there, or a register that an impossible path leaves unset.
  Sources scratch;
};

/// Whether a kernel has code like the library's, a polynomial above all.
[[nodiscard]] bool may_inline_library(const Kernel& kernel);

/// Those of the compiled models whose literals `kernel` mostly has.
[[nodiscard]] std::vector<Model> likely_models(const Module& compiled, const Kernel& kernel, Values& values,
                                               const Budget& budget);

/// The plain values that `root` is made of, itself included, without going into those in `ends`.
[[nodiscard]] std::vector<Value> cone_of(const Values& values, Value root, const Sources& ends = {});

}  // namespace kerneq::ptx::maths
