#include "decide/prove/substitution.h"

#include "term/sum.h"
#include "term/walk.h"

namespace kerneq::prove {

using term::TermId;

TermId Substitution::apply(TermId root) {
  const auto is_done = [&](TermId term) {
    if (images_.contains(term)) return true;
    const auto replacement = replace_ ? replace_(term) : std::nullopt;
    if (replacement) images_.emplace(term, *replacement);
    return replacement.has_value();
  };
  term::walk(store_, root, is_done, [&](TermId term) {
    budget_.poll();
    const TermId rebuilt = rebuild(term);
    images_.emplace(term, rewrite_ ? rewrite_(rebuilt) : rebuilt);
  });
  return image(root);
}

TermId Substitution::rebuild(TermId term) {
  const auto used = [&](TermId operand) {
    return replace_use_ ? replace_use_(term, operand).value_or(image(operand)) : image(operand);
  };
  bool changed = false;
  term::for_each_node_operand(store_, term, [&](TermId operand) { changed |= used(operand) != operand; });
  if (!changed) return term;
  if (store_.op(term) != term::Op::sum) {
    term::Operands operands = store_.operands(term);
    for (TermId& operand : operands) operand = used(operand);
    return store_.remake(store_, term, operands);
  }
  // Making terms may move the store's runs.
  const std::vector<term::Run> runs(store_.runs(term).begin(), store_.runs(term).end());
  term::SumBuilder builder(store_);
  for (const term::Run& run : runs) {
    for (std::uint32_t i = 0; i < run.count; ++i) builder.add(used(run.left_at(i)), used(run.right_at(i)));
  }
  return builder.finish();
}

}  // namespace kerneq::prove
