// Looks for the inputs that score highest: at random, at the extremes, where values cancel, at the program's own
// constants, and then by small changes to the best so far.
#pragma once

#include <functional>
#include <random>

#include "base/budget.h"
#include "rounding/machine.h"

namespace kerneq::rounding {

/// Something to maximise. 0 is nothing found.
struct Goal {
  std::function<double(const Machine&)> score;
  double best = 0;
  Point point;
};

class Search {
 public:
  Search(const Dag& dag, std::uint64_t seed, const Budget& budget);

  /// Tries that many inputs, each on all the goals.
  void run(std::span<Goal> goals, std::uint64_t inputs);
  /// Makes as many variables plain as it can, and the others short, while `holds` does.
  [[nodiscard]] Point shrunk(Point point, const std::function<bool(const Point&)>& holds) const;
  /// Each variable anywhere in the moderate part of its range.
  [[nodiscard]] Point ordinary();

 private:
  enum class Style : std::uint8_t {
    uniform,
    moderate,
    high,
    low,
    extremes,
    alike,
    tiny,
    zero,
    spike,
    constants,
    count
  };

  [[nodiscard]] double unit() { return std::uniform_real_distribution<double>(0, 1)(random_); }
  [[nodiscard]] std::size_t below(std::size_t count) { return random_() % count; }
  [[nodiscard]] Number draw(Style style, const Tensor& tensor, double common);
  [[nodiscard]] Point fresh();
  [[nodiscard]] Point changed(Point point);

  const Dag& dag_;
  const Budget& budget_;
  std::mt19937_64 random_;
  std::vector<Number> constants_;
};

}  // namespace kerneq::rounding
