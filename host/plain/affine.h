// Integers that are linear in unknowns, such as the counters of loops, and how large they can be.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace kerneq::plain {

/// An unknown. Those in its ceilings have lower numbers.
using Atom = std::uint64_t;
using Wide = __int128_t;

/// Its arithmetic wraps at 64 bits, as a register's does. Only `Ranges` takes it for an integer.
struct Affine {
  struct Term {
    Atom atom = 0;
    std::int64_t factor = 0;

    bool operator==(const Term&) const = default;
  };

  std::int64_t constant = 0;
  std::vector<Term> terms;  ///< by atom, and none is 0

  [[nodiscard]] static Affine of(Atom atom) { return {0, {{atom, 1}}}; }
  [[nodiscard]] bool is_constant() const { return terms.empty(); }
  [[nodiscard]] std::int64_t factor(Atom atom) const;
  [[nodiscard]] Affine plus(const Affine& other, std::int64_t times = 1) const;
  [[nodiscard]] Affine plus(std::int64_t number) const { return plus(Affine{number}); }
  [[nodiscard]] Affine times(std::int64_t number) const { return Affine().plus(*this, number); }
  [[nodiscard]] Affine with(Atom atom, const Affine& value) const;
  /// The one form of all that are equal in their low bits.
  [[nodiscard]] Affine wrapped(unsigned width) const;
  /// Rounded down, if `divisor`, which is positive, divides every factor.
  [[nodiscard]] std::optional<Affine> over(std::int64_t divisor) const;

  bool operator==(const Affine&) const = default;
};

[[nodiscard]] Wide floor_divide(Wide dividend, Wide divisor);

class Ranges {
 public:
  /// No atom is larger in size, which keeps sums of products within `Wide`.
  static constexpr std::int64_t kLargest = std::int64_t{1} << 48;
  struct Range {
    std::int64_t low = 0;
    std::int64_t high = kLargest;
    std::vector<Affine> ceilings;  ///< such as `t` for the counter of `for (s = 0; s <= t; ++s)`
  };

  void set(Atom atom, Range range) { ranges_[atom] = std::move(range); }

  [[nodiscard]] std::span<const Affine> ceilings(Atom atom) const {
    const auto found = ranges_.find(atom);
    return found == ranges_.end() ? std::span<const Affine>() : found->second.ceilings;
  }

  /// Beyond 64 bits if an atom has no range.
  [[nodiscard]] Wide highest(const Affine& sum) const;
  [[nodiscard]] Wide lowest(const Affine& sum) const { return -highest(sum.times(-1)); }
  /// The integer that a register with these bits holds, if it is linear too: that is, if it never wraps.
  [[nodiscard]] std::optional<Affine> as_integer(const Affine& bits, unsigned width, bool is_signed) const;

 private:
  absl::flat_hash_map<Atom, Range> ranges_;
};

}  // namespace kerneq::plain
