// The lane type of the SIMD paths: a block of lanes in one or more registers. `OneLane` documents its operations.
//
// A file that is compiled for an instruction set must call no inline code but templates over its own lane type: the
// linker could otherwise choose that file's copy of a function for a processor that cannot run it.
#pragma once

#include <cstdint>

#include "kerneq/field.h"
#include "kerneq/lanes.h"

namespace kerneq::eval {

/// `Unit` names a register as words (`Words`) and as pairs of them (`Pairs`), multiplies the pairs' low words, and
/// moves the odd words down to those places.
template <class Unit>
struct Register {
  using Word = typename Unit::Words;
  using Pairs = typename Unit::Pairs;
  static constexpr std::uint32_t kWidth = sizeof(Word) / sizeof(std::uint32_t);

  struct Wide {
    Pairs even;
    Pairs odd;

    KERNEQ_SHARED Wide operator+(const Wide& other) const { return {even + other.even, odd + other.odd}; }
    KERNEQ_SHARED Wide operator-(const Wide& other) const { return {even - other.even, odd - other.odd}; }
  };

  KERNEQ_SHARED static Word splat(std::uint32_t value) { return Word{} + value; }
  KERNEQ_SHARED static Word load(const std::uint32_t* from) {
    Word word;
    __builtin_memcpy(&word, from, sizeof word);
    return word;
  }
  KERNEQ_SHARED static void store(std::uint32_t* to, Word word) { __builtin_memcpy(to, &word, sizeof word); }
  KERNEQ_SHARED static Word look_up(const std::uint32_t* tables, const std::uint32_t* words, std::uint32_t byte) {
    const unsigned char* const bytes = reinterpret_cast<const unsigned char*>(words) + byte;
    Word word{};
#pragma GCC unroll 16
    for (std::uint32_t i = 0; i < kWidth; ++i) word[i] = tables[i * kPowersPerPrime + bytes[sizeof(std::uint32_t) * i]];
    return word;
  }
  KERNEQ_SHARED static Word min(Word a, Word b) { return a < b ? a : b; }
  KERNEQ_SHARED static Wide product(Word a, Word b) { return low_product({pairs(a), Unit::odd_words(a)}, b); }
  KERNEQ_SHARED static Wide low_product(Wide a, Word b) {
    return {Unit::multiply(a.even, pairs(b)), Unit::multiply(a.odd, Unit::odd_words(b))};
  }
  KERNEQ_SHARED static Word high(Wide a) { return words(a.even >> 32 | (a.odd & kHighWord)); }
  KERNEQ_SHARED static Wide raise(Word a) { return {pairs(a) << 32, pairs(a) & kHighWord}; }
  KERNEQ_SHARED static Wide fold(Wide a, Wide bound) {
    // The low words of `bound` are zero, so the high words decide alone.
    const Wide less = a - bound;
    return {pairs(min(words(a.even), words(less.even))), pairs(min(words(a.odd), words(less.odd)))};
  }

 private:
  static constexpr std::uint64_t kHighWord = 0xffffffff00000000U;

  KERNEQ_SHARED static Pairs pairs(Word word) { return reinterpret_cast<Pairs>(word); }
  KERNEQ_SHARED static Word words(Pairs pair) { return reinterpret_cast<Word>(pair); }
};

/// Two of a lane type side by side, so that one pass over a tape serves twice the lanes.
template <class Half>
struct Twice {
  template <class Part>
  struct Both {
    Part first;
    Part second;

    KERNEQ_SHARED Both operator+(const Both& other) const { return {first + other.first, second + other.second}; }
    KERNEQ_SHARED Both operator-(const Both& other) const { return {first - other.first, second - other.second}; }
    KERNEQ_SHARED Both operator*(const Both& other) const { return {first * other.first, second * other.second}; }
    KERNEQ_SHARED Both operator&(const Both& other) const { return {first & other.first, second & other.second}; }
    KERNEQ_SHARED Both operator^(const Both& other) const { return {first ^ other.first, second ^ other.second}; }
    KERNEQ_SHARED Both operator>>(int bits) const { return {first >> bits, second >> bits}; }
  };
  using Word = Both<typename Half::Word>;
  using Wide = Both<typename Half::Wide>;
  static constexpr std::uint32_t kWidth = 2 * Half::kWidth;

  KERNEQ_SHARED static Word splat(std::uint32_t value) { return {Half::splat(value), Half::splat(value)}; }
  KERNEQ_SHARED static Word load(const std::uint32_t* from) {
    return {Half::load(from), Half::load(from + Half::kWidth)};
  }
  KERNEQ_SHARED static void store(std::uint32_t* to, Word word) {
    Half::store(to, word.first);
    Half::store(to + Half::kWidth, word.second);
  }
  KERNEQ_SHARED static Word look_up(const std::uint32_t* tables, const std::uint32_t* words, std::uint32_t byte) {
    return {Half::look_up(tables, words, byte),
            Half::look_up(tables + Half::kWidth * kPowersPerPrime, words + Half::kWidth, byte)};
  }
  KERNEQ_SHARED static Word min(Word a, Word b) { return {Half::min(a.first, b.first), Half::min(a.second, b.second)}; }
  KERNEQ_SHARED static Wide product(Word a, Word b) {
    return {Half::product(a.first, b.first), Half::product(a.second, b.second)};
  }
  KERNEQ_SHARED static Wide low_product(Wide a, Word b) {
    return {Half::low_product(a.first, b.first), Half::low_product(a.second, b.second)};
  }
  KERNEQ_SHARED static Word high(Wide a) { return {Half::high(a.first), Half::high(a.second)}; }
  KERNEQ_SHARED static Wide raise(Word a) { return {Half::raise(a.first), Half::raise(a.second)}; }
  KERNEQ_SHARED static Wide fold(Wide a, Wide bound) {
    return {Half::fold(a.first, bound.first), Half::fold(a.second, bound.second)};
  }
};

}  // namespace kerneq::eval
