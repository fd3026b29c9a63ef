#include "term/loops.h"

#include "base/reversed.h"
#include "term/walk.h"

namespace kerneq::term {

TermId after_loop(Store& store, std::span<const Recurrence> recurrences) {
  const auto pair = [&](TermId first, TermId second) { return store.as_is({Op::pair, first, second}); };
  TermId list = kZero;
  for (const auto& [carried, initial, next] : reversed(recurrences))
    list = pair(pair(carried, pair(initial, next)), list);
  return store.as_is({Op::loop, list});
}

std::vector<Recurrence> recurrences_of(const Store& store, TermId loop) {
  std::vector<Recurrence> recurrences;
  for (TermId list = store.left(loop); list != kZero; list = store.right(list)) {
    const TermId entry = store.left(list);
    recurrences.push_back({store.left(entry), store.left(store.right(entry)), store.right(store.right(entry))});
  }
  return recurrences;
}

LoopId loop_of(const Store& store, TermId term) {
  const TermId carried = store.op(term) == Op::loop ? store.left(store.left(store.left(term))) : term;
  return LoopId(store.payload(carried) >> 32U);
}

LoopId Store::add_loop(unsigned depth) {
  depths_.push_back(static_cast<std::uint8_t>(depth));
  return LoopId(depths_.size() - 1);
}

TermId Store::carried(LoopId loop, std::uint32_t slot, bool is_partial) {
  made_[static_cast<std::size_t>(Op::carried)] = true;
  const Node node{.left = TermId(static_cast<std::uint64_t>(loop) << 32U | slot), .op = Op::carried};
  return TermId::node(Sort::real, nodes_.intern(node), is_partial ? TermId::kPartial : 0UL);
}

StreamId Store::stepped(StreamId stream, Step step) {
  const auto [known, is_new] = stepped_streams_.try_emplace({stream, step.loop, step.elements});
  if (!is_new) return known->second;
  Stepping stepping{root(stream), {steps(stream).begin(), steps(stream).end()}};
  stepping.steps.push_back(step);
  known->second = add_stream(tensor_index(stream));
  steppings_.resize(stream_tensors_.size());
  steppings_.back() = std::move(stepping);
  return known->second;
}

Scope Store::scope(TermId term) const {
  if (!term.is_variable()) return scopes_.empty() ? 0 : scopes_[term.index()];
  Scope scope = 0;
  for (const Step& step : steps(term.stream())) scope |= 1U << depth(step.loop);
  return scope;
}

void Store::freeze() {
  nodes_.freeze();
  scopes_.resize(loop_count() > 0 ? size() : 0);
  for (std::uint32_t i = 0; i < scopes_.size(); ++i) {
    const TermId node = TermId::node(Sort::real, i);
    Scope& own = scopes_[i];
    for (const TermId operand : operands(node)) own |= scope(operand);
    if (op(node) == Op::sum) {
      for_each_node_operand(*this, node, [&](TermId factor) { own |= scope(factor); });
      for (const Run& run : runs(node)) own |= scope(run.left) | scope(run.right);
    }
    if (op(node) == Op::carried) own = 1U << depth(loop_of(*this, node));
    if (op(node) == Op::loop) own &= ~(1U << depth(loop_of(*this, node)));
  }
}

}  // namespace kerneq::term
