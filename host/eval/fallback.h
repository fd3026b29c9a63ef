// An evaluator on a GPU that may fail at any call. Its rows are lost with it, so whoever takes over runs every tape
// again.
#pragma once

#include <functional>
#include <memory>

#include "base/budget.h"
#include "device.h"

namespace kerneq::eval {

using OpenEvaluator = std::function<std::unique_ptr<Evaluator>()>;

/// If the GPU fails, it is given up and `successor` takes over. With no successor, that throws `Undecided`.
/// `budget` must outlive it.
[[nodiscard]] std::unique_ptr<Evaluator> open_gpu(device::Gpu& gpu, const Lanes& lanes, const Buffers& buffers,
                                                  OpenEvaluator successor, const Budget& budget);

}  // namespace kerneq::eval
