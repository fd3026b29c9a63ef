// The CUDA back end, behind an interface that names nothing of CUDA's. It gives the same bits as the CPU's.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "kerneq/tape.h"

namespace kerneq::device {

/// CUDA reported an error, or one instance does not fit the device's memory.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Why `run` cannot work here, or none if it can. The first call starts the driver.
[[nodiscard]] std::optional<std::string> obstacle();

struct Limits {
  /// Called between launches. It may throw.
  std::function<void()> poll = [] {};
  std::size_t instances_per_batch = std::numeric_limits<std::size_t>::max();
};

/// Returns the outputs in Montgomery form: by instance, then output, then prime. Calls take turns on the device.
[[nodiscard]] std::vector<std::uint32_t> run(const eval::Tape& tape, const eval::Lanes& lanes,
                                             const eval::Instances& instances, const Limits& limits = {});

}  // namespace kerneq::device
