// The turns of a loop that stores to global memory, as instances of a template of their own: see loops/summaries.h.
//
// They have the columns and the guards of their CTA's template, evaluated with the turn as one more axis.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/budget.h"
#include "exec/grid/fit.h"

namespace kerneq::exec {

struct Repeat {
  std::unique_ptr<Template> made;
  std::uint32_t turn = 0;  ///< the number of its `atom::Turn`
  Template::Turns turns;
};

/// Moves the pieces and reads whose columns are `moving` out of a template.
[[nodiscard]] std::unique_ptr<Template> split_off(Template& whole, absl::FunctionRef<bool(Column)> moving);

/// For a CTA that fits with these shifts: adds all its turns as instances, or returns false if one does not fit.
[[nodiscard]] bool add_turns(std::span<const Repeat> repeats, const Fit& fit, std::uint64_t cta, const Dim3& id,
                             std::span<const std::int64_t> shifts, const Budget& budget);

}  // namespace kerneq::exec
