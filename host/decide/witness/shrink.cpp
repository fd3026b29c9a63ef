#include "decide/witness/shrink.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace kerneq::witness {
namespace {

using Variable = Point::Variable;

/// A witness with no more elements than this is short enough to keep the default 0.
constexpr std::size_t kFew = 8;

/// Plainer numbers than `value`, the plainest first.
std::vector<Number> plainer_than(Number value) {
  constexpr std::array<Number, 18> kPlain{1,  -1,   2,     -2, 0.5, -0.5,  3,      -3,     4,
                                          -4, 0.25, -0.25, 8,  -8,  0.125, -0.125, 0.0625, -0.0625};
  if (value == 0) return {};
  std::vector<Number> numbers(kPlain.begin(), std::ranges::find(kPlain, value));
  if (numbers.size() < kPlain.size()) return numbers;
  // Halving the exponent brings a huge or tiny value toward 1 in a few steps.
  const int exponent = std::ilogb(value);
  for (int shift = 4; shift > 0 && std::abs(exponent) > 4; --shift) {
    numbers.push_back(std::copysign(std::ldexp(Number{1}, exponent / (1 << shift)), value));
  }
  for (const int bits : {0, 1, 2, 4, 8, 16}) {
    for (const Rounding rounding : {Rounding::down, Rounding::up}) {
      const Number shorter =
          std::ldexp(round_to_integer(std::ldexp(value, bits - exponent), rounding), exponent - bits);
      if (shorter == value) return numbers;
      numbers.push_back(shorter);
    }
  }
  return numbers;
}

class Shrinker {
 public:
  Shrinker(Point& point, const std::function<bool()>& holds, std::uint64_t work)
      : point_(point), holds_(holds), end_(point.evaluator().work() + work) {}

  /// Returns how many elements are left.
  std::size_t toward(Number rest) {
    point_.set_rest(rest);
    drop_elements();
    for (int round = 0; round < 4 && simplify_values(); ++round) drop_elements();
    return point_.listed().size();
  }

 private:
  [[nodiscard]] bool is_out_of_work() const { return point_.evaluator().work() > end_; }

  /// Keeps the change if the point is still a witness.
  template <class NewValue>
  bool attempt(std::span<const Variable> variables, NewValue new_value) {
    if (is_out_of_work()) return false;
    std::vector<Number> before;
    bool moved = false;
    for (const Variable variable : variables) {
      before.push_back(point_[variable]);
      const Number value = new_value(variable);
      if (point_.domain(variable).contains(value)) point_.set(variable, value);
      moved |= point_[variable] != before.back();
    }
    if (moved && holds_()) return true;
    for (std::size_t i = 0; i < variables.size(); ++i) point_.set(variables[i], before[i]);
    return false;
  }

  void drop_elements() {
    std::vector<Variable> listed = point_.listed();
    const auto to_default = [&](Variable variable) { return point_.default_of(variable); };
    for (std::size_t chunk = listed.size(); chunk > 0 && !is_out_of_work();) {
      // From the back, so that the elements that stay are early ones.
      for (std::size_t end = listed.size(); end > 0; end -= std::min(end, chunk)) {
        attempt(std::span(listed).first(end).last(std::min(end, chunk)), to_default);
      }
      const std::size_t dropped = std::erase_if(listed, [&](Variable v) { return point_[v] == to_default(v); });
      if (chunk == 1 && dropped == 0) break;
      chunk = std::min((chunk + 1) / 2, (listed.size() + 1) / 2);
    }
  }

  /// Moves variables of one magnitude together, keeping their relative signs.
  bool simplify(std::span<const Variable> tied) {
    const Number first = point_[tied.front()];
    return std::ranges::any_of(plainer_than(first), [&](Number plain) {
      return attempt(tied, [&](Variable variable) { return point_[variable] == first ? plain : -plain; });
    });
  }

  bool simplify_values() {
    const std::vector<Variable> listed = point_.listed();
    std::map<Number, std::vector<Variable>> ties;
    for (const Variable variable : listed) ties[std::fabs(point_[variable])].push_back(variable);
    bool changed = false;
    for (const auto& [magnitude, tied] : ties) changed |= tied.size() > 1 && !is_out_of_work() && simplify(tied);
    for (const Variable& variable : listed) changed |= !is_out_of_work() && simplify({&variable, 1});
    return changed;
  }

  Point& point_;
  const std::function<bool()>& holds_;
  std::uint64_t end_;
};

}  // namespace

void shrink(Point& point, const std::function<bool()>& holds, std::uint64_t work) {
  const Point::State start = point.state();
  std::size_t fewest = Shrinker(point, holds, work).toward(0);
  Point::State best = point.state();
  std::vector<Number> rests{1, -1};
  if (std::fabs(start.rest) > 1) rests.push_back(start.rest);
  for (const Number rest : rests) {
    if (fewest <= kFew) break;
    point.restore(start);
    if (const std::size_t left = Shrinker(point, holds, work / 2).toward(rest); left < fewest) {
      fewest = left;
      best = point.state();
    }
  }
  point.restore(best);
}

}  // namespace kerneq::witness
