// From residues back to a fraction, by the Chinese remainder theorem and rational reconstruction.
//
// The result is a guess: residues of a fraction that is too long also reconstruct to something, more often than not.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "decide/exact/rational.h"

namespace kerneq::exact {

struct Residue {
  std::uint32_t value = 0;
  std::uint32_t prime = 0;
};

/// The one fraction with these residues whose parts are below the root of half the primes' product, if there is one.
/// The primes must differ.
[[nodiscard]] std::optional<Rational> reconstruct(std::span<const Residue> residues);

}  // namespace kerneq::exact
