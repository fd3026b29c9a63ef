#include "term/rolled.h"

#include <array>
#include <bit>
#include <utility>

#include "term/table.h"
#include "term/walk.h"

namespace kerneq::term {

struct RolledCone::Builder {
  RolledCone& cone;
  const Store& store = cone.store_;
  /// The block that takes a node, by the bit width of its scope.
  std::array<std::uint32_t, kDeepestLoop + 2> open{};
  /// The block that each node was last put in.
  Table<std::uint32_t> placed{~0U};

  /// As `Store::scope`, which knows them only once the store is frozen.
  Table<Scope> scopes{0};

  [[nodiscard]] std::uint32_t home(TermId node) const { return open.at(std::bit_width(scopes[node])); }
  [[nodiscard]] Scope bit_of(TermId carried) const { return 1U << store.depth(loop_of(store, carried)); }
  [[nodiscard]] Scope scope_of(TermId term) const {
    if (term.is_variable()) return store.scope(term);
    return store.op(term) == Op::carried ? bit_of(term) : scopes[term];
  }

  void place(TermId node, Scope scope, double weight) {
    if (scope != 0) scopes.entry(node) = scope;
    Block& block = cone.blocks_[placed.entry(node) = home(node)];
    block.nodes.push_back(node);
    block.weight += weight;
  }

  void add(TermId root) {
    const auto is_done = [&](TermId node) {
      if (placed[node] == home(node)) return true;
      if (store.op(node) == Op::loop) add_loop(node);
      return store.op(node) == Op::loop || store.op(node) == Op::carried;
    };
    walk(store, root, is_done, [&](TermId node) {
      double weight = 1;
      Scope scope = 0;
      for (const Run& run : store.op(node) == Op::sum ? store.runs(node) : std::span<const Run>()) {
        weight += run.count;
        scope |= scope_of(run.left) | scope_of(run.right);
      }
      if (store.loop_count() != 0) {
        for (const TermId operand : store.operands(node)) scope |= scope_of(operand);
        for_each_node_operand(store, node, [&](TermId operand) { scope |= scope_of(operand); });
      }
      place(node, scope, weight);
    });
  }

  void add_loop(TermId node) {
    const LoopId loop = loop_of(store, node);
    std::vector<Recurrence> recurrences = recurrences_of(store, node);
    for (const Recurrence& each : recurrences) add(each.initial);
    const auto body = static_cast<std::uint32_t>(cone.blocks_.size());
    cone.blocks_.emplace_back();
    const std::uint32_t interrupted = std::exchange(open.at(store.depth(loop) + 1), body);
    for (const Recurrence& each : recurrences) add(each.next);
    open.at(store.depth(loop) + 1) = interrupted;

    const auto turns = static_cast<double>(cone.turns_[static_cast<std::size_t>(loop)]);
    Scope scope = 0;
    for (const Recurrence& each : recurrences) scope |= scope_of(each.initial) | scope_of(each.next);
    place(node, scope & ~bit_of(node), turns * (cone.blocks_[body].weight + static_cast<double>(recurrences.size())));
    cone.blocks_[body].recurrences = std::move(recurrences);
    cone.blocks_[home(node)].bodies.push_back(body);
  }
};

RolledCone::RolledCone(const Store& store, std::span<const TermId> roots, std::span<const std::int64_t> turns)
    : store_(store), turns_(turns) {
  Builder builder{*this};
  for (const TermId root : roots) builder.add(root);
  weight_ = static_cast<std::uint64_t>(std::min(blocks_.front().weight, 0x1p52)) + 1;
}

}  // namespace kerneq::term
