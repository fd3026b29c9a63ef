// One launch, made ready: its kernel decoded, its memory laid out and its arguments bound.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "exec/cta/code.h"
#include "exec/memory/layout.h"
#include "exec/memory/memory.h"
#include "ptx/kernel.h"

namespace kerneq::exec {

/// The position of item `number` in a box whose first axis runs fastest.
[[nodiscard]] inline Dim3 position_in(const Dim3& box, std::uint64_t number) {
  return {static_cast<std::uint32_t>(number % box[0]), static_cast<std::uint32_t>(number / box[0] % box[1]),
          static_cast<std::uint32_t>(number / box[0] / box[1])};
}
[[nodiscard]] inline std::uint64_t volume(const Dim3& box) { return std::uint64_t{box[0]} * box[1] * box[2]; }

struct Plan {
  /// Throws `InputError` if the launch does not suit the kernel. `globals` is as for `Layout`.
  Plan(const Launch& launch, std::shared_ptr<const ptx::Kernel> kernel, const std::shared_ptr<const TensorTable>& table,
       IsAbsent is_absent, std::span<const std::size_t> globals);

  const Launch& launch;
  std::shared_ptr<const ptx::Kernel> kernel;
  Layout layout;
  std::vector<Parameter> parameters;
  Code code;
};

}  // namespace kerneq::exec
