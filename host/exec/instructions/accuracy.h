// The errors that NVIDIA documents: the PTX ISA's for instructions, and the CUDA C++ Programming Guide's for the
// library.
#pragma once

#include <string_view>

#include "exec/instructions/emitter.h"
#include "ptx/isa.h"

namespace kerneq::exec {

[[nodiscard]] term::Stamp stamp_of_instruction(ptx::Opcode opcode, FloatMode mode);
/// `name` is as for doubles, and `is_fast` is for the intrinsics such as `__expf`.
[[nodiscard]] term::Stamp stamp_of_function(std::string_view name, bool is_fast, Type format);

}  // namespace kerneq::exec
