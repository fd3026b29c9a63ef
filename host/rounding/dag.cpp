#include "rounding/dag.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kerneq::rounding {
namespace {

std::vector<term::TermId> with_one(std::span<const term::TermId> roots) {
  std::vector<term::TermId> all{term::kOne};
  all.insert(all.end(), roots.begin(), roots.end());
  return all;
}

}  // namespace

Dag::Dag(const term::Store& store, std::span<const term::TermId> roots)
    : store_(store), cone_(store, with_one(roots)), one_(cone_.position(term::kOne)), atomics_(cone_.size()) {
  nodes_.reserve(cone_.size());
  for (Position position = 0; position < cone_.size(); ++position) {
    Node& node = nodes_.emplace_back(read(position));
    node.is_rounded =
        (node.op == Op::stamp && (node.value || node.stamp.accuracy != Accuracy::exact || node.stamp.flushes)) ||
        std::ranges::any_of(cone_.operands(position), [&](Position each) { return nodes_[each].is_rounded; });
    has_rounded_index_ |= node.op == Op::element && node.is_rounded;
    weight_ += 1 + node.operands.size();
    has_lookups_ |= node.op == Op::element;
    if (node.op == Op::variable || node.op == Op::element) variables_.push_back(position);
  }
}

Node Dag::read(Position position) {
  const term::TermId term = cone_.term(position);
  const std::span<const Position> operands = cone_.operands(position);
  Node node{.op = store_.op(term), .term = term, .operands = {operands.begin(), operands.end()}};
  if (node.op == Op::element) node.operands.clear();
  if (node.op == Op::constant) {
    node.value = node.is_real()                    ? Number{store_.literal_value(term).value_or(0)}
                 : term.sort() == term::Sort::word ? static_cast<Number>(store_.word_value(term).value_or(0))
                                                   : static_cast<Number>(term == term::kTrue);
  }
  const auto is_integral = [&](Position operand) { return nodes_[operand].is_integral; };
  node.is_integral = node.operands.empty() ? !node.is_real() : std::ranges::all_of(node.operands, is_integral);

  if (node.op == Op::stamp) {
    const Node& second = nodes_[operands[1]];
    const Number given = second.value.value_or(0);
    node.operands.pop_back();
    node.is_integral = false;
    if (second.is_real()) {
      node.value = std::fabs(given) == std::numeric_limits<double>::max() ? given * INFINITY : given;
      return node;
    }
    node.stamp = term::Stamp::of(static_cast<std::uint64_t>(given));
    if (node.stamp.accuracy == Accuracy::atomic) {
      atomics_[position] = node.stamp;
      node.stamp.accuracy = Accuracy::exact;
    } else if (node.stamp.accuracy == Accuracy::matrix) {
      node.operands.clear();
      add_products(operands[0], node.operands);
    }
  } else if (node.op == Op::select) {
    // An atomic addition under a condition adds its operand or 0.
    atomics_[position] = atomics_[operands[1]] ? atomics_[operands[1]] : atomics_[operands[2]];
  } else if (node.op == Op::add || node.op == Op::sum) {
    for (const Position operand : operands)
      atomics_[position] = atomics_[operand] ? atomics_[operand] : atomics_[position];
    if (const auto& atomic = atomics_[position]) {
      node = {.op = Op::stamp, .term = term, .stamp = *atomic};
      add_products(position, node.operands);
    }
  }
  return node;
}

void Dag::add_products(Position position, std::vector<Position>& factors) const {
  for (std::vector<Position> open{position}; !open.empty();) {
    const Position next = open.back();
    open.pop_back();
    const Op op = store_.op(cone_.term(next));
    const std::span<const Position> in = cone_.operands(next);
    if (op == Op::add) {
      open.insert(open.end(), in.begin(), in.end());
    } else if (op == Op::sum || op == Op::multiply) {
      for (std::size_t i = 0; i < in.size(); i += 2) {
        if (in[i] == one_ || in[i + 1] == one_) {
          open.push_back(in[in[i] == one_ ? i + 1 : i]);
        } else {
          factors.insert(factors.end(), {in[i], in[i + 1]});
        }
      }
    } else {
      factors.insert(factors.end(), {next, one_});
    }
  }
}

Position Dag::bare(Position position) const {
  while (nodes_[position].op == Op::stamp && !nodes_[position].has_products()) position = nodes_[position].operands[0];
  return position;
}

std::vector<bool> Dag::under(Position root) const {
  std::vector<bool> reached(size());
  reached[root] = true;
  for (Position position = root + 1; position-- > 0;) {
    if (!reached[position]) continue;
    for (const Position operand : nodes_[position].operands) reached[operand] = true;
  }
  return reached;
}

}  // namespace kerneq::rounding
