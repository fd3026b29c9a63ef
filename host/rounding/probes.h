// Ordinary inputs on which unstable code tends to fail. Each is a rule and not a list, so tensors may be of any size.
//
// Ordinary means within the declared bounds, or else up to 100 in size. Large values in several tensors at once
// overflow f16 in sound kernels, so a probe gives its style to one tensor, and 1 to the floats of the others.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "exec/machine/format.h"
#include "exec/machine/machine.h"

namespace kerneq::rounding {

/// The tensors with the ordinary bounds in place of those that they lack, and with no element flagged as not finite.
[[nodiscard]] std::vector<Tensor> with_ordinary_bounds(std::span<const Tensor> tensors);

struct Probe {
  enum class Style : std::uint8_t {
    plain,     ///< as the other tensors
    high,      ///< all at the upper bound
    low,       ///< all at the lower
    extremes,  ///< each at either
    spikes,    ///< a few at the upper bound, how few by the seed, and the rest at the lower
    chosen,    ///< those at `Probe::positions` at the upper bound, and the rest at the lower
    fixed,     ///< all at `Probe::value`
    level,     ///< all at one large value whose significand is long
    alike,     ///< within a few ulps of such a value
    step,      ///< all at one of `kSteps` even steps across the range, which the seed picks
    positive,  ///< spread over the positive part of the range, up to 1
  };

  static constexpr std::uint64_t kSteps = 64;

  Style style = Style::plain;
  std::optional<std::size_t> tensor;  ///< none for all the floats
  std::uint64_t seed = 0;             ///< probes that differ only in this are much alike
  /// Unless it is 0, each float is then moved by up to 2^-7 of itself, in a way that this picks.
  std::uint64_t shake = 0;
  std::vector<std::int64_t> positions;  ///< sorted
  double value = 0;
};

class ProbeValues {
 public:
  /// The tensors must have ordinary bounds, and outlive it.
  ProbeValues(std::span<const Tensor> tensors, const Probe& probe);

  [[nodiscard]] Number operator()(exec::Element element) const;
  /// The value that most of the tensor's elements have.
  [[nodiscard]] Number usual(std::size_t tensor) const { return rules_[tensor].usual; }

 private:
  struct Rule {
    Number low = 0;
    Number high = 0;
    Number usual = 0;
    Probe::Style style = Probe::Style::plain;
    std::optional<exec::FloatFormat> format;

    [[nodiscard]] Number admitted(double wish) const;
  };

  Probe probe_;
  std::vector<Rule> rules_;
};

}  // namespace kerneq::rounding
