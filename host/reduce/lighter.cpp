#include "reduce/lighter.h"

namespace kerneq::reduce {

std::size_t lighter_class(const Pairing& pairing, std::size_t index) {
  const auto writers = [&](std::size_t of) {
    const auto launch = [](const exec::Span& span) { return span.source != nullptr ? span.source->launch : ~0U; };
    return std::tuple(pairing[of].tensor, launch(pairing[of].reference), launch(pairing[of].candidate));
  };
  for (std::uint64_t weight = index == 0 ? 0 : expanded_weight(pairing[index].candidate); weight > kHeavyWeight;) {
    const std::size_t earlier = index / 2;
    const std::uint64_t lighter = expanded_weight(pairing[earlier].candidate);
    if (writers(earlier) != writers(index) || 4 * lighter > 3 * weight) break;
    index = earlier;
    weight = lighter;
  }
  return index;
}

}  // namespace kerneq::reduce
