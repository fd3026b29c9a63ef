// A block of lanes in AVX-512. Only a file that is compiled with -mavx512f may include this.
#pragma once

#include <immintrin.h>

#include "eval/packed.h"

namespace kerneq::eval {

struct Avx512Unit {
  using Words [[gnu::vector_size(64)]] = std::uint32_t;
  using Pairs [[gnu::vector_size(64)]] = std::uint64_t;

  static Pairs odd_words(Words a) { return reinterpret_cast<Pairs>(a) >> 32; }
  static Pairs multiply(Pairs a, Pairs b) {
    // With a full mask this is the plain instruction, whose own intrinsic draws a false warning from GCC 12.
    return reinterpret_cast<Pairs>(
        _mm512_maskz_mul_epu32(0xff, reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
  }
};

using Avx512 = Register<Avx512Unit>;
static_assert(Avx512::kWidth == kBlock);

}  // namespace kerneq::eval
