// Says which variable a register that nothing set stands for.
//
// PTX keeps no names of variables, so the name is read off the line that sets the register on other paths: in
// `if (i < n) v[j] = x[i];` it is v[j].
#pragma once

#include <string>

#include "exec/plan.h"

namespace kerneq {

struct UnsetRegister {
  std::string name;    ///< such as "v[j], in the register %f15"
  std::string origin;  ///< such as "v[j] is used without its assignment at k.cu:20"
};

/// `slot` is live where the kernel starts. `use` is the location that is known to depend on it, if one of this kernel
/// is.
[[nodiscard]] std::optional<UnsetRegister> describe_register(const exec::Plan& plan, std::uint32_t slot,
                                                             std::optional<std::uint32_t> use);

}  // namespace kerneq
