#include "rounding/search.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "rounding/formats.h"

namespace kerneq::rounding {
namespace {

/// About `count` ulps away.
Number nudged(const Tensor& tensor, Number value, double count) {
  if (!is_float(tensor.type)) return value + std::round(count);
  return value + count * spacing(tensor.type, precision(tensor.type), static_cast<double>(std::fabs(value)));
}

}  // namespace

Search::Search(const Dag& dag, std::uint64_t seed, const Budget& budget) : dag_(dag), budget_(budget), random_(seed) {
  for (Position position = 0; position < dag.size(); ++position) {
    if (const Node& node = dag[position]; node.is_real() && node.value && std::isfinite(*node.value))
      constants_.push_back(*node.value);
  }
}

/// `common` is in [0, 1), and is the same for all the elements of a tensor.
Number Search::draw(Style style, const Tensor& tensor, double common) {
  constexpr Number kModerate = 4;
  const Number low = admitted(tensor, -INFINITY);
  const Number high = admitted(tensor, INFINITY);
  const auto at = [&](double part) { return low * (1 - part) + high * part; };
  const double near = unit() * std::exp2(-1 - 12 * common);
  const double sign = below(2) == 0 ? 1 : -1;
  switch (style) {
    case Style::uniform: return at(unit());
    case Style::moderate:
      return std::lerp(admitted(tensor, plainest(tensor) - kModerate), admitted(tensor, plainest(tensor) + kModerate),
                       Number{unit()});
    case Style::high: return at(1 - near);
    case Style::low: return at(near);
    case Style::extremes: return at(sign > 0 ? 1 - near : near);
    case Style::alike: return nudged(tensor, at(common), sign * unit() * std::exp2(std::fmod(common * 0x1p20, 1) * 16));
    case Style::tiny: return sign * unit() * std::exp2(-100 * common * common * common);
    case Style::spike:
      return below(1 + dag_.variables().size() / 4) == 0 ? at(sign > 0 ? 1 - near : near) : near * sign;
    case Style::constants:
      return nudged(tensor, sign * constants_[below(constants_.size())], static_cast<double>(below(3)) - 1);
    default: return 0;
  }
}

Point Search::ordinary() {
  Point point;
  point.reserve(dag_.variables().size());
  for (const Position variable : dag_.variables()) {
    const Tensor& tensor = dag_.tensor(variable);
    point.push_back(admitted(tensor, draw(Style::moderate, tensor, 0)));
  }
  return point;
}

Point Search::fresh() {
  const auto pick = [&] {
    return std::pair(static_cast<Style>(below(static_cast<std::size_t>(Style::count))), unit());
  };
  const auto shared = pick();
  const bool all_alike = below(3) == 0;
  std::map<const Tensor*, std::pair<Style, double>> styles;
  Point point;
  point.reserve(dag_.variables().size());
  for (const Position variable : dag_.variables()) {
    const Tensor& tensor = dag_.tensor(variable);
    if (!styles.contains(&tensor)) styles[&tensor] = all_alike ? shared : pick();
    point.push_back(admitted(tensor, draw(styles[&tensor].first, tensor, styles[&tensor].second)));
  }
  return point;
}

Point Search::changed(Point point) {
  for (std::size_t count = 1 + below(1 + below(1 + point.size() / 8)); count > 0; --count) {
    const std::size_t i = below(point.size());
    const Tensor& tensor = dag_.tensor(dag_.variables()[i]);
    const double reach = std::exp2(unit() * (is_float(tensor.type) ? precision(tensor.type) : 4));
    const std::size_t way = below(8);
    point[i] = admitted(tensor, way == 0   ? draw(Style::uniform, tensor, 0)
                                : way == 1 ? draw(Style::extremes, tensor, unit())
                                           : nudged(tensor, point[i], (2 * unit() - 1) * (1 + reach)));
  }
  return point;
}

void Search::run(std::span<Goal> goals, std::uint64_t inputs) {
  Machine machine(dag_);
  if (dag_.variables().empty()) inputs = 1;
  for (std::uint64_t tried = 0; tried < inputs; ++tried) {
    budget_.poll();
    std::vector<const Goal*> found;
    for (const Goal& goal : goals) {
      if (goal.best > 0 && std::isfinite(goal.best)) found.push_back(&goal);
    }
    const bool climbs = tried > inputs / 4 && tried % 8 != 0 && !found.empty();
    const Point point = climbs ? changed(found[below(found.size())]->point) : fresh();
    machine.run(point);
    for (Goal& goal : goals) {
      if (const double score = goal.score(machine); score > goal.best) {
        goal.best = score;
        goal.point = point;
      }
    }
  }
}

Point Search::shrunk(Point point, const std::function<bool(const Point&)>& holds) const {
  std::uint64_t trials = std::clamp<std::uint64_t>(20'000'000 / dag_.weight(), 16, 2000);
  const auto simplify = [&](std::size_t begin, std::size_t end, int bits) {
    Point simpler = point;
    for (std::size_t i = begin; i < std::min(end, point.size()); ++i) {
      const int shift = point[i] == 0 ? 0 : bits - 1 - std::ilogb(point[i]);
      const Number wish = bits == 0 ? 0 : std::ldexp(std::round(std::ldexp(point[i], shift)), -shift);
      simpler[i] = admitted(dag_.tensor(dag_.variables()[i]), wish);
    }
    if (simpler == point || trials == 0) return;
    --trials;
    budget_.poll();
    if (holds(simpler)) point = std::move(simpler);
  };
  for (const int bits : {0, 1, 4, 8}) {
    for (std::size_t length = std::bit_ceil(point.size()); length > 0; length /= 2) {
      for (std::size_t begin = 0; begin < point.size(); begin += length) simplify(begin, begin + length, bits);
    }
  }
  return point;
}

}  // namespace kerneq::rounding
