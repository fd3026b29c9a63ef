// Picks a class for those who only sample, and would learn as much from a short row as from a long one.
#pragma once

#include "reduce/pairing.h"

namespace kerneq::reduce {

/// The weight above which a sampled cell keeps its loops, and a lighter class is looked for.
inline constexpr std::uint64_t kHeavyWeight = 1U << 16U;

/// The class itself, unless it is heavy and the same launches write much lighter ones before it, as under a causal
/// mask.
[[nodiscard]] std::size_t lighter_class(const Pairing& pairing, std::size_t index);

}  // namespace kerneq::reduce
