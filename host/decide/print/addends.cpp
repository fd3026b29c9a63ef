#include "decide/print/addends.h"

#include <algorithm>

#include "base/reversed.h"

namespace kerneq::print {

using term::Op;

bool is_additive(Op op) { return op == Op::add || op == Op::subtract || op == Op::negate || op == Op::sum; }

Addends addends(const term::Store& store, term::TermId real, std::size_t most) {
  constexpr std::size_t kMostSteps = 1U << 18U;
  Addends found;
  std::vector<Addend> pending{{real}};
  for (std::size_t steps = 0; !pending.empty() && steps + pending.size() < kMostSteps; ++steps) {
    Addend next = pending.back();
    pending.pop_back();
    if (next.left == term::kOne) std::swap(next.left, next.right);
    const Op op = store.op(next.left);
    if (next.right != term::kOne || !is_additive(op)) {
      if (found.count++ < most) found.first.push_back(next);
    } else if (op == Op::sum) {
      for (const term::Run& run : reversed(store.runs(next.left))) {
        // Of a run too long to list, the start is the part to keep.
        const auto kept = static_cast<std::uint32_t>(std::min<std::size_t>(run.count, kMostSteps / 2));
        found.counted &= kept == run.count;
        for (std::uint32_t i = kept; i-- > 0;) pending.push_back({run.left_at(i), run.right_at(i), next.negative});
        if (pending.size() >= kMostSteps) break;
      }
    } else {
      const term::Operands operands = store.operands(next.left);
      pending.push_back({operands.back(), term::kOne, next.negative != (op != Op::add)});
      if (op != Op::negate) pending.push_back({operands.front(), term::kOne, next.negative});
    }
  }
  found.counted &= pending.empty();
  return found;
}

}  // namespace kerneq::print
