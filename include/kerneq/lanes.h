// What a tape is evaluated at. A lane is a safe prime with a random point of its own, and an instance.
//
// A safe prime p = 2q + 1 gives two fields: Z_p for values, and Z_q for the exponents of an element of order q.
#pragma once

#include <cstdint>
#include <vector>

#include "kerneq/field.h"

namespace kerneq::eval {

enum class Domain : std::uint8_t { values, exponents };

/// Primes come in blocks, so that the lanes of a SIMD register belong to one instance.
inline constexpr std::uint32_t kBlock = 16;

struct Lanes {
  std::uint32_t primes = 0;               ///< a multiple of `kBlock`
  std::vector<std::uint32_t> parameters;  ///< by domain, then `Parameter`, then prime
  std::vector<std::uint32_t> powers;      ///< `kPowersPerPrime` for each prime

  /// `random` gives words, from which the points and the generators are taken.
  template <class Random>
  Lanes(const std::vector<std::uint32_t>& safe_primes, Random& random)
      : primes(static_cast<std::uint32_t>(safe_primes.size())),
        parameters(std::size_t{2} * kParameters * primes),
        powers(std::size_t{kPowersPerPrime} * primes) {
    for (std::uint32_t i = 0; i < primes; ++i) {
      describe(&parameters[i], safe_primes[i], random);
      describe(&parameters[std::size_t{kParameters} * primes + i], safe_primes[i] / 2, random);
      // Every square but 0 and 1 has order q.
      const std::uint32_t root = field(i).from_integer(2 + static_cast<std::uint32_t>(random()) % (safe_primes[i] - 3));
      tabulate(i, field(i).multiply(root, root));
    }
  }

  [[nodiscard]] std::uint32_t prime(std::uint32_t index) const { return parameters[index]; }
  [[nodiscard]] Field<OneLane> field(std::uint32_t index, Domain domain = Domain::values) const {
    return {&parameters[static_cast<std::size_t>(domain) * kParameters * primes + index], primes};
  }

 private:
  template <class Random>
  void describe(std::uint32_t* column, std::uint32_t modulus, Random& random) const {
    std::uint32_t inverse = modulus;  // right to 3 bits, and each of Newton's steps doubles that
    for (int step = 0; step < 4; ++step) inverse *= 2 - modulus * inverse;
    const std::uint64_t radix = (std::uint64_t{1} << 32U) % modulus;
    const std::size_t row = primes;
    column[kModulus * row] = modulus;
    column[kModulusInverse * row] = inverse;
    column[kRadix * row] = static_cast<std::uint32_t>(radix);
    column[kRadixSquared * row] = static_cast<std::uint32_t>(radix * radix % modulus);
    column[kSalt * row] = static_cast<std::uint32_t>(random());
    column[kSecondSalt * row] = static_cast<std::uint32_t>(random());
  }

  void tabulate(std::uint32_t index, std::uint32_t base) {
    const Field<OneLane> values = field(index);
    std::uint32_t* entry = &powers[std::size_t{index} * kPowersPerPrime];
    for (int byte = 0; byte < 4; ++byte) {
      std::uint32_t power = values.one();
      for (int digit = 0; digit < 256; ++digit, power = values.multiply(power, base)) *entry++ = power;
      base = power;
    }
  }
};

/// Instances share primes and points, and differ in their arguments.
struct Instances {
  std::size_t count = 1;
  std::uint32_t width = 0;  ///< the arguments of one
  std::vector<std::int64_t> arguments;
};

/// Keeps variables apart from hashes, whose keys have 31 bits.
inline constexpr std::uint32_t kVariableKey = 1U << 31U;

/// A variable at the lane's random point. It depends on the element alone, so the outputs of different tapes compare.
template <class Lane>
KERNEQ_SHARED typename Lane::Word random_residue(const Field<Lane>& field, std::uint32_t tensor, std::int64_t element) {
  const auto bits = static_cast<std::uint64_t>(element);
  return field.hash(Lane::splat(tensor | kVariableKey), Lane::splat(static_cast<std::uint32_t>(bits)),
                    Lane::splat(static_cast<std::uint32_t>(bits >> 32U)));
}

/// Consecutive elements of a tensor whose residues in one domain are in memory, from `row` on.
struct Window {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t row = 0;
  bool is_given = false;  ///< whether they are of a chosen point, and not `random_residue`s

  [[nodiscard]] KERNEQ_SHARED bool holds(std::int64_t element) const {
    return element >= first && element - first < count;
  }
};

KERNEQ_SHARED std::uint32_t window_index(std::uint32_t tensor, Domain domain) {
  return 2 * tensor + static_cast<std::uint32_t>(domain);
}

/// The variables that are read from memory. Any other is hashed each time that it is used.
struct Buffers {
  std::vector<Window> windows;  ///< by `window_index`, with their rows end to end
  /// The point, by row and then prime, in Montgomery form. If it is empty, the back end fills in `random_residue`s.
  std::vector<std::uint32_t> given;

  [[nodiscard]] std::size_t rows() const {
    return windows.empty() ? 0 : static_cast<std::size_t>(windows.back().row + windows.back().count);
  }
};

}  // namespace kerneq::eval
