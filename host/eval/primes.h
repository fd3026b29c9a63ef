// Random safe primes. They are drawn afresh for each seed, so no constant in a kernel can be a multiple of them all.
#pragma once

#include <cstdint>

#include "kerneq/lanes.h"

namespace kerneq::eval {

/// Primes lie between 2^29 and 2^30, where there are more than 2^kLog2SafePrimes safe ones.
inline constexpr double kLog2SafePrimes = 19.5;
inline constexpr std::size_t kMaxPrimes = std::size_t{1} << 16U;

[[nodiscard]] bool is_prime(std::uint32_t number);

/// One instance, with at least `primes` distinct primes. Throws `Undecided` if that is more than `kMaxPrimes`.
[[nodiscard]] Lanes draw_lanes(std::uint64_t seed, std::size_t primes);

}  // namespace kerneq::eval
