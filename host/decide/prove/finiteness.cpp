#include "decide/prove/finiteness.h"

namespace kerneq::prove {

using term::Op;
using term::TermId;

std::optional<TermId> tested_for_finiteness(const term::Store& store, TermId term) {
  if (store.op(term) != Op::equal) return std::nullopt;
  const term::Operands sides = store.operands(term);
  if (sides[0] == sides[1]) return sides[0];
  if (sides[0] != term::kZero && sides[1] != term::kZero) return std::nullopt;
  const TermId gap = sides[sides[0] == term::kZero ? 1 : 0];
  if (store.op(gap) != Op::subtract) return std::nullopt;
  const term::Operands parts = store.operands(gap);
  return parts[0] == parts[1] ? std::optional(parts[0]) : std::nullopt;
}

std::optional<TermId> seeded(const term::Store& store, TermId term) {
  if (store.op(term) != Op::max && store.op(term) != Op::min) return std::nullopt;
  const term::Operands sides = store.operands(term);
  if (sides[0].has(TermId::kNonFinite)) return sides[1];
  return sides[1].has(TermId::kNonFinite) ? std::optional(sides[0]) : std::nullopt;
}

Finiteness::Finiteness(term::Store& store, Ranges& ranges, const Budget& budget)
    : substitution_(
          store, budget, [](TermId term) { return term.has(TermId::kPartial) ? std::nullopt : std::optional(term); },
          [&store, &ranges](TermId term) {
            if (const auto value = seeded(store, term)) return ranges.doubtful(*value) ? term : *value;
            const std::optional<TermId> tested = tested_for_finiteness(store, term);
            return tested && !ranges.doubtful(*tested) ? term::kTrue : term;
          }) {
  // Most stores have none, and a scan costs far less than a substitution that changes nothing.
  for (std::uint32_t index = 0; index < store.size() && !has_tests_; ++index) {
    const TermId node = TermId::node(term::Sort::truth, index);
    has_tests_ = tested_for_finiteness(store, node) || seeded(store, node);
  }
}

}  // namespace kerneq::prove
