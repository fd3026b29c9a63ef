// What is known of a register without running the code: linear integers, pointers, and the outcomes of comparisons.
#pragma once

#include <compare>

#include <optional>
#include <span>

#include "plain/affine.h"
#include "ptx/kernel.h"

namespace kerneq::plain {

/// What a pointer points into.
struct Object {
  enum class Kind : std::uint8_t { tensor, variable, allocation };
  Kind kind = Kind::tensor;
  std::size_t number = 0;  ///< for an allocation, the position of its call

  auto operator<=>(const Object&) const = default;
};

/// Holds if `difference` is one of `outcomes` to 0. For `==` and `!=` only its low bits count.
struct Test {
  Affine difference;
  ptx::Outcomes outcomes = 0;
  unsigned width = 64;

  [[nodiscard]] Test negated() const {
    return {difference, outcomes ^ (ptx::kLess | ptx::kEqual | ptx::kGreater), width};
  }
  bool operator==(const Test&) const = default;
};

struct Known {
  std::optional<Affine> bits;  ///< of a pointer, its offset in bytes
  std::optional<Object> object;
  std::optional<Test> test;
  bool is_from_memory = false;
  /// Of a wide integer whose `bits` are not known. Compilers extend a counter, and cut it down again.
  std::optional<Affine> low_word;

  /// Of a predicate.
  [[nodiscard]] std::optional<bool> truth() const {
    return bits && bits->is_constant() ? std::optional((bits->constant & 1) != 0) : std::nullopt;
  }
};

/// What holds of a value that is one of the two.
[[nodiscard]] Known either(const Known& a, const Known& b);

/// The result of an instruction that only computes, from its sources. Where that is a number that is not linear, it may
/// be `own`, which then gets a range.
[[nodiscard]] Known result_of(const ptx::Instruction& instruction, std::span<const Known> sources, Atom own,
                              Ranges& ranges);

}  // namespace kerneq::plain
