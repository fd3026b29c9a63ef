#include "exec/protocol/retries.h"

#include <absl/container/flat_hash_set.h>

#include <optional>
#include <span>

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
    for (const ptx::Instruction& instruction : kernel.code) {
      ptx::for_each_operand(instruction, ptx::Operand::Kind::label,
                            [&](const ptx::Operand& label) { targets_.insert(label.value); });
    }
  }

  std::optional<Retry> at(std::uint32_t position) {
    if (const auto update = update_at(position)) return update;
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
  std::pair<std::uint32_t, std::vector<Name>> state_on_success(const Try& attempt, bool outcome) {
    Walk walk = after_test(attempt, outcome);
    const Relation relation = attempt.relation(outcome);
    if (relation.op == term::Op::word_equal && !relation.negated) walk.replace(kRead, attempt.operands.back());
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

  std::optional<Retry> update_at(std::uint32_t position) {
    constexpr std::uint32_t kLongestTurn = 128;
    if (!kernel_.code[position].has(Modifier::cas)) return std::nullopt;
    std::uint32_t head = position;
    while (!targets_.contains(head) && head > 0 && position - head < kLongestTurn) --head;
    Walk walk(kernel_, names_, head);
    walk.run(Through::loads, position);
    const auto attempt = walk.at() == position ? try_from(walk) : std::nullopt;
    if (!attempt || attempt->retry.success.op != term::Op::word_equal ||
        attempt->operands[1] != attempt->operands.back())
      return std::nullopt;

    Retry retry = finished(*attempt, Retry::Kind::update, !attempt->retry.success.negated);
    retry.head = head;
    Walk failed = after_test(*attempt, !retry.test_on_success);
    failed.run(Through::pauses, head);
    if (failed.at() != head) return std::nullopt;
    // The next turn differs only in its guess, which is what this one read.
    bool has_guess = false;
    for (const ptx::RegisterId id : kernel_.live_at(head)) {
      const bool is_guess = Name::of(id) == attempt->operands[1];
      if (failed[id] != (is_guess ? kRead : Name::of(id))) return std::nullopt;
      if (is_guess) retry.guess = id;
      has_guess |= is_guess;
    }
    return has_guess ? std::optional(retry) : std::nullopt;
  }

  const ptx::Kernel& kernel_;
  Names names_;
  absl::flat_hash_set<std::int64_t> targets_;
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
