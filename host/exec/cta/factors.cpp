#include "exec/cta/factors.h"

#include <algorithm>
#include <optional>

namespace kerneq::exec {

Factors::Factors(std::span<const term::TermId> lines, std::size_t depth) : stretches_(lines.size()), depth_(depth) {
  for (std::size_t start = 0; start < lines.size(); start += depth) {
    stretches_[start + depth - 1].first = lines[start + depth - 1];
    for (std::size_t i = start + depth - 1; i-- > start;) {
      const term::TermId here = lines[i];
      const Stretch& next = stretches_[i + 1];
      const auto step = static_cast<std::int32_t>(next.first.bits() - here.bits());
      // A step never reaches the flags, so all the terms of a stretch have the same.
      const bool joins = here.advanced(step) == next.first && !here.has(term::TermId::kNonFinite) &&
                         (here == term::kZero) == (next.first == term::kZero);
      stretches_[i] = joins ? Stretch{here, step, next.step == step ? next.count + 1 : 2} : Stretch{here};
    }
  }
}

Value add_dot_product(Values& values, Type format, Value sum, Factors::Line left, Factors::Line right) {
  const Tag growing = Tag::of(Kind::sum, format);
  for (std::size_t k = 0; k < left.size();) {
    const term::Run run{left[k].first, right[k].first, left[k].step, right[k].step,
                        std::min(left[k].count, right[k].count)};
    if (term::vanishes(run.left, run.right)) {
      k += run.count;
    } else if (const auto longer = run.count > 1 && sum.tag == growing
                                       ? values.accumulators().prolong(Accumulator(sum.bits), run)
                                       : std::nullopt) {
      sum.bits = static_cast<std::uint64_t>(*longer);
      k += run.count;
    } else {
      sum = values.accumulate(format, sum, run.left, run.right);
      ++k;
    }
  }
  return sum;
}

}  // namespace kerneq::exec
