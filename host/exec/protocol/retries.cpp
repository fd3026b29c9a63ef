#include "exec/protocol/retries.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <optional>
#include <span>

#include "exec/protocol/provenance.h"
#include "exec/protocol/walk.h"
#include "ptx/instruction.h"

namespace kerneq::exec {
namespace {

using ptx::Modifier, ptx::Opcode;
using Through = Walk::Through;

constexpr Name kRead{Name::Kind::read};

bool is_attempt(const ptx::Instruction& instruction) {
  if (instruction.guard || instruction.operands.size() < 2 || instruction.operands[0].kind != ptx::Operand::Kind::reg)
    return false;
  if (instruction.opcode == Opcode::ld) return ptx::Semantics(instruction).is_strong;
  return instruction.opcode == Opcode::atom && instruction.operands.size() >= (instruction.has(Modifier::cas) ? 4 : 3);
}

/// For a plain comparison of two integers, the first of which is taken to be what was read.
std::optional<Relation> relation_of(const ptx::Instruction& test) {
  if (test.operands.size() != 3 || test.modifiers.size() != 1 || test.operands[0].kind != ptx::Operand::Kind::reg)
    return std::nullopt;
  using enum Modifier;
  const Modifier name = test.modifiers[0];
  const unsigned width = test.type().integer_width();
  if (width == 0 || name < lt || name > ge) return std::nullopt;
  if (name == eq || name == ne) return Relation{term::Op::word_equal, width, false, name == ne};
  return Relation{test.type().is_signed() ? term::Op::less_signed : term::Op::less_unsigned, width,
                  name == gt || name == le, name == le || name == ge};
}

/// One attempt, as far as its test.
struct Try {
  Retry retry;
  Walk walk;
  std::vector<Name> operands;  ///< the address and the values of the attempt, and last what its result is compared with

  /// The relation that holds if the test gives `outcome`.
  [[nodiscard]] Relation relation(bool outcome) const {
    Relation relation = retry.success;
    relation.negated = relation.negated == outcome;
    return relation;
  }
};

class Finder {
 public:
  explicit Finder(const ptx::Kernel& kernel) : kernel_(kernel) {
    for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
      ptx::for_each_operand(kernel.code[position], ptx::Operand::Kind::label,
                            [&](const ptx::Operand& label) { targets_[label.value].push_back(position); });
    }
  }

  std::optional<Retry> at(std::uint32_t position) {
    if (auto update = update_at(position)) return update;
    if (auto first_attempt = first_attempt_at(position)) return first_attempt;
    const auto first = try_from(approach(position));
    const auto kind = first ? kind_of(*first) : std::nullopt;
    if (!first || !kind || !result_is_only_tested(first->retry)) return std::nullopt;
    for (const bool outcome : {true, false}) {
      // A compiler may peel off the first attempt. By induction, all later ones then end as the second does.
      const auto second = next_after(*first, outcome);
      if (!second) continue;
      const auto again = try_from(approach(second->first));
      if (!again || next_after(*again, second->second) != second) continue;
      return finished(*first, *kind, outcome);
    }
    return std::nullopt;
  }

 private:
  using State = std::pair<std::uint32_t, std::vector<Name>>;
  static constexpr std::uint32_t kLongestTurn = 128;

  static Retry finished(const Try& attempt, Retry::Kind kind, bool outcome) {
    Retry retry = attempt.retry;
    retry.kind = kind;
    retry.test_on_success = outcome;
    retry.success = attempt.relation(outcome);
    return retry;
  }

  /// A walk through the arithmetic that always comes just before an instruction.
  Walk approach(std::uint32_t position) {
    constexpr std::uint32_t kLongest = 32;
    const auto only_computes = [](const ptx::Instruction& before) { return !before.guard && ptx::is_pure(before); };
    std::uint32_t start = position;
    while (start > 0 && position - start < kLongest && !targets_.contains(start) &&
           only_computes(kernel_.code[start - 1]))
      --start;
    Walk walk(kernel_, names_, start);
    walk.run(Through::nothing_else, position);
    return walk;
  }

  std::optional<Try> try_from(Walk walk) {
    if (!is_attempt(walk.instruction())) return std::nullopt;
    Try attempt{{.attempt = walk.at()}, walk};
    for (const ptx::Operand& operand : std::span(walk.instruction().operands).subspan(1))
      attempt.operands.push_back(walk[operand]);
    walk.step_with(kRead);
    const auto is_test = [&] {
      const ptx::Instruction& now = walk.instruction();
      return now.opcode == Opcode::setp && !now.guard && now.operands.size() >= 3 &&
             (walk[now.operands[1]] == kRead) != (walk[now.operands[2]] == kRead);
    };
    while (!targets_.contains(walk.at()) && !is_test() && walk.instruction().opcode != Opcode::bra) {
      if (!walk.step(Through::nothing_else)) return std::nullopt;
    }
    const auto relation = is_test() && !targets_.contains(walk.at()) ? relation_of(walk.instruction()) : std::nullopt;
    if (!relation || relation->width != kernel_.code[attempt.retry.attempt].type().total_width()) return std::nullopt;
    Retry& retry = attempt.retry;
    retry.test = walk.at();
    retry.other_operand = walk[walk.instruction().operands[1]] == kRead ? 2 : 1;
    retry.success = *relation;
    if (retry.other_operand == 1 && relation->op != term::Op::word_equal) retry.success.swapped = !relation->swapped;
    attempt.operands.push_back(walk[walk.instruction().operands[retry.other_operand]]);
    attempt.walk = walk;
    return attempt;
  }

  std::optional<Retry::Kind> kind_of(const Try& attempt) {
    const ptx::Instruction& instruction = kernel_.code[attempt.retry.attempt];
    if (instruction.opcode == Opcode::ld) return Retry::Kind::wait;
    if (instruction.has(Modifier::cas))
      return attempt.operands[1] == attempt.operands[2] ? Retry::Kind::wait : Retry::Kind::lock;
    if (instruction.has(Modifier::exch)) return Retry::Kind::lock;
    const bool adds = instruction.has_any({Modifier::add, Modifier::or_});
    return adds && attempt.operands[1].constant() == 0 ? std::optional(Retry::Kind::wait) : std::nullopt;
  }

  /// So that the read can be put off until the test.
  [[nodiscard]] bool result_is_only_tested(const Retry& retry) const {
    const ptx::RegisterId result = kernel_.code[retry.attempt].operands[0].reg;
    bool is_named = false;
    for (std::uint32_t position = retry.attempt + 1; position < retry.test; ++position) {
      ptx::for_each_operand(kernel_.code[position], ptx::Operand::Kind::reg,
                            [&](const ptx::Operand& operand) { is_named |= operand.reg == result; });
    }
    return !is_named;
  }

  Walk after_test(const Try& attempt, bool outcome) {
    Walk walk = attempt.walk;
    walk.step_with(Name::of(outcome ? 1 : 0));
    return walk;
  }

  /// Where a thread goes on after an attempt that succeeded, and all that it takes with it.
  State state_on_success(const Try& attempt, bool outcome) {
    Walk walk = after_test(attempt, outcome);
    const Relation relation = attempt.relation(outcome);
    if (relation.op == term::Op::word_equal && !relation.negated) walk.replace(kRead, attempt.operands.back());
    return state_after(walk);
  }

  [[nodiscard]] State state_after(Walk walk) const {
    walk.run(Through::nothing_else);
    std::vector<Name> state;
    for (const ptx::RegisterId id : kernel_.live_at(walk.at())) state.push_back(walk[id]);
    return {walk.at(), state};
  }

  /// If a failure leads to an attempt that is the same and would end the same: its position, and its test's outcome.
  std::optional<std::pair<std::uint32_t, bool>> next_after(const Try& attempt, bool outcome) {
    Walk walk = after_test(attempt, !outcome);
    walk.replace(kRead, Name{Name::Kind::stale});
    walk.run(Through::pauses);
    const auto next = try_from(walk);
    if (!next || next->operands != attempt.operands ||
        walk.instruction().spelling != kernel_.code[attempt.retry.attempt].spelling ||
        !result_is_only_tested(attempt.retry)) {
      return std::nullopt;
    }
    for (const bool next_outcome : {true, false}) {
      if (next->relation(next_outcome) == attempt.relation(outcome) &&
          state_on_success(*next, next_outcome) == state_on_success(attempt, outcome)) {
        return std::pair(next->retry.attempt, next_outcome);
      }
    }
    return std::nullopt;
  }

  /// The way from where a walk is to an attempt further on.
  struct Way {
    Walk walk;
    std::optional<Retry::Exit> exit;
    State on_exit;
    bool has_forks = false;
  };

  std::optional<Way> way_to(std::uint32_t attempt, Walk walk, unsigned forks_left = 3) {
    for (std::uint32_t at = walk.at(); walk.at() < attempt && walk.step(Through::loads); at = walk.at()) {
      if (walk.at() <= at) return std::nullopt;
    }
    const std::uint32_t fork = walk.at();
    if (fork >= attempt) return fork == attempt ? std::optional(Way{walk}) : std::nullopt;
    if (forks_left == 0 || ptx::branch_target(walk.instruction()).value_or(0) <= fork) return std::nullopt;
    Walk taken = walk;
    taken.jump(true);
    walk.jump(false);
    std::optional<Way> one = way_to(attempt, taken, forks_left - 1);
    const std::optional<Way> other = way_to(attempt, walk, forks_left - 1);
    if (one && other && !one->exit && !other->exit) {
      one->walk.join(other->walk, fork);
      one->has_forks = true;
      return one;
    }
    const std::optional<Way>& on = one ? one : other;
    if (one.has_value() == other.has_value() || on->exit || on->has_forks) return std::nullopt;
    return Way{on->walk, Retry::Exit{fork, !one}, state_after(one ? walk : taken)};
  }

  /// A compare-and-swap, if its test is whether it found its guess.
  std::optional<Try> swap_from(const Walk& walk) {
    auto attempt = walk.instruction().has(Modifier::cas) ? try_from(walk) : std::nullopt;
    if (!attempt || attempt->retry.success.op != term::Op::word_equal ||
        attempt->operands[1] != attempt->operands.back())
      return std::nullopt;
    return attempt;
  }

  [[nodiscard]] std::vector<std::uint32_t> loads_of_guess(std::uint32_t attempt) const {
    return loads_behind(kernel_, kernel_.code[attempt].operands[2], By::copies);
  }

  /// Whether every thread that gets to `end` has come from `begin`, and has done nothing on the way but this.
  template <class IsAllowed>
  [[nodiscard]] bool is_closed(std::uint32_t begin, std::uint32_t end, IsAllowed is_allowed) const {
    for (std::uint32_t at = begin + 1; at <= end; ++at) {
      const auto sources = targets_.find(at);
      if (sources != targets_.end() && (sources->second.front() <= begin || sources->second.back() >= end))
        return false;
      const std::uint32_t target = ptx::branch_target(kernel_.code[at]).value_or(end);
      if (at < end && (target <= begin || target > end || !is_allowed(kernel_.code[at]))) return false;
    }
    return true;
  }

  /// A thread may give up on a guess that is stale, but only on one that the word has held since the loop was reached.
  bool has_fresh_guess(const Retry& retry) {
    if (retry.loads.size() != 1) return false;
    const std::uint32_t load = retry.loads.front();
    if (!retry.guess) return load >= retry.head && load < retry.attempt;
    const auto is_straight = [&](const ptx::Instruction& each) {
      return ptx::is_pure(each) || (each.opcode == Opcode::ld && !ptx::Semantics(each).acquires);
    };
    if (load >= retry.head || targets_.at(retry.head).front() < retry.head || kernel_.code[load].guard ||
        !is_straight(kernel_.code[load]) || !is_straight(kernel_.code[retry.head - 1]) ||
        !is_closed(load, retry.head - 1, is_straight))
      return false;
    Walk walk(kernel_, names_, load);
    walk.step_with(kRead);
    walk.run(Through::loads, retry.head);
    return walk.at() == retry.head && walk[*retry.guess] == kRead;
  }

  std::optional<Retry> update_at(std::uint32_t position) {
    if (!kernel_.code[position].has(Modifier::cas)) return std::nullopt;
    const auto is_head = [&](std::uint32_t at) { return targets_.contains(at) && targets_[at].back() > position; };
    std::uint32_t head = position;
    while (!is_head(head) && head > 0 && position - head < kLongestTurn) --head;
    const std::optional<Way> way = is_head(head) ? way_to(position, Walk(kernel_, names_, head)) : std::nullopt;
    const auto attempt = way ? swap_from(way->walk) : std::nullopt;
    if (!attempt) return std::nullopt;

    Retry retry = finished(*attempt, Retry::Kind::update, !attempt->retry.success.negated);
    retry.head = head;
    retry.exit = way->exit;
    retry.loads = loads_of_guess(position);
    Walk failed = after_test(*attempt, !retry.test_on_success);
    failed.run(Through::pauses, head);
    if (failed.at() != head) return std::nullopt;
    // The next turn differs only in its guess, which is what this one read.
    for (const ptx::RegisterId id : kernel_.live_at(head)) {
      const bool is_guess = Name::of(id) == attempt->operands[1];
      if (failed[id] != (is_guess ? kRead : Name::of(id))) return std::nullopt;
      if (is_guess) retry.guess = id;
    }
    if (retry.exit && way->on_exit != state_on_success(*attempt, retry.test_on_success)) return std::nullopt;
    return (retry.guess && !retry.exit) || has_fresh_guess(retry) ? std::optional(retry) : std::nullopt;
  }

  /// The first place after its test at which the outcome of an attempt, or what it read, is named.
  [[nodiscard]] std::uint32_t first_use(const Retry& retry) const {
    const auto is_named = [&](const ptx::Instruction& instruction) {
      bool found = false;
      ptx::for_each_operand(instruction, ptx::Operand::Kind::reg, [&](const ptx::Operand& operand) {
        found |= operand.reg == kernel_.code[retry.attempt].operands[0].reg ||
                 operand.reg == kernel_.code[retry.test].operands[0].reg;
      });
      return found;
    };
    const auto last = kernel_.code.end() - 1;
    return static_cast<std::uint32_t>(std::find_if(kernel_.code.begin() + retry.test + 1, last, is_named) -
                                      kernel_.code.begin());
  }

  /// Other attempts and their loops may lie between it and its own, as when a kernel hides their latencies.
  std::optional<Retry> first_attempt_at(std::uint32_t position) {
    const auto attempt = swap_from(approach(position));
    if (!attempt) return std::nullopt;
    Retry retry = finished(*attempt, Retry::Kind::first_attempt, !attempt->retry.success.negated);
    retry.head = first_use(retry);
    const auto only_swaps = [](const ptx::Instruction& each) {
      const bool is_relaxed = !ptx::Semantics(each).acquires && !ptx::Semantics(each).releases;
      return ptx::is_pure(each) || each.opcode == Opcode::bra || (each.has(Modifier::cas) && is_relaxed);
    };
    if (!only_swaps(kernel_.code[position]) || !is_closed(position, retry.head, only_swaps)) return std::nullopt;
    const auto after = [&](bool outcome) {
      Walk walk(kernel_, names_, retry.head);
      walk.assume(kernel_.code[retry.test].operands[0].reg, Name::of(outcome ? 1 : 0));
      return walk;
    };
    const std::size_t end = std::min<std::size_t>(retry.head + kLongestTurn, kernel_.code.size());
    for (retry.loop = retry.head; retry.loop < end; ++retry.loop) {
      const auto update = is_attempt(kernel_.code[retry.loop]) ? update_at(retry.loop) : std::nullopt;
      const auto way = update ? way_to(retry.loop, after(!retry.test_on_success)) : std::nullopt;
      const auto again = way && !way->exit && !way->has_forks ? swap_from(way->walk) : std::nullopt;
      if (!again || !only_swaps(kernel_.code[retry.loop]) || update->head < retry.head ||
          state_on_success(*again, update->test_on_success) != state_after(after(retry.test_on_success)))
        continue;
      retry.loads = loads_of_guess(position);
      return retry;
    }
    return std::nullopt;
  }

  const ptx::Kernel& kernel_;
  Names names_;
  absl::flat_hash_map<std::int64_t, std::vector<std::uint32_t>> targets_;  ///< with the branches to each, in order
};

}  // namespace

std::vector<Retry> find_retries(const ptx::Kernel& kernel) {
  std::vector<Retry> found;
  Finder finder(kernel);
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    if (const auto retry = is_attempt(kernel.code[position]) ? finder.at(position) : std::nullopt)
      found.push_back(*retry);
  }
  return found;
}

}  // namespace kerneq::exec
