// The GPU back end, behind an interface that names nothing of CUDA's. It gives the same bits as the CPU's.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "kerneq/evaluator.h"

namespace kerneq::device {

/// CUDA reported an error, or the work does not fit the device's memory.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Nothing is broken: this machine has no GPU, or this build has no CUDA.
class Absent : public Failure {
 public:
  using Failure::Failure;
};

class Gpu;

/// The first GPU that the process can see. The first call starts the driver. Throws `Failure`.
[[nodiscard]] Gpu& find_gpu();
/// Why `find_gpu` fails, if it does.
[[nodiscard]] std::optional<std::string> obstacle();

struct Limits {
  /// Called between launches. It may throw.
  std::function<void()> poll = [] {};
  /// About the instructions that a warp runs in one launch, which bounds the time between polls.
  std::int64_t fuel = 1 << 13;
  /// More warps hide more latency, but push the vectors that each reads in every turn out of the first-level cache.
  std::uint32_t warps_per_processor = 8;
};

/// `run` only queues its work, so that many tapes of few instances fill the device together: ask for answers last.
/// Any call may throw `Failure`, or what `poll` throws, and after that the evaluator can only be destroyed.
[[nodiscard]] std::unique_ptr<eval::Evaluator> open(Gpu& gpu, const eval::Lanes& lanes, const eval::Buffers& buffers,
                                                    Limits limits = {});

}  // namespace kerneq::device
