#include "certify/readings.h"

#include <algorithm>

namespace kerneq::certify {
namespace {

using Reading = decide::Proof::Reading;

bool is_fair(const Reading& reading) {
  constexpr double kHighestMask = -1e4;
  if (std::isinf(reading.number)) return reading.number < 0 && reading.literal <= kHighestMask;
  const Number ulp = std::ldexp(1.0L, std::ilogb(reading.literal) + 1 - precision(reading.format));
  return std::fabs(reading.number - reading.literal) <= 2 * std::max(ulp, decode(reading.format, 1));
}

}  // namespace

std::vector<Reading> fair_readings(std::span<const Reading> claimed, const Sample& sample, const Point& point,
                                   const Grid& machine) {
  std::vector<Reading> fair;
  std::ranges::copy_if(claimed, std::back_inserter(fair), is_fair);
  if (claimed.empty() || sample.expressions().empty()) return fair;

  // Cancellation, as in `1 - 95 / 100.0f`, takes a folded constant further from its value than any rounding.
  const term::Cone constants(sample.store(), sample.expressions());
  const std::vector<Value> exact = evaluate(sample.store(), constants, point);
  const std::vector<Value> held = evaluate(sample.store(), constants, point, {machine});
  for (const term::TermId expression : sample.expressions()) {
    const term::Cone::Position at = constants.position(expression);
    for (const Reading& reading : claimed) {
      if (held[at].real.is_finite() && magnitude(held[at].real).holds(reading.literal))
        fair.push_back({reading.format, reading.literal, magnitude(exact[at].real).low});
    }
  }
  return fair;
}

}  // namespace kerneq::certify
