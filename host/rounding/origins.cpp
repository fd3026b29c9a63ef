#include "rounding/origins.h"

#include <numeric>

namespace kerneq::rounding {
namespace {

/// What each operand's error adds to the node's.
std::vector<double> inherited(const Node& node, const Enclosures& known) {
  const auto& in = node.operands;
  std::vector<double> parts(in.size());
  for (std::size_t i = 0; i < in.size(); ++i) {
    double gain = node.op == Op::select && i == 0 ? 0 : 1;
    if (node.op == Op::multiply || node.has_products()) gain = most(known[in[i ^ 1U]].exact);
    parts[i] = times(gain, known[in[i]].absolute);
  }
  if (node.op == Op::divide) parts[1] = times(known[in[1]].ratio(), most(known[in[0]].exact));
  for (double& part : parts) part = std::isfinite(part) ? part : 0;
  return parts;
}

}  // namespace

std::vector<std::pair<term::Stamp, double>> shares(const Dag& dag, const Enclosures& known, Position root) {
  std::vector<std::pair<term::Stamp, double>> found;
  std::vector<double> weights(root + 1);
  weights[root] = 1;
  for (Position position = root + 1; position-- > 0;) {
    const Node& node = dag[position];
    if (weights[position] == 0 || node.value) continue;
    const std::vector<double> parts = inherited(node, known);
    const double passed = std::accumulate(parts.begin(), parts.end(), 0.0);
    const bool rounds =
        node.is_placed() && node.stamp.accuracy != Accuracy::exact && std::isfinite(known[position].absolute);
    const double total = rounds ? std::max(passed, known[position].absolute) : passed;
    if (total == 0) continue;
    if (total > passed) found.emplace_back(node.stamp, weights[position] * (total - passed) / total);
    for (std::size_t i = 0; i < parts.size(); ++i) weights[node.operands[i]] += weights[position] * parts[i] / total;
  }
  return found;
}

std::optional<Position> first_unbounded(const Dag& dag, const Enclosures& known, Position root) {
  std::optional<Position> first;
  for (Position position = root;;) {
    if (dag[position].is_placed()) first = position;
    const auto& in = dag[position].operands;
    const auto next = std::ranges::find_if(in, [&](Position each) { return !std::isfinite(known[each].absolute); });
    if (next == in.end()) return first;
    position = *next;
  }
}

std::optional<term::Stamp> narrowest_accumulator(const Dag& dag, Position root) {
  constexpr int kLeastAdditions = 3;
  for (const Type format : {Type::e5m2, Type::e4m3, Type::bf16, Type::f16, Type::f32, Type::f64}) {
    // Twice the number of sums that were rounded to the format, plus 1 if there has been an addition since.
    std::vector<int> chains(root + 1);
    std::vector<Position> ends(root + 1);
    for (Position position = 0; position <= root; ++position) {
      const Node& node = dag[position];
      int& chain = chains[position];
      for (const Position operand : node.operands) {
        if (chains[operand] > chain && !node.value)
          std::tie(chain, ends[position]) = std::pair(chains[operand], ends[operand]);
      }
      if (node.op == Op::add || node.op == Op::subtract || node.has_products()) chain |= 1;
      if (!node.is_placed() || node.stamp.format != format || node.stamp.accuracy == Accuracy::exact || chain % 2 == 0)
        continue;
      if (chain < 2 * kLeastAdditions) ends[position] = position;
      chain += node.has_products() ? static_cast<int>(node.operands.size()) - 1 : 1;
    }
    if (chains[root] >= 2 * kLeastAdditions) return dag[ends[root]].stamp;
  }
  return std::nullopt;
}

}  // namespace kerneq::rounding
