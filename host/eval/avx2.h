// A block of lanes in AVX2. Only a file that is compiled with -mavx2 may include this.
#pragma once

#include <immintrin.h>

#include "eval/packed.h"

namespace kerneq::eval {

struct Avx2Unit {
  using Words [[gnu::vector_size(32)]] = std::uint32_t;
  using Pairs [[gnu::vector_size(32)]] = std::uint64_t;

  static Pairs odd_words(Words a) { return reinterpret_cast<Pairs>(_mm256_movehdup_ps(reinterpret_cast<__m256>(a))); }
  static Pairs multiply(Pairs a, Pairs b) {
    return reinterpret_cast<Pairs>(_mm256_mul_epu32(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b)));
  }
};

using Avx2 = Twice<Register<Avx2Unit>>;
static_assert(Avx2::kWidth == kBlock);

}  // namespace kerneq::eval
