// When multiplying by a "magic number" and shifting is exactly a division.
//
// With d = ceil(2^k / m) and e = m·d − 2^k, and x = q·d + r, x·m / 2^k is q + (r + x·e / 2^k) / d. So its floor is q
// for every x up to a bound if x·e < 2^k for the largest such x that has r = d − 1: a smaller x has less error, and a
// larger one has at most twice as much but twice the room.
#pragma once

#include <cstdint>
#include <optional>

namespace kerneq::ptx {

using Wide = __uint128_t;

/// The d for which floor(x·multiplier / 2^shift) = floor(x / d) for all x from 0 to `most`. Never a power of two.
[[nodiscard]] std::optional<std::uint64_t> unsigned_divisor(Wide multiplier, unsigned shift, std::uint64_t most);

/// The d for which floor(x·multiplier / 2^shift), plus 1 if x < 0, is x / d rounded toward zero, for all x from
/// `-most_negative` to `most`.
[[nodiscard]] std::optional<std::uint64_t> signed_divisor(Wide multiplier, unsigned shift, std::uint64_t most,
                                                          std::uint64_t most_negative);

}  // namespace kerneq::ptx
