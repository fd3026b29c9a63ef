// How many CTAs must be on the device at once for all the waits of a launch to end.
//
// The rounds run every CTA side by side. A device holds only so many, and a CTA that waits keeps its place, so a
// barrier across a larger grid never ends.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <utility>

namespace kerneq::exec {

struct Member;

struct Residency {
  using Element = std::pair<std::uint32_t, std::int64_t>;  ///< with its tensor

  std::uint64_t in_any_order = 1;  ///< whichever CTAs start first
  std::uint64_t in_order = 1;      ///< if CTAs start in the order of their numbers
  /// The elements that CTAs wait for, and that are only stored to.
  std::set<Element> flags;
};

/// `members` has every CTA in order, after its last wait for a flag.
[[nodiscard]] Residency residency_of(std::span<const Member> members);

}  // namespace kerneq::exec
