// The lane type of a GPU's thread: four primes, which one load fetches. `OneLane` documents its operations.
//
// Decoding an instruction and working out an address cost more than a product, so four products share them.
#pragma once

#include <cstdint>

#include "kerneq/field.h"

namespace kerneq::device {

template <class T>
struct alignas(16) Four {
  T x, y, z, w;

  KERNEQ_SHARED Four operator+(Four b) const { return {x + b.x, y + b.y, z + b.z, w + b.w}; }
  KERNEQ_SHARED Four operator-(Four b) const { return {x - b.x, y - b.y, z - b.z, w - b.w}; }
  KERNEQ_SHARED Four operator*(Four b) const { return {x * b.x, y * b.y, z * b.z, w * b.w}; }
  KERNEQ_SHARED Four operator&(Four b) const { return {x & b.x, y & b.y, z & b.z, w & b.w}; }
  KERNEQ_SHARED Four operator^(Four b) const { return {x ^ b.x, y ^ b.y, z ^ b.z, w ^ b.w}; }
  KERNEQ_SHARED Four operator>>(int bits) const { return {x >> bits, y >> bits, z >> bits, w >> bits}; }
};

struct FourLanes {
  using One = eval::OneLane;
  using Word = Four<One::Word>;
  using Wide = Four<One::Wide>;
  static constexpr std::uint32_t kWidth = 4;

  KERNEQ_SHARED static Word splat(std::uint32_t value) { return {value, value, value, value}; }
  /// The address must be a multiple of 16, and so for `store`.
  KERNEQ_SHARED static Word load(const std::uint32_t* from) { return *reinterpret_cast<const Word*>(from); }
  KERNEQ_SHARED static void store(std::uint32_t* to, Word word) {
#ifdef __CUDA_ARCH__
    // nvcc would split a plain store into four.
    if (__isGlobal(to)) return __stwb(reinterpret_cast<uint4*>(to), make_uint4(word.x, word.y, word.z, word.w));
#endif
    *reinterpret_cast<Word*>(to) = word;
  }
  KERNEQ_SHARED static Word look_up(const std::uint32_t* tables, const std::uint32_t* words, std::uint32_t byte) {
    const Word i = (load(words) >> static_cast<int>(8 * byte)) & splat(255);
    constexpr std::uint32_t kNext = eval::kPowersPerPrime;
    return {tables[i.x], tables[kNext + i.y], tables[2 * kNext + i.z], tables[3 * kNext + i.w]};
  }
  KERNEQ_SHARED static Word min(Word a, Word b) {
    return {One::min(a.x, b.x), One::min(a.y, b.y), One::min(a.z, b.z), One::min(a.w, b.w)};
  }
  KERNEQ_SHARED static Wide product(Word a, Word b) {
    return {One::product(a.x, b.x), One::product(a.y, b.y), One::product(a.z, b.z), One::product(a.w, b.w)};
  }
  KERNEQ_SHARED static Wide low_product(Wide a, Word b) {
    return {One::low_product(a.x, b.x), One::low_product(a.y, b.y), One::low_product(a.z, b.z),
            One::low_product(a.w, b.w)};
  }
  KERNEQ_SHARED static Word high(Wide a) { return {One::high(a.x), One::high(a.y), One::high(a.z), One::high(a.w)}; }
  KERNEQ_SHARED static Wide raise(Word a) {
    return {One::raise(a.x), One::raise(a.y), One::raise(a.z), One::raise(a.w)};
  }
  KERNEQ_SHARED static Wide fold(Wide a, Wide b) {
    return {One::fold(a.x, b.x), One::fold(a.y, b.y), One::fold(a.z, b.z), One::fold(a.w, b.w)};
  }
};

}  // namespace kerneq::device
