#include "term/cases.h"

namespace kerneq::term {

std::optional<std::vector<Case>> cases_of(Store& store, TermId word, std::size_t most) {
  std::vector<Case> cases;
  std::vector<std::pair<TermId, TermId>> pending{{kTrue, word}};
  while (!pending.empty()) {
    const auto [condition, term] = pending.back();
    pending.pop_back();
    if (const auto value = store.word_value(term)) {
      cases.push_back({condition, *value});
    } else if (store.op(term) == Op::select && cases.size() + pending.size() < most) {
      const Operands parts = store.operands(term);
      pending.emplace_back(store.both(condition, store.negation(parts[0])), parts[2]);
      pending.emplace_back(store.both(condition, parts[0]), parts[1]);
    } else {
      return std::nullopt;
    }
  }
  return cases;
}

}  // namespace kerneq::term
