#include "decide/prove/substitution.h"

#include "term/sum.h"
#include "term/walk.h"

namespace kerneq::prove {

using term::TermId;

TermId with_operands(term::Store& store, TermId term, absl::FunctionRef<TermId(TermId)> image) {
  if (store.op(term) != term::Op::sum) {
    term::Operands operands = store.operands(term);
    for (TermId& operand : operands) operand = image(operand);
    return store.remake(store, term, operands);
  }
  // Making terms may move the store's runs.
  const std::vector<term::Run> runs(store.runs(term).begin(), store.runs(term).end());
  term::SumBuilder builder(store);
  for (const term::Run& run : runs) {
    for (std::uint32_t i = 0; i < run.count; ++i) {
      const TermId left = image(run.left_at(i));
      builder.add(left, image(run.right_at(i)));
    }
  }
  return builder.finish();
}

TermId Substitution::apply(TermId root) {
  const auto is_done = [&](TermId term) {
    if (images_.contains(term)) return true;
    const auto replacement = replace_ ? replace_(term) : std::nullopt;
    if (replacement && !images_.contains(term)) images_.entry(term) = *replacement;
    return replacement.has_value();
  };
  term::walk(store_, root, is_done, [&](TermId term) {
    budget_.poll();
    const TermId rebuilt = rebuild(term);
    const TermId made = rewrite_ ? rewrite_(rebuilt) : rebuilt;
    if (!images_.contains(term)) images_.entry(term) = made;
  });
  return image(root);
}

TermId Substitution::rebuild(TermId term) {
  const auto used = [&](TermId operand) {
    const auto replacement = replace_use_ ? replace_use_(term, operand) : std::nullopt;
    return replacement ? *replacement : image(operand);
  };
  bool changed = false;
  term::for_each_node_operand(store_, term, [&](TermId operand) { changed |= used(operand) != operand; });
  return changed ? with_operands(store_, term, used) : term;
}

}  // namespace kerneq::prove
