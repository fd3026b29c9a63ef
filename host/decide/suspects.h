// What can be learnt of classes whose fingerprints differ, without expanding them.
//
// Such a class may be wrong, or may only need a literal read. Thousands of them can be told apart in the time that it
// takes to expand a few.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "decide/literals/readings.h"
#include "kerneq/check.h"
#include "reduce/classes.h"

namespace kerneq::decide {

/// Those of `indices` that certainly differ at one of a few points that all share, however their literals are read.
[[nodiscard]] std::vector<std::size_t> certainly_differing(const reduce::Classes& classes,
                                                           std::vector<std::size_t> indices, const Options& options,
                                                           const Budget& budget);

/// Whether it does so at one of the first two.
[[nodiscard]] bool is_plainly_wrong(const reduce::Classes& classes, std::size_t index, const Options& options,
                                    const Budget& budget);

/// More readings, under which the class's fingerprints agree. If its test only `named_dots`, it may need none.
[[nodiscard]] std::optional<literals::Readings> readings_for(const reduce::Classes& classes, std::size_t index,
                                                             const literals::Readings& readings, bool named_dots,
                                                             const Options& options, const Budget& budget);

}  // namespace kerneq::decide
