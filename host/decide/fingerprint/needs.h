// Which of the two fields each term of a cone must be computed in.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "decide/fingerprint/extrema.h"
#include "term/cone.h"

namespace kerneq::decide {

enum Need : std::uint8_t { kAsValue = 1, kAsExponent = 2, kAsOutput = 4 };

/// Whether it is an `extract` that only truncates, or a `concat` with a constant low part, as a shift to the left by a
/// constant has. Then the result is a polynomial in the first operand, and right modulo 2^width if that operand is
/// right modulo its own.
[[nodiscard]] bool is_polynomial_packing(const term::Store& store, term::TermId term);

/// `Need` bits for each position.
[[nodiscard]] std::vector<std::uint8_t> find_needs(const term::Store& store, const term::Cone& cone,
                                                   std::span<const term::TermId> roots, bool inner_nodes,
                                                   const Extrema& extrema, const Recurrences& recurrences);

}  // namespace kerneq::decide
