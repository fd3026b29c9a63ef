// Linear scan: a register holds its slot from the first position where it is named or live to the last.
//
// The slot that was freed last is taken first, since it is the likeliest to be in the cache.

#include <algorithm>
#include <numeric>

#include "ptx/instruction.h"
#include "ptx/link/liveness.h"
#include "ptx/link/passes.h"

namespace kerneq::ptx {
namespace {

struct Interval {
  std::uint32_t first = ~std::uint32_t{0};
  std::uint32_t last = 0;

  void cover(std::uint32_t position) {
    first = std::min(first, position);
    last = std::max(last, position);
  }
};

std::vector<Interval> find_intervals(const Kernel& kernel, const Budget& budget) {
  const Liveness& liveness = *kernel.liveness;
  std::vector<Interval> intervals(kernel.registers.size());
  const auto size = static_cast<std::uint32_t>(kernel.code.size());
  for (std::uint32_t position = 0; position < size; ++position) {
    for (const RegisterId reg : liveness.accesses().all(position)) intervals[index(reg)].cover(position);
  }
  const std::vector<Block>& blocks = liveness.graph().blocks;
  for (std::uint32_t block = 0; block < blocks.size(); ++block) {
    budget.poll();
    for (const RegisterId reg : liveness.after_block(block)) intervals[index(reg)].cover(blocks[block].end - 1);
    // Whatever is live on entering from an earlier block already has an interval that starts before this one.
    const auto& predecessors = blocks[block].predecessors;
    if (std::ranges::none_of(predecessors, [&](std::uint32_t predecessor) { return predecessor < block; })) {
      for (const RegisterId reg : liveness.before(blocks[block].begin))
        intervals[index(reg)].cover(blocks[block].begin);
    }
  }
  // A register that may be read before it is written must not find another's value in its slot.
  for (const RegisterId reg : liveness.before(0)) intervals[index(reg)] = {0, size - 1};
  return intervals;
}

}  // namespace

void allocate_slots(Kernel& kernel, const Budget& budget) {
  const std::vector<Interval> intervals = find_intervals(kernel, budget);
  std::vector<std::uint32_t> starting(intervals.size());
  std::iota(starting.begin(), starting.end(), 0);
  std::vector<std::uint32_t> ending = starting;
  std::ranges::stable_sort(starting, {}, [&](std::uint32_t reg) { return intervals[reg].first; });
  std::ranges::stable_sort(ending, {}, [&](std::uint32_t reg) { return intervals[reg].last; });

  std::vector<std::uint32_t> free_slots;
  auto ended = ending.begin();
  for (const std::uint32_t reg : starting) {
    for (; intervals[*ended].last < intervals[reg].first; ++ended) free_slots.push_back(kernel.registers[*ended].slot);
    if (free_slots.empty()) free_slots.push_back(kernel.slots++);
    kernel.registers[reg].slot = free_slots.back();
    free_slots.pop_back();
  }
}

}  // namespace kerneq::ptx
