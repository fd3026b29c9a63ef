// Runs PTX on a real GPU. The driver is loaded when it is first needed, so that the tests link without one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kerneq::testing {

using Column = std::vector<std::uint64_t>;

/// 90 for sm_90, and 0 if there is no GPU.
[[nodiscard]] int gpu_capability();

/// Gives `kernel0` the address of each column, and a thread for each row. Returns what it leaves in the last column.
[[nodiscard]] Column run_on_gpu(const std::string& ptx, const std::vector<Column>& columns, unsigned cta_threads);

}  // namespace kerneq::testing
