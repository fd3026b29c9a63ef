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

std::vector<Reading> fair_readings(std::span<const Reading> claimed) {
  std::vector<Reading> fair;
  std::ranges::copy_if(claimed, std::back_inserter(fair), is_fair);
  return fair;
}

Folds fair_folds(std::span<const Reading> claimed, const Sample& sample, const Point& point, const Grid& machine) {
  Folds folds;
  if (claimed.empty() || sample.expressions().empty()) return folds;
  const term::RolledCone constants(sample.store(), sample.expressions());
  const Evaluation held(constants, point, {machine});
  for (const term::TermId expression : sample.expressions()) {
    const Interval value = held[expression].real;
    for (const Reading& reading : claimed) {
      for (const double literal : {reading.literal, -reading.literal}) {
        if (value.is_finite() && value.holds(literal)) folds.emplace(expression, literal);
      }
    }
  }
  return folds;
}

}  // namespace kerneq::certify
