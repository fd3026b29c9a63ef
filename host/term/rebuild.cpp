#include "term/rebuild.h"

#include <absl/container/flat_hash_set.h>

#include "term/walk.h"

namespace kerneq::term {

std::vector<TermId> all_operands(const Store& store, TermId node) {
  const Operands plain = store.operands(node);
  std::vector<TermId> operands(plain.begin(), plain.end());
  for (const Run& run : store.op(node) == Op::sum ? store.runs(node) : std::span<const Run>()) {
    for (std::uint32_t i = 0; i < run.count; ++i) operands.insert(operands.end(), {run.left_at(i), run.right_at(i)});
  }
  return operands;
}

TermId rebuilt(Store& store, TermId root, absl::FunctionRef<bool(TermId)> enters,
               absl::FunctionRef<TermId(TermId)> image) {
  absl::flat_hash_map<TermId, TermId> images;
  absl::flat_hash_set<TermId> entered;
  const auto is_done = [&](TermId node) {
    if (images.contains(node)) return true;
    if (entered.contains(node)) return false;
    if (!enters(node)) return images.emplace(node, node).second;
    return !entered.insert(node).second;
  };
  const auto known = [&](TermId term) { return term.is_variable() ? term : images.at(term); };
  walk(store, root, is_done, [&](TermId node) {
    std::vector<TermId> operands = all_operands(store, node);
    bool has_changed = false;
    for (TermId& operand : operands) has_changed |= std::exchange(operand, known(operand)) != operand;
    const TermId result = image(has_changed ? store.remake(store, node, operands) : node);
    images.emplace(node, result);
  });
  return known(root);
}

}  // namespace kerneq::term
