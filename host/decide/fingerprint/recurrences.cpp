#include "decide/fingerprint/recurrences.h"

#include <algorithm>

#include "base/budget.h"
#include "term/loops.h"

namespace kerneq::decide {

Recurrences::Recurrences(const term::Store& store, const term::Cone& cone) {
  for (Position position = 0; store.has_made(term::Op::loop) && position < cone.size(); ++position) {
    std::uint32_t chain = 0;
    for (const Position operand : cone.operands(position)) chain = std::max(chain, stages_[operand].first);
    const term::TermId term = cone.term(position);
    if (store.op(term) != term::Op::loop) {
      stages_.emplace_back(chain, term::LoopId{~0U});
      continue;
    }
    stages_.emplace_back(chain + 1, term::loop_of(store, term));
    for (const auto& [carried, initial, next] : term::recurrences_of(store, term)) {
      const Values values{cone.position(initial), cone.position(next)};
      loops_[position].push_back(cone.position(carried));
      if (values_.try_emplace(cone.position(carried), values).first->second != values)
        throw Undecided("a loop carries one value in two ways");
    }
  }
}

void Recurrences::sort(std::span<Position> positions) const {
  if (stages_.empty()) return static_cast<void>(std::ranges::sort(positions));
  std::ranges::sort(positions, {}, [&](Position position) { return std::pair(stages_[position], position); });
}

}  // namespace kerneq::decide
