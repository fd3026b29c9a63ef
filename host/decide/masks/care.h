// Simplifies each part of a term by where it matters: its *care*, the masks under which some user selects it.
//
// A guard that cannot fail there goes. A maximum over the elements that are not masked, however it was put together
// from selects, becomes a plain maximum in which a masked element is a very low number.
#pragma once

#include <span>
#include <vector>

#include "decide/masks/facts.h"

namespace kerneq::masks {

/// Stands for a masked element in a maximum, if the others are known to be above it.
inline constexpr double kBelowAll = -0x1p600;

struct Cared {
  term::TermId term;
  Path care = Path::always;
};

/// For each root, a term that is the same wherever its care holds.
[[nodiscard]] std::vector<term::TermId> simplify_by_care(term::Store& store, Facts& facts, prove::Ranges& ranges,
                                                         std::span<const Cared> roots, const Budget& budget);

}  // namespace kerneq::masks
