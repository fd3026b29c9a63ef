// Runs one side of a check in machine arithmetic.
#pragma once

#include <algorithm>
#include <vector>

#include "check/kernels.h"
#include "exec/machine/machine.h"

namespace kerneq::testing {

/// Asks for these elements of the tensor, or for all of them.
inline exec::MachineRun run_side(const Spec& spec, Side side, const Options& options, const exec::InputValues& inputs,
                                 std::string_view tensor, std::vector<std::int64_t> positions = {},
                                 std::uint64_t most_work = 1U << 30U) {
  const Budget budget(options);
  const Kernels kernels = load_kernels(spec, options, budget);
  const Schedule& schedule = kernels.of(side);
  exec::Program program(kernels.tensors, schedule.launches, schedule.kernels);
  program.run(options, ~std::size_t{0}, budget);
  const std::size_t index = std::ranges::find(spec.tensors, tensor, &Tensor::name) - spec.tensors.begin();
  std::vector<exec::Element> wanted;
  for (std::int64_t i = 0; i < (positions.empty() ? spec.tensors.at(index).elements() : std::ssize(positions)); ++i)
    wanted.push_back({index, positions.empty() ? i : positions[i]});
  return exec::Machine(program, options, budget).run(inputs, wanted, most_work);
}

}  // namespace kerneq::testing
