// Arithmetic modulo an odd number below 2^30, written once for one lane, for SIMD registers and for CUDA threads.
//
// Elements are in Montgomery form, x * 2^32, and always fully reduced, so that every back end gives the same bits.
// This header and those that the device shares with it are C++17.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define KERNEQ_SHARED __host__ __device__ __forceinline__
#define KERNEQ_INLINED
#else
#define KERNEQ_SHARED [[gnu::always_inline]] inline
/// For a lambda in shared code.
#define KERNEQ_INLINED __attribute__((always_inline))
#endif

namespace kerneq::eval {

inline constexpr int kModulusBits = 30;
/// The entries in one prime's table of powers: 256 for each byte of an exponent.
inline constexpr std::uint32_t kPowersPerPrime = 4 * 256;

/// The lane type of the portable path and of a CUDA thread. `Word` wraps at 2^32 and `Wide` at 2^64.
struct OneLane {
  using Word = std::uint32_t;
  using Wide = std::uint64_t;
  static constexpr std::uint32_t kWidth = 1;

  KERNEQ_SHARED static Word splat(std::uint32_t value) { return value; }
  KERNEQ_SHARED static Word load(const std::uint32_t* from) { return *from; }
  KERNEQ_SHARED static void store(std::uint32_t* to, Word word) { *to = word; }
  /// By one byte of each lane's word. Lane i reads its own table, which starts `i * kPowersPerPrime` entries in.
  KERNEQ_SHARED static Word look_up(const std::uint32_t* tables, const std::uint32_t* words, std::uint32_t byte) {
    return tables[*words >> 8 * byte & 255U];
  }
  KERNEQ_SHARED static Word min(Word a, Word b) { return a < b ? a : b; }
  KERNEQ_SHARED static Wide product(Word a, Word b) { return Wide{a} * b; }
  /// The low word of `a`, times `b`.
  KERNEQ_SHARED static Wide low_product(Wide a, Word b) { return product(static_cast<Word>(a), b); }
  KERNEQ_SHARED static Word high(Wide a) { return static_cast<Word>(a >> 32U); }
  /// `a * 2^32`.
  KERNEQ_SHARED static Wide raise(Word a) { return Wide{a} << 32U; }
  /// `a`, less `bound` if that fits. `bound` comes from `raise`.
  KERNEQ_SHARED static Wide fold(Wide a, Wide bound) { return a < bound ? a : a - bound; }
};

/// What describes one lane's field: the rows of a table that has a column for each prime.
enum Parameter : std::uint8_t { kModulus, kModulusInverse, kRadix, kRadixSquared, kSalt, kSecondSalt, kParameters };

template <class Lane>
class Field {
 public:
  using Word = typename Lane::Word;
  using Wide = typename Lane::Wide;

  KERNEQ_SHARED Field(const std::uint32_t* column, std::size_t row_length) : column_(column), row_length_(row_length) {}

  [[nodiscard]] KERNEQ_SHARED Word one() const { return get(kRadix); }
  [[nodiscard]] KERNEQ_SHARED Word add(Word a, Word b) const { return Lane::min(a + b, a + b - get(kModulus)); }
  [[nodiscard]] KERNEQ_SHARED Word subtract(Word a, Word b) const { return Lane::min(a - b, a - b + get(kModulus)); }
  /// One of the factors may be any word.
  [[nodiscard]] KERNEQ_SHARED Word multiply(Word a, Word b) const { return reduce(Lane::product(a, b)); }
  [[nodiscard]] KERNEQ_SHARED Word from_integer(Word value) const { return multiply(value, get(kRadixSquared)); }
  [[nodiscard]] KERNEQ_SHARED Word to_integer(Word a) const { return multiply(a, Lane::splat(1)); }

  /// `a`, or one in place of zero.
  [[nodiscard]] KERNEQ_SHARED Word nonzero(Word a) const { return unless_zero(a, a, one()); }
  [[nodiscard]] KERNEQ_SHARED static Word unless_zero(Word test, Word usually, Word if_zero) {
    return pick(Lane::min(test, Lane::splat(1)), usually, if_zero);
  }

  /// By Fermat's little theorem, so the modulus must be prime.
  [[nodiscard]] KERNEQ_SHARED Word invert(Word a) const {
    const Word exponent = get(kModulus) - Lane::splat(2);
    Word result = one();
    for (int bit = 0; bit < kModulusBits; ++bit) {
      result = multiply(result, pick((exponent >> bit) & Lane::splat(1), a, one()));
      a = multiply(a, a);
    }
    return result;
  }

  /// `magnitude * 2^exponent`.
  [[nodiscard]] KERNEQ_SHARED Word dyadic(std::uint64_t magnitude, std::int32_t exponent) const {
    const Word high = from_integer(from_integer(Lane::splat(static_cast<std::uint32_t>(magnitude >> 32U))));
    Word result = add(high, from_integer(Lane::splat(static_cast<std::uint32_t>(magnitude))));
    Word base = from_integer(exponent < 0 ? (get(kModulus) + Lane::splat(1)) >> 1 : Lane::splat(2));
    for (std::int32_t rest = exponent < 0 ? -exponent : exponent; rest != 0; rest /= 2) {
      if (rest % 2 != 0) result = multiply(result, base);
      base = multiply(base, base);
    }
    return result;
  }

  /// The sum of `product(i)` for i below `count`, each a `Lane::product` of two elements, with one reduction in all.
  template <class Product>
  [[nodiscard]] KERNEQ_SHARED Word sum(std::uint32_t count, const Product& product) const {
    // With m for the modulus, eight products stay below 2m * 2^32. So does the total after each fold, and 4m < 2^32.
    const Word modulus = get(kModulus);
    const Wide bound = Lane::raise(modulus + modulus);
    Wide total = Lane::raise(Lane::splat(0));
    std::size_t i = 0;
    for (; i < count - count % 8; i += 8) {
      // Unrolling this makes GCC form all the products first, and spill them.
      for (std::size_t j = i; j != i + 8; ++j) total = total + product(j);
      total = Lane::fold(total, bound);
    }
    for (std::uint32_t rest = 0; rest < count % 8; ++rest) total = total + product(i + rest);
    return reduce(Lane::fold(Lane::fold(total, bound), Lane::raise(modulus)));
  }

  /// The lane's generator to a power, from its tables. The exponent is read in memory, where its bytes cost no shuffle.
  [[nodiscard]] KERNEQ_SHARED Word power(const std::uint32_t* tables, const std::uint32_t* exponent) const {
    return multiply(multiply(Lane::look_up(tables, exponent, 0), Lane::look_up(tables + 256, exponent, 1)),
                    multiply(Lane::look_up(tables + 512, exponent, 2), Lane::look_up(tables + 768, exponent, 3)));
  }

  /// A pseudo-random element for each triple of words. The salts make it another function in each lane and field.
  [[nodiscard]] KERNEQ_SHARED Word hash(Word a, Word b, Word c) const { return hash_under(keyed(a), b, c); }
  /// The two halves of `hash`, of which the first may serve many.
  [[nodiscard]] KERNEQ_SHARED Word keyed(Word a) const { return mix(get(kSalt) ^ a) + get(kSecondSalt); }
  [[nodiscard]] KERNEQ_SHARED Word hash_under(Word key, Word b, Word c) const {
    return multiply(mix((mix(key ^ b) + get(kSalt)) ^ c), one());
  }

 private:
  [[nodiscard]] KERNEQ_SHARED Word get(Parameter row) const { return Lane::load(column_ + row * row_length_); }

  /// `a / 2^32`, for `a` below `modulus * 2^32`.
  [[nodiscard]] KERNEQ_SHARED Word reduce(Wide a) const {
    const Word modulus = get(kModulus);
    const Word rest = Lane::high(a - Lane::low_product(Lane::low_product(a, get(kModulusInverse)), modulus));
    return Lane::min(rest, rest + modulus);
  }

  KERNEQ_SHARED static Word pick(Word bit, Word if_one, Word if_zero) { return if_zero + bit * (if_one - if_zero); }

  /// A permutation of words, with the constants of Wellons's `triple32`.
  KERNEQ_SHARED static Word mix(Word x) {
    x = (x ^ (x >> 17)) * Lane::splat(0xed5ad4bbU);
    x = (x ^ (x >> 11)) * Lane::splat(0xac4c1b51U);
    x = (x ^ (x >> 15)) * Lane::splat(0x31848babU);
    return x ^ (x >> 14);
  }

  const std::uint32_t* column_;
  std::size_t row_length_;
};

}  // namespace kerneq::eval
