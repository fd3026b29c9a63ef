// The nodes that some roots depend on, in an order in which they can be evaluated, with loops and runs left rolled up.
//
// A `Cone` lists every variable and every product. This lists neither, and a loop's body once, so a row of attention
// takes the room of one tile. The price is that only the values of the present turn can be looked at.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "term/loops.h"

namespace kerneq::term {

class RolledCone {
 public:
  /// `turns` is by `LoopId`. It must outlive the cone, and may change between evaluations.
  RolledCone(const Store& store, std::span<const TermId> roots, std::span<const std::int64_t> turns = {});

  [[nodiscard]] const Store& store() const { return store_; }
  /// The nodes and the products that one evaluation computes, over all turns.
  [[nodiscard]] std::uint64_t weight() const { return weight_; }

  /// Operands come first, but for the carried reals, which are left out. A body that two loops share comes twice.
  template <class Visit>
  void for_each_node(Visit visit) const {
    for_each_node(blocks_.front(), visit);
  }
  /// Those that are in no loop's body.
  [[nodiscard]] std::span<const TermId> outer_nodes() const { return blocks_.front().nodes; }

 private:
  template <class Value>
  friend class RolledValues;

  /// What is outside all loops, or else one turn of one `Op::loop`.
  struct Block {
    std::vector<TermId> nodes;
    std::vector<std::uint32_t> bodies;  ///< of the loops among the nodes, in order
    std::vector<Recurrence> recurrences;
    double weight = 0;
  };
  struct Builder;

  template <class Visit>
  void for_each_node(const Block& block, Visit& visit) const {
    auto body = block.bodies.begin();
    for (const TermId node : block.nodes) {
      if (store_.op(node) == Op::loop) for_each_node(blocks_[*body++], visit);
      visit(node);
    }
  }

  const Store& store_;
  std::span<const std::int64_t> turns_;
  std::vector<Block> blocks_{1};
  std::uint64_t weight_ = 0;
};

/// The values of a rolled cone's nodes in some domain.
template <class Value>
class RolledValues {
 public:
  /// `shifts` is empty, or says by stream how far an instance moves it. It may change between evaluations.
  explicit RolledValues(const RolledCone& cone, std::span<const std::int64_t> shifts = {})
      : cone_(&cone),
        shifts_(shifts),
        // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would touch a page for nodes that are not in the cone.
        values_(std::make_unique_for_overwrite<Value[]>(cone.store().size())),
        turn_(cone.turns_.size()) {}

  /// In a loop, that of the present turn, or else of the last.
  [[nodiscard]] const Value& operator[](TermId node) const { return values_[node.index()]; }
  /// The element of its tensor that a variable is in that turn.
  [[nodiscard]] std::int64_t element(TermId variable) const {
    std::int64_t element =
        variable.offset() + (shifts_.empty() ? 0 : shifts_[static_cast<std::size_t>(variable.stream())]);
    for (const Step& step : cone_->store().steps(variable.stream()))
      element += step.elements * turn_[static_cast<std::size_t>(step.loop)];
    return element;
  }

  /// `compute` gives the value of a variable, or of a node that is no part of a loop's frame, from its operands'.
  template <class Compute>
  void fill(Compute compute) {
    fill(cone_->blocks_.front(), compute);
  }

 private:
  template <class Compute>
  void fill(const RolledCone::Block& block, Compute& compute) {
    auto body = block.bodies.begin();
    for (const TermId node : block.nodes) {
      if (cone_->store().op(node) != Op::loop) {
        values_[node.index()] = compute(node);
      } else {
        values_[node.index()] = after_turns(cone_->blocks_[*body++], compute);
      }
    }
  }

  template <class Compute>
  Value after_turns(const RolledCone::Block& body, Compute& compute) {
    const auto value_of = [&](TermId term) -> Value { return term.is_variable() ? compute(term) : (*this)[term]; };
    const auto loop = static_cast<std::size_t>(loop_of(cone_->store(), body.recurrences.front().carried));
    std::vector<Value> carried;
    carried.reserve(body.recurrences.size());
    for (const Recurrence& each : body.recurrences) carried.push_back(value_of(each.initial));
    for (std::int64_t turn = 0; turn < cone_->turns_[loop]; ++turn) {
      turn_[loop] = turn;
      for (std::size_t i = 0; i < carried.size(); ++i) values_[body.recurrences[i].carried.index()] = carried[i];
      fill(body, compute);
      for (std::size_t i = 0; i < carried.size(); ++i) carried[i] = value_of(body.recurrences[i].next);
    }
    return carried.front();
  }

  const RolledCone* cone_;
  std::span<const std::int64_t> shifts_;
  std::unique_ptr<Value[]> values_;  // NOLINT(modernize-avoid-c-arrays)
  std::vector<std::int64_t> turn_;   ///< by loop
};

}  // namespace kerneq::term
