// Bodies for the functions of libdevice that are a few instructions, such as `__nv_umulhi` and `__nv_fadd_rz`.
//
// Triton's kernels are checked without the library, so they only declare what they call. A body is inlined as any other
// is, and so means the same to the executor, the machine and the analysis of errors. The functions that approximate
// something have no body: they stay calls, and exec/instructions/library.h gives them their meaning.
//
// A call does not show whether the library was built to flush subnormal floats. The bodies do, as Triton's build does.
#pragma once

#include <optional>
#include <string_view>

#include "ptx/module.h"

namespace kerneq::ptx::maths {

/// Its parameters and its result are registers, it has no variables, and its locations mean nothing.
[[nodiscard]] std::optional<Function> library_body(std::string_view symbol, const Budget& budget);

}  // namespace kerneq::ptx::maths
