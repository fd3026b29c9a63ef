// A call of cuBLAS as a launch of a kernel with a thread for each cell, so that its bounds, data and races need no
// rules of their own.
#pragma once

#include <utility>
#include <vector>

#include "capture/transfers.h"

namespace kerneq::capture {

/// For a request of `Verb::product`. Its arguments are the addresses of the operands.
[[nodiscard]] Transfer product_kernel(const Record& request, const Location& where);

/// The address of each operand of such a request whose elements have a type in check files, and that type.
[[nodiscard]] std::vector<std::pair<std::uint64_t, Type>> operand_types(const Record& request);

}  // namespace kerneq::capture
