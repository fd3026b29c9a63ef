#include "decide/fingerprint/extrema.h"

namespace kerneq::decide {
namespace {

using term::Cone;
using term::Op;

Element representative(Element element, const Duplicates& duplicates) {
  for (auto lower = duplicates.find(element); lower != duplicates.end(); lower = duplicates.find(element)) {
    element = lower->second;
  }
  return element;
}

}  // namespace

Extrema::Extrema(const term::Store& store, const Cone& cone, const Duplicates& duplicates, const Budget& budget,
                 const Recurrences& recurrences) {
  const auto set_whose_greatest_is = [&](Cone::Position position, bool negated) {
    for (; store.op(cone.term(position)) == Op::negate; negated = !negated) position = cone.operands(position)[0];
    const auto inner = extrema_.find(position);
    if (inner != extrema_.end() && inner->second.negated == negated) return inner->second.set;
    return sets_.singleton(representative(2 * position + (negated ? 1 : 0), duplicates));
  };
  for (Cone::Position position = 0; position < cone.size(); ++position) {
    const Op op = store.op(cone.term(position));
    if (op != Op::max && op != Op::min && op != Op::abs) continue;
    budget.poll();
    const SetId left = set_whose_greatest_is(cone.operands(position).front(), op == Op::min);
    const SetId right = set_whose_greatest_is(cone.operands(position).back(), op != Op::max);
    const SetId set = sets_.unite(left, right);
    extrema_.emplace(position, Extremum{set, left, right, op == Op::min});
    total_size_ += sets_[set].size;
  }
  const auto note_running = [&](Cone::Position position, const Recurrences::Values& values) {
    const auto next = extrema_.find(values.next);
    if (next == extrema_.end()) return;
    const bool negated = next->second.negated;
    running_[position] = {set_whose_greatest_is(position, negated), set_whose_greatest_is(values.initial, negated),
                          next->second};
  };
  for (const auto& [carried, values] : recurrences.all()) note_running(carried, values);
  for (const auto& [loop, carried] : recurrences.loops()) note_running(loop, recurrences.all().at(carried.front()));
}

}  // namespace kerneq::decide
