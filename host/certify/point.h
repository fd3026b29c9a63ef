// Inputs on which errors tend to show: zeros of both signs, ties, bounds, powers of two, a program's own constants.
//
// A point lists no elements. Each draws its value from a few choices by a hash, so a huge tensor costs nothing.
#pragma once

#include <map>
#include <optional>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "exec/machine/machine.h"
#include "kerneq/report.h"

namespace kerneq::certify {

class Point {
 public:
  /// The first points each have one style, with the most telling first, and later ones mix them. Every value is one
  /// that its tensor admits. `tensors` must outlive the point.
  Point(std::span<const Tensor> tensors, unsigned number, std::span<const Number> constants, std::mt19937_64& random);

  /// The value of an element's variable, which is finite.
  [[nodiscard]] Number value(exec::Element element) const;
  /// What the element holds, which its flags may make -0, -inf or NaN.
  [[nodiscard]] Number contents(exec::Element element) const;
  /// Whether each tensor has one value, so that a wrong index cannot show.
  [[nodiscard]] bool is_uniform() const;

  /// Gives the element the nearest value that its type holds. Returns false if that is out of bounds.
  bool set(exec::Element element, Number value);
  /// The same point, but each zero of a float has the other sign.
  [[nodiscard]] Point with_other_zeros() const;
  /// The point that is this one at these elements, and has one value in all the rest of each tensor.
  [[nodiscard]] Point only_at(std::span<const exec::Element> elements) const;
  /// Of a point that `only_at` made.
  [[nodiscard]] Inputs as_inputs() const;

 private:
  /// The tensors that stand beside one: see base/masks.h.
  struct Hidden {
    std::optional<std::size_t> flags;
    std::optional<std::size_t> signs;
  };

  std::span<const Tensor> tensors_;
  std::uint64_t seed_;
  std::vector<std::vector<Number>> choices_;
  std::vector<Hidden> hidden_;
  std::map<std::pair<std::size_t, std::int64_t>, Number> listed_;
};

}  // namespace kerneq::certify
