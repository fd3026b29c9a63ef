// Runs a program on the back end that suits it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/budget.h"
#include "eval/program.h"
#include "kerneq/check.h"
#include "kerneq/evaluator.h"

namespace kerneq::eval {

struct Evaluation {
  std::vector<std::uint32_t> outputs;  ///< in Montgomery form: by instance, then output, then prime
  std::uint64_t multiplications = 0;
};

/// If a GPU fails, the CPU takes over, unless the GPU was asked for by name: that throws `Undecided`.
[[nodiscard]] Evaluation evaluate(Program program, const Lanes& lanes, const Instances& instances,
                                  const Options& options, const Budget& budget);

/// An evaluator on `backend`, which `choose` gave. `lanes` and `budget` must outlive it.
[[nodiscard]] std::unique_ptr<Evaluator> open(Backend backend, const Lanes& lanes, const Buffers& buffers,
                                              const Options& options, const Budget& budget);

}  // namespace kerneq::eval
