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
  /// For a function with a local array: the contents of local memory beforehand, and the array's address. It reads only
  /// what it wrote, so any will do.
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
