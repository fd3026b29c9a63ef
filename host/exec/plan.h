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

struct Plan {
  /// Throws `InputError` if the launch does not suit the kernel. `globals` is as for `Layout`.
  Plan(const Launch& launch, std::shared_ptr<const ptx::Kernel> kernel, const std::shared_ptr<const TensorTable>& table,
       IsAbsent is_absent, std::span<const std::size_t> globals);

  [[nodiscard]] const ClusterShape& cluster() const { return layout.cluster(); }
  /// Of what is run as one: CTAs, or clusters of them.
  [[nodiscard]] const Dim3& grid() const { return cluster().grid; }

  const Launch& launch;
  std::shared_ptr<const ptx::Kernel> kernel;
  Layout layout;
  std::vector<Parameter> parameters;
  Code code;
};

}  // namespace kerneq::exec
