// Applies a launch's scatters to its tensors, after its other writes.
//
// Seen with the stride of its index, a tensor is a table. A *writer*, one scatter of one instance, may write some
// columns of any row in a range. A cell gets what it held, and then each writer of its column where `index == row`:
//
//     total[row, d] + (ids[0] == row ? g[0, d] : 0) + (ids[1] == row ? g[1, d] : 0) + ...
//
// The row is a position, so all rows are instances of one template, and writers whose shifts rise evenly are one loop.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "exec/cta/run.h"

namespace kerneq::exec {

/// New templates are appended to `templates`. Where over `most_conflicts` stores may race for a cell, only the first
/// few are asked whether they do, and it returns false.
[[nodiscard]] bool commit_scatters(const Setting& setting, const Options& options, std::size_t most_conflicts,
                                   std::span<const Template* const> sources, std::span<Contents> contents,
                                   std::vector<std::unique_ptr<Template>>& templates);

/// Gives `visit` the CTA of each writer that may write the element.
void for_each_scatterer(const Template& source, std::size_t tensor, std::int64_t element,
                        absl::FunctionRef<void(std::uint64_t)> visit);

}  // namespace kerneq::exec
