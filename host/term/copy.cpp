#include "term/copy.h"

#include "term/sum.h"
#include "term/walk.h"

namespace kerneq::term {

TermId Copier::copy(TermId term) {
  const auto is_done = [&](TermId node) { return copies_.contains(node.index()); };
  walk(source_, term, is_done, [&](TermId node) {
    Operands operands = source_.operands(node);
    for (TermId& operand : operands) operand = copied(operand);
    const TermId result = source_.op(node) == Op::sum ? copy_sum(node) : target_.remake(source_, node, operands);
    copies_.emplace(node.index(), result);
  });
  return copied(term);
}

TermId Copier::copied(TermId term) {
  if (!term.is_variable()) return copies_.find(term.index())->second;
  auto known = origins_.find(term.stream());
  if (known == origins_.end()) known = origins_.emplace(term.stream(), origin_(term.stream())).first;
  return known->second.advanced(term.offset());
}

TermId Copier::copy_sum(TermId sum) {
  SumBuilder builder(target_);
  for (const Run& run : source_.runs(sum)) {
    if (run.count > 2 && run.left.is_variable() &&
        (run.right.is_variable() || (run.right == kOne && run.right_step == 0))) {
      builder.add(Run{copied(run.left), copied(run.right), run.left_step, run.right_step, run.count});
      continue;
    }
    for (std::uint32_t i = 0; i < run.count; ++i) {
      const TermId left = copied(run.left_at(i));
      builder.add(left, copied(run.right_at(i)));
    }
  }
  return builder.finish();
}

}  // namespace kerneq::term
