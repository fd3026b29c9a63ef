#include "term/references.h"

#include <algorithm>
#include <bit>

#include "base/reversed.h"
#include "term/magic.h"
#include "term/walk.h"

namespace kerneq::term {

// It is a list of pairs: the store, the term, the turns, and the origins.
TermId Reference::in(Store& holder) const {
  TermId list = kZero;
  const auto prepend = [&](TermId item) { list = holder.as_is({Op::pair, item, list}); };
  for (const TermId origin : reversed(origins)) prepend(origin);
  for (const std::int64_t count : reversed(turns)) prepend(holder.word(64, count));
  prepend(holder.word(64, term.bits()));
  prepend(holder.word(64, std::bit_cast<std::uintptr_t>(store)));
  return TermId::node(Sort::real, list.index(), (list.bits() & TermId::kFlags) | (term.bits() & TermId::kPartial));
}

Reference Reference::of(const Store& holder, TermId reference) {
  const auto next = [&] { return holder.left(std::exchange(reference, holder.right(reference))); };
  Reference found;
  found.store = std::bit_cast<const Store*>(holder.payload(next()));
  found.term = TermId(holder.payload(next()));
  while (found.turns.size() < found.store->loop_count())
    found.turns.push_back(static_cast<std::int64_t>(holder.payload(next())));
  while (reference != kZero) found.origins.push_back(next());
  return found;
}

Referable::Referable(const Store& store) : store_(store) {
  for (std::size_t stream = store.tensors().size(); stream < store.stream_count(); ++stream) {
    if (!is_float(store.tensors()[store.tensor_index(StreamId(stream))].type)) return;
  }
  contents_.resize(store.size());
}

bool Referable::operator()(TermId term) {
  if (contents_.empty() || term.sort() != Sort::real || term.is_variable()) return false;
  if (term.has(TermId::kMarked) || term.has(TermId::kNonFinite)) return false;
  for (const Type format : {Type::f64, Type::f32, Type::f16, Type::bf16}) {
    if (has_magic_addend(store_, format, store_.op(term) == Op::negate ? store_.left(term) : term)) return false;
  }
  const auto content = [&](TermId node) -> Content& { return contents_[node.index()]; };
  const auto finish = [&](TermId node) {
    const Op op = store_.op(node);
    const auto has_variable = [](const Run& run) { return run.left.is_variable() || run.right.is_variable(); };
    const bool has_input = op == Op::sum ? std::ranges::any_of(store_.runs(node), has_variable)
                                         : std::ranges::any_of(store_.operands(node), &TermId::is_variable);
    Content own = op == Op::to_bits || op == Op::element ? Content::bits
                  : has_input                            ? Content::inputs
                                                         : Content::constants;
    for_each_node_operand(store_, node, [&](TermId operand) { own = std::max(own, content(operand)); });
    // A choice among constants stays one, whatever it depends on.
    content(node) = node.sort() != Sort::real && own == Content::inputs ? Content::constants : own;
  };
  walk(
      store_, term, [&](TermId node) { return content(node) != Content::unseen; }, finish);
  return content(term) == Content::inputs;
}

}  // namespace kerneq::term
