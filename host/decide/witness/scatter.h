// Random points with short coordinates, at the scales where kernels go wrong.
#pragma once

#include <absl/container/node_hash_map.h>

#include <array>
#include <cstddef>
#include <random>
#include <vector>

#include "decide/witness/point.h"
#include "term/rolled.h"

namespace kerneq::witness {

class Scatter {
 public:
  /// The rounds after which every kind of point has had its turn.
  static constexpr std::size_t kKinds = 12;

  Scatter(const term::RolledCone& cone, std::mt19937_64& random);

  /// A value of that kind, or else another, that the domain allows.
  [[nodiscard]] Number value(std::size_t kind, const exact::Domain& domain);
  /// Gives every variable a new value, of the kind whose turn it is.
  void draw(Point& point, std::size_t round);
  /// Values that use all of their bits, at one of several scales.
  void draw_precise(Point& point, std::size_t round);
  /// 0, 1 and the constants of the terms.
  [[nodiscard]] const std::vector<Number>& constants() const { return constants_; }

 private:
  [[nodiscard]] Number between(std::int64_t least, std::int64_t greatest);
  [[nodiscard]] Number number(std::size_t kind, const exact::Domain& domain);
  [[nodiscard]] Number anywhere(const exact::Domain& domain);

  std::mt19937_64& random_;
  std::vector<Number> constants_{0, 1};
};

/// Numbered points that list no elements: each element picks one of its tensor's few values by a hash. So thousands of
/// them cost next to nothing, however large the tensors are.
class Candidates {
 public:
  /// The first points are sparse, with values such as 1 and 1/2.
  static constexpr std::size_t kSparse = 32;
  /// The next are dense, at moderate scales, and with the integers anywhere or at an end of their range. Up to their
  /// end, the points do not depend on the cone.
  static constexpr std::size_t kDense = 8;

  Candidates(const term::RolledCone& cone, std::uint64_t seed);
  Candidates(const Candidates&) = delete;
  Candidates& operator=(const Candidates&) = delete;

  void choose(std::size_t number);
  /// Chooses one of the dense points, and makes it repeat itself. Returns the period.
  std::int64_t choose_periodic(std::size_t dense);
  /// At the chosen point. The tensor allows it.
  [[nodiscard]] double operator()(std::size_t tensor, std::int64_t element) {
    const Palette& palette = chosen_[tensor] != nullptr ? *chosen_[tensor] : choose_palette(tensor);
    if (period_ != 0) element %= period_;
    const std::uint64_t bits =
        mix(key_ ^ term::TermId::variable(term::Sort::real, term::StreamId(tensor), element).bits());
    return palette[bits % 8 + (bits >> 8U) % 8 * 8];
  }

 private:
  using Palette = std::array<double, 64>;

  /// The finaliser of SplitMix64 (Steele, Lea and Flood).
  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31U;
  }
  [[nodiscard]] std::size_t kind_of(std::size_t tensor) const;
  const Palette& choose_palette(std::size_t tensor);

  std::span<const Tensor> tensors_;
  std::uint64_t seed_;
  std::mt19937_64 random_;
  Scatter scatter_;
  absl::node_hash_map<std::pair<std::size_t, std::size_t>, Palette> palettes_;  ///< by tensor and kind
  std::size_t number_ = 0;
  std::uint64_t key_ = 0;
  std::int64_t period_ = 0;
  std::vector<const Palette*> chosen_;  ///< by tensor
};

}  // namespace kerneq::witness
