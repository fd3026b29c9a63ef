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
  std::int64_t first = 0;
  Template::Turns end;
};

/// A loop, one of whose turns is among the pieces and reads of a template.
struct StoringLoop {
  std::uint32_t turn = 0;
  Template::Turns turns;
  absl::FunctionRef<bool(Column)> is_moving;  ///< with the turn
  /// If the turn's terms have variables that step: with which loop, and the column that moves each as the turn does.
  std::optional<term::LoopId> loop;
  absl::FunctionRef<Column(term::StreamId)> column_of;
  std::span<const term::TermId> carried;  ///< each as an `Op::loop`
  Column turn_column{};                   ///< if there are any
};

/// Moves the turn out of the template, and appends what stands for all turns. Those have no `Instances` yet.
/// Returns false, and leaves the template of no use, if a cell needs a carried real that is not listed.
[[nodiscard]] bool split_off(Template& whole, const StoringLoop& loop, std::vector<Repeat>& repeats);

/// For a CTA that fits with these shifts: adds all its turns as instances, or returns false if one does not fit.
[[nodiscard]] bool add_turns(std::span<const Repeat> repeats, const Fit& fit, std::uint64_t cta, const Dim3& id,
                             std::span<const std::int64_t> shifts, const Budget& budget);

}  // namespace kerneq::exec
