// What the float instructions and the functions of the maths library compute, on doubles.
//
// These are the C library's own functions, and not the compositions that the executor makes of its operators, so that
// each checks the other. All of C's are listed, whether or not the executor has them.
#pragma once

#include <optional>
#include <string_view>

#include "base/types.h"

namespace kerneq::exec {

struct MachineFunction {
  std::string_view name;
  std::string_view arguments;  ///< a letter for each: f for a float, i for an int
  double (*compute)(double, double, double) = nullptr;
  bool rounds = true;
};

/// By C's name for the function on doubles, or by an opcode. Null if there is none.
[[nodiscard]] const MachineFunction* machine_function(std::string_view name);

struct MachineCall {
  const MachineFunction* function = nullptr;  ///< null if the symbol is not known
  Type format = Type::f32;
};

/// For a symbol such as `__nv_expf`, `__nv_fast_expf`, `__nv_exp` or `__nv_fdiv_rn`.
[[nodiscard]] MachineCall machine_call(std::string_view symbol);

}  // namespace kerneq::exec
