#include "decide/witness/suspects.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace kerneq::witness {
namespace {

/// For each term, how often it is an operand under the root. The root counts as used once.
std::vector<std::uint32_t> count_uses(const term::Cone& cone, term::TermId root) {
  std::vector<std::uint32_t> uses(cone.size());
  uses[cone.position(root)] = 1;
  for (term::Cone::Position position = cone.size(); position-- > 0;) {
    if (uses[position] == 0) continue;
    for (const term::Cone::Position operand : cone.operands(position)) ++uses[operand];
  }
  return uses;
}

}  // namespace

std::vector<Point::Variable> rank_suspects(const Point& point, term::TermId first, term::TermId second) {
  const std::vector<std::uint32_t> first_uses = count_uses(point.evaluator().cone(), first);
  const std::vector<std::uint32_t> second_uses = count_uses(point.evaluator().cone(), second);
  const auto pattern = [&](Point::Variable variable) {
    const term::Cone::Position position = point.evaluator().variables()[variable];
    return std::tuple(point.evaluator().store().tensor_index(point.term(variable)), first_uses[position],
                      second_uses[position]);
  };
  std::vector<Point::Variable> ranked(point.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  absl::flat_hash_map<decltype(pattern(0)), std::uint32_t> counts;
  for (const Point::Variable variable : ranked) ++counts[pattern(variable)];
  std::vector<std::uint32_t> alike(point.size());
  for (const Point::Variable variable : ranked) alike[variable] = counts[pattern(variable)];
  std::ranges::stable_sort(ranked, {}, [&](Point::Variable variable) { return alike[variable]; });
  return ranked;
}

}  // namespace kerneq::witness
