// Random points with short coordinates, at the scales where kernels go wrong.
#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include "decide/witness/point.h"

namespace kerneq::witness {

class Scatter {
 public:
  /// The rounds after which every kind of point has had its turn.
  static constexpr std::size_t kKinds = 12;

  Scatter(Point& point, std::mt19937_64& random);

  /// Gives every variable a new value, of the kind whose turn it is.
  void draw(std::size_t round);
  /// Values that use all of their bits, at one of several scales.
  void draw_precise(std::size_t round);
  /// 0, 1 and the constants of the terms.
  [[nodiscard]] const std::vector<Number>& constants() const { return constants_; }

 private:
  [[nodiscard]] Number between(std::int64_t least, std::int64_t greatest);
  [[nodiscard]] Number number(std::size_t kind, Point::Variable variable);
  [[nodiscard]] Number anywhere(const exact::Domain& domain);

  Point& point_;
  std::mt19937_64& random_;
  std::vector<Number> constants_{0, 1};
};

}  // namespace kerneq::witness
