// Splits small polynomials into irreducible factors with FLINT, so that fractions cancel and squares leave a root.
//
// A call into FLINT cannot be interrupted, which is why only small ones are given to it.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "decide/prove/algebra.h"

namespace kerneq::prove {

/// Factors and their multiplicities; the first is a number.
using Factorisation = std::vector<std::pair<Polynomial, std::int32_t>>;

/// None if the polynomial is linear or too large, or has an exponent that is not a natural number.
[[nodiscard]] std::optional<Factorisation> factorise(Algebra& algebra, const Polynomial& polynomial);

}  // namespace kerneq::prove
