// Two reals in one value, so that a packed pair of halves, or a product that is about to be added, needs no node.
//
// Each has 32 bits: a *family*, which is a stream or a kind of node, and a place in it. A term that does not fit makes
// no couple, which costs only time.
#pragma once

#include <cstdint>

#include "exec/cta/value.h"

namespace kerneq::exec::couple {
namespace detail {

inline constexpr unsigned kPlaceBits = 26;
inline constexpr std::uint32_t kPlaces = 1U << kPlaceBits;
inline constexpr std::uint32_t kTotalNode = 62;
inline constexpr std::uint32_t kPartialNode = 63;

inline std::uint64_t shortened(term::TermId real) {
  const std::uint32_t of_node = real.has(term::TermId::kPartial) ? kPartialNode : kTotalNode;
  return (real.is_variable() ? static_cast<std::uint32_t>(real.stream()) : of_node) << kPlaceBits | real.index();
}

inline term::TermId restored(std::uint32_t member) {
  const std::uint32_t family = member >> kPlaceBits;
  const std::uint32_t place = member % kPlaces;
  if (family < kTotalNode) return term::TermId::variable(term::Sort::real, term::StreamId(family), place);
  return term::TermId::node(term::Sort::real, place, family == kPartialNode ? term::TermId::kPartial : 0UL);
}

}  // namespace detail

[[nodiscard]] inline bool admits(term::TermId real) { return detail::restored(detail::shortened(real)) == real; }

[[nodiscard]] inline Value make(Kind kind, Type format, term::TermId first, term::TermId second) {
  return {detail::shortened(second) << 32U | detail::shortened(first), Tag::of(kind, format)};
}

[[nodiscard]] inline term::TermId first(const Value& value) {
  return detail::restored(static_cast<std::uint32_t>(value.bits));
}
[[nodiscard]] inline term::TermId second(const Value& value) { return detail::restored(value.bits >> 32U); }

}  // namespace kerneq::exec::couple
