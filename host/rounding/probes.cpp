#include "rounding/probes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/masks.h"
#include "rounding/formats.h"

namespace kerneq::rounding {
namespace {

constexpr Number kOrdinarySize = 100;

/// In [0, 1), and the same in every run: the finaliser of SplitMix64 (Steele, Lea and Flood).
double scattered(std::uint64_t seed, std::uint64_t tensor, std::uint64_t position) {
  std::uint64_t x = (((seed + 1) << 20U) + tensor) * 0xd1342543de82ef95 + position * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30U) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27U) * 0x94d049bb133111eb;
  return static_cast<double>((x ^ x >> 31U) >> 11U) * 0x1p-53;
}

}  // namespace

std::vector<Tensor> with_ordinary_bounds(std::span<const Tensor> tensors) {
  std::vector<Tensor> bounded(tensors.begin(), tensors.end());
  for (Tensor& tensor : bounded) {
    if (!tensor.symbolic()) continue;
    const Number low = admitted(tensor, -kOrdinarySize);
    const Number high = admitted(tensor, kOrdinarySize);
    if (!tensor.lower) tensor.lower = Bound{low};
    if (!tensor.upper) tensor.upper = Bound{high};
  }
  for (const Tensor& tensor : tensors) {
    if (has_flags(tensor)) {
      if (const std::size_t flags = flags_of(tensors, tensor); flags < bounded.size()) bounded[flags].upper = Bound{0};
    }
  }
  return bounded;
}

Number ProbeValues::Rule::admitted(double wish) const {
  return std::clamp<Number>(format ? format->value(format->bits(std::clamp<double>(wish, low, high))) : std::rint(wish),
                            low, high);
}

ProbeValues::ProbeValues(std::span<const Tensor> tensors, const Probe& probe) : probe_(probe), rules_(tensors.size()) {
  using enum Probe::Style;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].symbolic()) continue;
    Rule& rule = rules_[i];
    rule.low = admitted(tensors[i], -INFINITY);
    rule.high = admitted(tensors[i], INFINITY);
    if (is_float(tensors[i].type)) rule.format.emplace(tensors[i].type);
    if (probe.tensor ? probe.tensor == i : rule.format.has_value()) rule.style = probe.style;
    const Number farthest = -rule.low > rule.high ? rule.low : rule.high;
    // An integer is likeliest to be a length, a count or a flag, which lets most happen at its greatest.
    rule.usual = rule.format || rule.high >= kOrdinarySize ? rule.admitted(1) : rule.high;
    switch (rule.style) {
      case high: rule.usual = rule.high; break;
      case low:
      case extremes:
      case chosen:
      case spikes: rule.usual = rule.low; break;
      case level:
      case alike:
        rule.usual =
            rule.admitted(static_cast<double>(farthest * (1 - scattered(probe.seed, probe.tensor.value_or(0), 0) / 4)));
        break;
      case step: {
        const Number part = (static_cast<Number>(probe.seed % Probe::kSteps) + 0.5L) / Probe::kSteps;
        rule.usual = rule.admitted(static_cast<double>(std::lerp(rule.low, rule.high, part)));
        break;
      }
      case fixed: rule.usual = rule.admitted(probe.value); break;
      case plain:
      case positive: break;
    }
  }
}

Number ProbeValues::operator()(exec::Element element) const {
  using enum Probe::Style;
  constexpr std::array kSharesOfSpikes{0x1p-3, 0x1p-6, 0x1p-9, 0x1p-12};
  constexpr double kUlpsApart = 4;
  constexpr double kShake = 0x1p-7;
  const Rule& rule = rules_[element.tensor];
  const auto draw = [&](std::uint64_t seed) { return scattered(seed, element.tensor, element.position + 1); };
  const auto usual = static_cast<double>(rule.usual);
  Number value = rule.usual;
  if (rule.style == extremes || rule.style == spikes) {
    if (draw(probe_.seed) < (rule.style == spikes ? kSharesOfSpikes[probe_.seed % kSharesOfSpikes.size()] : 0.5))
      value = rule.high;
  } else if (rule.style == chosen) {
    if (std::ranges::binary_search(probe_.positions, element.position)) value = rule.high;
  } else if (rule.style == alike && rule.format) {
    value = rule.admitted(usual + kUlpsApart * (draw(probe_.seed) - 0.5) * rule.format->ulp(usual));
  } else if (rule.style == positive) {
    value = rule.admitted(usual * draw(probe_.seed));
  }
  if (probe_.shake == 0 || !rule.format) return value;
  return rule.admitted(static_cast<double>(value) * (1 + kShake * (2 * draw(~probe_.shake) - 1)));
}

}  // namespace kerneq::rounding
