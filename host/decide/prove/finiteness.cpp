#include "decide/prove/finiteness.h"

#include <algorithm>

namespace kerneq::prove {

using term::Op;
using term::TermId;

namespace {

/// Whether the difference of the two is among the real's first few factors.
bool has_gap(const term::Store& store, TermId real, const term::Operands& two, int depth = 3) {
  const Op op = store.op(real);
  if (op == Op::subtract) return std::ranges::is_permutation(store.operands(real), two);
  if (depth == 0 || (op != Op::multiply && op != Op::divide && op != Op::negate)) return false;
  return has_gap(store, store.left(real), two, depth - 1) ||
         (op == Op::multiply && has_gap(store, store.right(real), two, depth - 1));
}

/// The second arm of `x == y ? 0 : k * (x - y)`, whose test only keeps equal infinities from giving NaN.
std::optional<TermId> guarded_gap(const term::Store& store, TermId term) {
  if (store.op(term) != Op::select) return std::nullopt;
  const term::Operands in = store.operands(term);
  const bool is_guard = in[1] == term::kZero && store.op(in[0]) == Op::equal && !in[2].has(TermId::kNonFinite) &&
                        has_gap(store, in[2], store.operands(in[0]));
  return is_guard ? std::optional(in[2]) : std::nullopt;
}

bool is_test_or_seed(const term::Store& store, TermId term) {
  return tested_for_finiteness(store, term) || seeded(store, term);
}

/// Most stores have none, and a scan costs far less than a substitution that changes nothing.
template <class Test>
bool has_any(const term::Store& store, Test test) {
  for (std::uint32_t index = 0; index < store.size(); ++index) {
    if (test(store, TermId::node(term::Sort::truth, index))) return true;
  }
  return false;
}

}  // namespace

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
          store, budget,
          [this](TermId term) { return has_gaps_ || term.has(TermId::kPartial) ? std::nullopt : std::optional(term); },
          [&store, &ranges](TermId term) {
            if (const auto value = seeded(store, term)) return ranges.doubtful(*value) ? term : *value;
            if (const auto gap = guarded_gap(store, term)) return ranges.doubtful(*gap) ? term : *gap;
            const std::optional<TermId> tested = tested_for_finiteness(store, term);
            return tested && !ranges.doubtful(*tested) ? term::kTrue : term;
          }),
      has_gaps_(store.has_made(Op::equal) && has_any(store, guarded_gap)),
      has_tests_(has_gaps_ || has_any(store, is_test_or_seed)) {}

}  // namespace kerneq::prove
