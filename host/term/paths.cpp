#include "term/paths.h"

#include <algorithm>

#include "base/budget.h"

namespace kerneq::term {

Paths::Paths(Store& store) : store_(store), nodes_{{.condition = kFalse}, {.condition = kTrue}}, branches_(1) {}

Path Paths::where(TermId condition) {
  if (condition == kTrue || condition == kFalse) return condition == kTrue ? Path::always : Path::never;
  if (store_.op(condition) == Op::logical_not) return negation(where(store_.operands(condition)[0]));
  const auto [known, is_new] = levels_.try_emplace(condition, branches_.size());
  if (is_new) branches_.push_back(condition);
  return make(known->second, Path::always, Path::never);
}

Path Paths::arm(Path path, std::uint32_t level, bool taken) const {
  if (node(path).level != level) return path;
  return taken ? node(path).then : node(path).otherwise;
}

Path Paths::make(std::uint32_t level, Path then, Path otherwise) {
  constexpr std::size_t kMaxNodes = std::size_t{1} << 25U;
  if (then == otherwise) return then;
  const auto [known, is_new] = unique_.try_emplace({level, then, otherwise}, Path(nodes_.size()));
  if (is_new) nodes_.push_back({level, then, otherwise, 1 + std::max(depth(then), depth(otherwise)), kZero});
  if (nodes_.size() > kMaxNodes) throw Undecided("one CTA has too many paths through its branches on data");
  return known->second;
}

Path Paths::choose(Path test, Path then, Path otherwise) {
  if (test == Path::always || then == otherwise) return then;
  if (test == Path::never) return otherwise;
  if (then == Path::always && otherwise == Path::never) return test;
  if (const auto known = chosen_.find({test, then, otherwise}); known != chosen_.end()) return known->second;
  const std::uint32_t top = std::max({node(test).level, node(then).level, node(otherwise).level});
  const Path taken = choose(arm(test, top, true), arm(then, top, true), arm(otherwise, top, true));
  const Path result =
      make(top, taken, choose(arm(test, top, false), arm(then, top, false), arm(otherwise, top, false)));
  chosen_.emplace(std::tuple(test, then, otherwise), result);
  return result;
}

// Coudert and Madre's `restrict`.
Path Paths::given(Path path, Path known) {
  if (known == Path::always || path == Path::always || path == Path::never) return path;
  if (path == known) return Path::always;
  if (const auto found = simplified_.find({path, known}); found != simplified_.end()) return found->second;
  const std::uint32_t top = std::max(node(path).level, node(known).level);
  const Path known_if = arm(known, top, true);
  const Path known_else = arm(known, top, false);
  Path result{};
  if (node(path).level != top || known_if == Path::never || known_else == Path::never) {
    result = given(arm(path, top, known_if != Path::never), either(known_if, known_else));
  } else {
    const Path taken = given(arm(path, top, true), known_if);
    result = make(top, taken, given(arm(path, top, false), known_else));
  }
  simplified_.emplace(std::pair(path, known), result);
  return result;
}

const Premises& Paths::premises(Path path) {
  constexpr int kLatestBranches = 128;
  const auto [known, is_new] = premises_.try_emplace(path);
  for (int i = 0; is_new && i < kLatestBranches && path != Path::always && path != Path::never; ++i) {
    const Node& top = node(path);
    if (top.then != Path::never && top.otherwise != Path::never) break;
    assume(store_, branches_[top.level], top.otherwise == Path::never, known->second);
    path = top.otherwise == Path::never ? top.then : top.otherwise;
  }
  return known->second;
}

TermId Paths::build_condition(Path path) {
  const Node top = node(path);
  if (top.condition.sort() == Sort::truth) return top.condition;
  const TermId then = build_condition(top.then);
  const TermId result = store_.select(branches_[top.level], then, build_condition(top.otherwise));
  nodes_[static_cast<std::size_t>(path)].condition = result;
  return result;
}

}  // namespace kerneq::term
