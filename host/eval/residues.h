// The exact values of rational terms at many given points, modulo many primes, for the Chinese remainder theorem.
//
// Residues that differ prove that two values differ. Residues that agree, or that reconstruct to a fraction, prove
// nothing unless the primes' product is known to be large enough.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/budget.h"
#include "kerneq/check.h"
#include "term/cone.h"
#include "term/store.h"

namespace kerneq::eval {

struct Points {
  std::size_t count = 0;
  /// Finite, and taken exactly: every value that a tensor can hold is a `Number`. Called on the caller's thread.
  std::function<Number(std::size_t point, term::TermId variable)> value;
};

struct Residues {
  std::vector<std::uint32_t> primes;  ///< distinct, between 2^29 and 2^30
  std::size_t roots = 0;
  std::vector<std::uint32_t> values;  ///< by point, then root, then prime
  std::vector<bool> dropped;          ///< by point, then prime
  std::uint64_t modular_multiplications = 0;

  /// A residue for each prime, from 0 up. It means nothing where `defined` is false.
  [[nodiscard]] std::span<const std::uint32_t> of(std::size_t point, std::size_t root) const {
    return std::span(values).subspan((point * roots + root) * primes.size(), primes.size());
  }
  /// False if any divisor in the cone is zero at the point, modulo that prime.
  [[nodiscard]] bool defined(std::size_t point, std::size_t prime) const {
    return !dropped[point * primes.size() + prime];
  }
};

/// Whether the cone has only real variables, finite literals, add, subtract, multiply, divide, negate and sum.
[[nodiscard]] bool is_rational(const term::Store& store, const term::Cone& cone);

/// Uses at least `primes` primes. Throws `std::invalid_argument` unless the cone is rational and the points finite.
[[nodiscard]] Residues residues(const term::Store& store, const term::Cone& cone, std::span<const term::TermId> roots,
                                const Points& points, std::size_t primes, const Options& options, const Budget& budget);

}  // namespace kerneq::eval
