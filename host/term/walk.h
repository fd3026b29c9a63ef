// Visits the terms under a root, operands first, without recursion.
#pragma once

#include <algorithm>
#include <vector>

#include "term/store.h"

namespace kerneq::term {

/// Is true of no side of any run.
struct NoVector {
  bool operator()(TermId /*first*/, std::int32_t /*step*/, std::uint32_t /*count*/) const { return false; }
};

/// Calls `visit` on each operand that is a node, and not a variable, but for the sides of runs that it `skips`.
template <class Visit, class Skips = NoVector>
void for_each_node_operand(const Store& store, TermId term, Visit visit, Skips skips = {}) {
  if (store.op(term) != Op::sum) {
    for (const TermId operand : store.operands(term)) {
      if (!operand.is_variable()) visit(operand);
    }
    return;
  }
  for (const Run& run : store.runs(term)) {
    for (const auto& [first, step] : {std::pair{run.left, run.left_step}, {run.right, run.right_step}}) {
      if (first.is_variable() || skips(first, step, run.count)) continue;
      for (std::uint32_t i = 0; i < (step == 0 ? 1 : run.count); ++i) visit(first.advanced(std::int64_t{step} * i));
    }
  }
}

/// Calls `finish` on each node under `root` for which `is_done` is false, after its operands. That must make it done.
/// `is_vector_done(first, step, count)` may say so of a whole side of a run at once.
template <class IsDone, class Finish, class IsVectorDone = NoVector>
void walk(const Store& store, TermId root, IsDone is_done, Finish finish, IsVectorDone is_vector_done = {}) {
  if (root.is_variable() || is_done(root)) return;
  struct Frame {
    TermId term;
    bool opened = false;
  };
  std::vector<Frame> stack{{root}};
  while (!stack.empty()) {
    const Frame top = stack.back();
    if (top.opened || is_done(top.term)) {
      stack.pop_back();
      if (top.opened) finish(top.term);
      continue;
    }
    stack.back().opened = true;
    const std::size_t first = stack.size();
    for_each_node_operand(
        store, top.term,
        [&](TermId operand) {
          if (!is_done(operand)) stack.push_back({operand});
        },
        is_vector_done);
    std::reverse(stack.begin() + static_cast<std::ptrdiff_t>(first), stack.end());
  }
}

}  // namespace kerneq::term
