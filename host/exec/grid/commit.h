// Applies a launch's writes to a tensor.
//
// A cell that depends on more than one writer, because of atomics, a condition or a race, gets a template of its own
// that combines theirs. So every cell of `Contents` has just one source.
#pragma once

#include <memory>
#include <vector>

#include "exec/cta/run.h"
#include "exec/grid/writes.h"

namespace kerneq::exec {

/// The bands with which to overwrite the tensor. New templates are appended to `templates`. Unless
/// `wants_sums`, a float that many CTAs add to may get only some of its addends, but gets all of their marks.
[[nodiscard]] std::vector<Band> commit(const Setting& setting, std::uint32_t tensor, const Writes& writes,
                                       std::vector<std::unique_ptr<Template>>& templates, bool wants_sums = true);

}  // namespace kerneq::exec
