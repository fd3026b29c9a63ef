#include "ptx/idioms/magic.h"

namespace kerneq::ptx {
namespace {

/// Whether x·error <= room for the largest x up to `most` that leaves the remainder divisor − 1.
bool error_fits(Wide error, Wide room, Wide divisor, std::uint64_t most) {
  if (divisor > most) return false;
  const Wide worst = most - (Wide{most} + 1) % divisor;
  return error <= room / worst;
}

Wide error_of(Wide multiplier, Wide power) { return (multiplier - power % multiplier) % multiplier; }

}  // namespace

std::optional<std::uint64_t> unsigned_divisor(Wide multiplier, unsigned shift, std::uint64_t most) {
  if (shift >= 128 || multiplier == 0) return std::nullopt;
  const Wide power = Wide{1} << shift;
  const Wide error = error_of(multiplier, power);
  const Wide divisor = power / multiplier + 1;
  if (error == 0 || (divisor & (divisor - 1)) == 0 || !error_fits(error, power - 1, divisor, most)) return std::nullopt;
  return static_cast<std::uint64_t>(divisor);
}

/// For x = −y, the ceiling of y·m / 2^k must be q + 1. That needs an error above 0, and allows one of just 2^k.
std::optional<std::uint64_t> signed_divisor(Wide multiplier, unsigned shift, std::uint64_t most,
                                            std::uint64_t most_negative) {
  const auto divisor = unsigned_divisor(multiplier, shift, most);
  if (!divisor) return std::nullopt;
  const Wide power = Wide{1} << shift;
  return error_fits(error_of(multiplier, power), power, *divisor, most_negative) ? divisor : std::nullopt;
}

}  // namespace kerneq::ptx
