#include "eval/primes.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>
#include <random>

#include "base/budget.h"

namespace kerneq::eval {
namespace {

std::uint64_t power(std::uint64_t base, std::uint32_t exponent, std::uint32_t modulus) {
  std::uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base = base * base % modulus) {
    if (exponent % 2 != 0) result = result * base % modulus;
  }
  return result;
}

bool passes_miller_rabin(std::uint32_t number, std::uint32_t base) {
  const int twos = std::countr_zero(number - 1);
  std::uint64_t x = power(base, (number - 1) >> twos, number);
  if (x == 1) return true;
  for (int i = 0; i < twos; ++i, x = x * x % number) {
    if (x == number - 1) return true;
  }
  return false;
}

template <std::uint32_t... kDivisors>
bool divisible_by_any(std::uint32_t number) {
  return ((number % kDivisors == 0) || ...);
}

bool has_small_factor(std::uint32_t number) {
  return divisible_by_any<5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47>(number);
}

/// Uniform over the range, which stepping to the next safe prime would not be.
std::uint32_t draw_safe_prime(std::mt19937_64& random) {
  constexpr std::uint32_t kLowest = 1U << (kModulusBits - 1U);
  while (true) {
    // Safe primes above 7 are 11 modulo 12.
    const auto p = static_cast<std::uint32_t>((kLowest / 12 + random() % (kLowest / 12)) * 12 + 11);
    if (!has_small_factor(p) && !has_small_factor(p / 2) && is_prime(p / 2) && is_prime(p)) return p;
  }
}

}  // namespace

bool is_prime(std::uint32_t number) {
  if (number < 3 || number % 2 == 0) return number == 2;
  // No composite number below 2^32 passes for all three bases (Jaeschke, 1993).
  return std::ranges::all_of(std::initializer_list<std::uint32_t>{2, 7, 61}, [number](std::uint32_t base) {
    return base == number || passes_miller_rabin(number, base);
  });
}

Lanes draw_lanes(std::uint64_t seed, std::size_t primes) {
  if (primes > kMaxPrimes) throw Undecided("an exact value needs more primes than the evaluator has");
  const std::size_t count = std::max<std::size_t>(1, (primes + kBlock - 1) / kBlock) * kBlock;
  std::mt19937_64 random(seed);
  absl::flat_hash_set<std::uint32_t> seen;
  std::vector<std::uint32_t> drawn;
  while (drawn.size() < count) {
    const std::uint32_t prime = draw_safe_prime(random);
    if (seen.insert(prime).second) drawn.push_back(prime);
  }
  return {drawn, random};
}

}  // namespace kerneq::eval
