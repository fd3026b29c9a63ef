#include "decide/masks/care.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "base/reversed.h"
#include "term/sum.h"
#include "term/walk.h"

namespace kerneq::masks {
namespace {

using term::Op;
using term::TermId;

/// A tree of maxima and selects, seen as the maximum of those of its leaves that are present.
struct Maximum {
  TermId term;
  std::vector<TermId> leaves;  ///< sorted
  Path valid = Path::never;    ///< where the tree has this value
};

class Cares {
 public:
  Cares(term::Store& store, Facts& facts, prove::Ranges& ranges, const Budget& budget)
      : store_(store), facts_(facts), paths_(facts.paths), ranges_(ranges), budget_(budget) {}

  std::vector<TermId> run(std::span<const Cared> roots) {
    std::vector<TermId> order;
    const auto is_done = [&](TermId term) {
      return nodes_.contains(term) || (!facts_[term].guarded && store_.op(term) != Op::max);
    };
    for (const Cared& root : roots) {
      term::walk(store_, root.term, is_done, [&](TermId term) {
        nodes_[term];
        order.push_back(term);
      });
      need(root.term, root.care);
    }
    for (const TermId term : reversed(order)) pass_down(term);
    for (const TermId term : order) rebuild(term);
    std::vector<TermId> images(roots.size());
    std::ranges::transform(roots, images.begin(), [&](const Cared& root) { return image(root.term); });
    return images;
  }

 private:
  struct Node {
    Path care = Path::never;
    bool in_maximum = false;
    std::optional<Path> guard;  ///< of a select on masks
    TermId image;
    std::optional<Maximum> maximum;
  };

  void need(TermId term, Path care) {
    if (const auto found = nodes_.find(term); found != nodes_.end())
      found->second.care = paths_.either(found->second.care, care);
  }
  [[nodiscard]] TermId image(TermId term) const {
    const auto found = nodes_.find(term);
    return found == nodes_.end() ? term : found->second.image;
  }

  /// Whether it is a maximum, or a select with one a few selects down.
  [[nodiscard]] bool holds_maximum(TermId term, int depth = 4) const {
    if (store_.op(term) != Op::select || depth == 0) return store_.op(term) == Op::max;
    const term::Operands arms = store_.operands(term);
    return holds_maximum(arms[1], depth - 1) || holds_maximum(arms[2], depth - 1);
  }

  void pass_down(TermId term) {
    budget_.poll();
    Node& node = nodes_.at(term);
    const term::Operands operands = store_.operands(term);
    if (const Op op = store_.op(term); op == Op::select) {
      const Path test = facts_[operands[0]].holds;
      const Path simple = node.care == Path::never ? Path::never : paths_.given(test, node.care);
      if (facts_.is_guard(simple)) node.guard = simple;
    }
    node.in_maximum = store_.op(term) == Op::max ? node.in_maximum || facts_[term].guarded
                                                 : node.guard && (node.in_maximum || holds_maximum(term));
    const auto pass = [&](TermId operand, Path care) {
      need(operand, care);
      if (!node.in_maximum) return;
      presence_[operand] = paths_.either(presence_[operand], care);
      if (nodes_.contains(operand)) nodes_.at(operand).in_maximum = true;
    };
    if (node.guard) {
      pass(operands[1], paths_.both(node.care, *node.guard));
      pass(operands[2], facts_.without(node.care, *node.guard));
    } else if (node.in_maximum) {
      for (const TermId operand : operands) pass(operand, node.care);
    } else {
      term::for_each_node_operand(store_, term, [&](TermId operand) { need(operand, node.care); });
    }
  }

  /// A leaf counts as present wherever some maximum cares for it.
  Maximum maximum_of(TermId term) {
    if (const auto found = nodes_.find(term); found != nodes_.end() && found->second.maximum)
      return *found->second.maximum;
    const TermId leaf = image(term);
    const bool is_above = !ranges_.doubtful(leaf) && ranges_.range(leaf).low > kBelowAll;
    const Path present = presence_[term];
    return {store_.select(paths_.condition(present), leaf, store_.literal(Type::f64, kBelowAll)),
            {term},
            is_above ? present : Path::never};
  }

  /// Where `own` is valid, and no other leaf of `all` is present.
  Path alone(const Maximum& own, const Maximum& all) {
    std::vector<TermId> others;
    std::ranges::set_difference(all.leaves, own.leaves, std::back_inserter(others));
    Path valid = own.valid;
    for (const TermId leaf : others) valid = facts_.without(valid, presence_[leaf]);
    return valid;
  }

  Maximum joined(std::optional<Path> guard, const Maximum& x, const Maximum& y) {
    if (guard == Path::always || guard == Path::never) return guard == Path::always ? x : y;
    Maximum all;
    std::ranges::set_union(x.leaves, y.leaves, std::back_inserter(all.leaves));
    all.term = all.leaves == x.leaves ? x.term : all.leaves == y.leaves ? y.term : store_.make(Op::max, x.term, y.term);
    all.valid = guard ? facts_.choose(*guard, alone(x, all), alone(y, all)) : paths_.both(x.valid, y.valid);
    return all;
  }

  TermId remade(TermId term, std::optional<Path> guard) {
    if (store_.op(term) == Op::sum) {
      const std::vector<term::Run> runs(store_.runs(term).begin(), store_.runs(term).end());
      term::SumBuilder builder(store_);
      for (const term::Run& run : runs) {
        for (std::uint32_t i = 0; i < run.count; ++i) builder.add(image(run.left_at(i)), image(run.right_at(i)));
      }
      return builder.finish();
    }
    term::Operands operands = store_.operands(term);
    for (TermId& operand : operands) operand = image(operand);
    if (guard) operands[0] = paths_.condition(*guard);
    return store_.remake(store_, term, operands);
  }

  void rebuild(TermId term) {
    budget_.poll();
    Node& node = nodes_.at(term);
    node.image = remade(term, node.guard);
    if (!node.in_maximum) return;
    const term::Operands operands = store_.operands(term);
    const Maximum first = maximum_of(operands[operands.size() - 2]);
    node.maximum = joined(node.guard, first, maximum_of(operands.back()));
    if (node.maximum->leaves.size() > 1 && facts_.implies(node.care, node.maximum->valid))
      node.image = node.maximum->term;
  }

  term::Store& store_;
  Facts& facts_;
  term::Paths& paths_;
  prove::Ranges& ranges_;
  const Budget& budget_;
  absl::flat_hash_map<TermId, Node> nodes_;  ///< those with a select in them
  absl::flat_hash_map<TermId, Path> presence_;
};

}  // namespace

std::vector<TermId> simplify_by_care(term::Store& store, Facts& facts, prove::Ranges& ranges,
                                     std::span<const Cared> roots, const Budget& budget) {
  return Cares(store, facts, ranges, budget).run(roots);
}

}  // namespace kerneq::masks
