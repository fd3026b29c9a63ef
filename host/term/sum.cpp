#include "term/sum.h"

namespace kerneq::term {

void SumBuilder::add(TermId left, TermId right) {
  if (left.has(TermId::kNonFinite) || right.has(TermId::kNonFinite)) {
    non_finite_ = store_.make(Op::add, non_finite_, store_.make(Op::multiply, left, right));
  } else if (!vanishes(left, right) && (runs_.empty() || !runs_.back().extend(left, right))) {
    runs_.push_back({left, right});
  }
}

TermId SumBuilder::finish() { return store_.make(Op::add, store_.sum(runs_), non_finite_); }

TermId Store::sum(std::span<const Run> runs) {
  std::uint64_t products = 0;
  std::uint64_t flags = 0;
  for (const Run& run : runs) {
    products += run.count;
    // Steps have 32 bits, so they never reach the flags of an id.
    flags |= (run.left.bits() | run.right.bits()) & TermId::kFlags;
  }
  if (products > 2) return TermId::node(Sort::real, nodes_.intern(runs), flags);
  if (products == 0) return kZero;
  const Run last = runs.back();
  const TermId first = make(Op::multiply, runs.front().left, runs.front().right);
  if (products == 1) return first;
  return make(Op::add, first, make(Op::multiply, last.left_at(last.count - 1), last.right_at(last.count - 1)));
}

}  // namespace kerneq::term
