#include "kerneq/field.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "eval/primes.h"

namespace kerneq::eval {
namespace {

bool is_prime_by_division(std::uint32_t number) {
  for (std::uint32_t divisor = 2; std::uint64_t{divisor} * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number >= 2;
}

TEST(Primes, ThePrimalityTestAgreesWithDivision) {
  for (std::uint32_t number = 0; number < 5000; ++number) EXPECT_EQ(is_prime(number), is_prime_by_division(number));
  for (const std::uint32_t pseudoprime : {1373653U, 25326001U, 3215031751U}) EXPECT_FALSE(is_prime(pseudoprime));
}

TEST(Primes, AreSafeDistinctAndInRange) {
  const Lanes lanes = draw_lanes(7, 50);
  std::set<std::uint32_t> seen;
  for (std::uint32_t i = 0; i < lanes.primes; ++i) {
    const std::uint32_t p = lanes.prime(i);
    EXPECT_TRUE(is_prime_by_division(p) && is_prime_by_division(p / 2)) << p;
    EXPECT_EQ(p >> 29U, 1U);
    seen.insert(p);
  }
  EXPECT_EQ(seen.size(), 64U);
}

TEST(Primes, DependOnTheSeedAlone) {
  EXPECT_EQ(draw_lanes(1, 16).parameters, draw_lanes(1, 16).parameters);
  EXPECT_NE(draw_lanes(1, 16).prime(0), draw_lanes(2, 16).prime(0));
}

TEST(Primes, AreAsManyAsTheErrorBoundAssumes) {
  // They thin out upwards, so the top of the range underestimates the whole.
  constexpr std::uint32_t kWindow = 1U << 22U;
  double found = 0;
  for (std::uint32_t p = ((1U << 30U) - kWindow) / 12 * 12 + 11; p < 1U << 30U; p += 12) {
    if (is_prime(p) && is_prime(p / 2)) ++found;
  }
  EXPECT_GT(std::log2(found * (1U << 29U) / kWindow), kLog2SafePrimes);
}

TEST(Field, AgreesWithIntegerArithmeticInBothDomains) {
  const Lanes lanes = draw_lanes(3, 16);
  std::mt19937 random(1);
  for (std::uint32_t trial = 0; trial < 2000; ++trial) {
    const Domain domain = trial % 3 == 0 ? Domain::exponents : Domain::values;
    const Field<OneLane> field = lanes.field(trial % 16, domain);
    const std::uint64_t m = lanes.prime(trial % 16) / (domain == Domain::values ? 1 : 2);
    const std::uint64_t a = trial % 7 == 0 ? m - 1 : random() % m;
    const std::uint64_t b = trial % 5 == 0 ? m - 1 : 1 + random() % (m - 1);
    const std::uint32_t x = field.from_integer(a);
    const std::uint32_t y = field.from_integer(b);
    EXPECT_EQ(field.to_integer(field.add(x, y)), (a + b) % m);
    EXPECT_EQ(field.to_integer(field.subtract(x, y)), (a + m - b) % m);
    EXPECT_EQ(field.to_integer(field.multiply(x, y)), a * b % m);
    EXPECT_EQ(field.multiply(y, field.invert(y)), field.one());
    EXPECT_EQ(field.to_integer(field.dyadic(~a, 3)), ~a % m * 8 % m);
    EXPECT_EQ(field.multiply(field.dyadic(b, -70), field.dyadic(1, 70)), y);
  }
}

TEST(Field, ASumOfTheLargestProductsDoesNotOverflow) {
  const Lanes lanes = draw_lanes(3, 64);
  for (std::uint32_t i = 0; i < lanes.primes; ++i) {
    const Field<OneLane> field = lanes.field(i);
    const std::uint32_t largest = lanes.prime(i) - 1;
    for (std::uint32_t count = 0; count < 100; ++count) {
      EXPECT_EQ(field.sum(count, [&](std::size_t) { return OneLane::product(largest, largest); }),
                field.multiply(field.multiply(largest, largest), field.from_integer(count)));
    }
  }
}

TEST(Field, PowersTurnSumsOfExponentsIntoProducts) {
  const Lanes lanes = draw_lanes(3, 16);
  std::mt19937 random(1);
  for (std::uint32_t i = 0; i < lanes.primes; ++i) {
    const auto power = [&](std::uint32_t x) { return lanes.field(i).power(&lanes.powers[i * kPowersPerPrime], &x); };
    const std::uint32_t a = random() % (lanes.prime(i) / 2);
    const std::uint32_t b = random() % (lanes.prime(i) / 2);
    EXPECT_EQ(power(lanes.field(i, Domain::exponents).add(a, b)), lanes.field(i).multiply(power(a), power(b)));
    EXPECT_NE(power(a), power(b));
  }
}

}  // namespace
}  // namespace kerneq::eval
