// Puts back calls of the maths library where a compiler inlined them.
//
// There is no matcher for each function, and none of the library's code is here. The user's own toolkit compiles a
// *model* of each, a kernel that only calls it. A guess at the arguments is put into the model's value (see values.h),
// and a register that has the very same value is the function's result. So a wrong guess or an altered step finds
// nothing, and what a compiler does with constant arguments follows from doing the same.
#pragma once

#include <string>

#include "ptx/module.h"

namespace kerneq::ptx::maths {

/// CUDA source of the models, to be compiled with the library inlined.
[[nodiscard]] std::string model_source();

/// Calls `load` only for a kernel that looks as if it had such functions. The blocks must be ordered, and stay so.
void recognise_library(Kernel& kernel, const ModelLoader& load, const Budget& budget);

}  // namespace kerneq::ptx::maths
