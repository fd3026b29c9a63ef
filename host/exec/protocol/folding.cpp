#include "exec/protocol/folding.h"

#include "base/budget.h"
#include "term/stamp.h"
#include "term/sum.h"

namespace kerneq::exec {
namespace {

using term::Op;
using term::TermId;

std::optional<term::Stamp> stamp_on(const term::Store& store, TermId real) {
  const auto bits = store.op(real) == Op::stamp ? store.word_value(store.operands(real)[1]) : std::nullopt;
  return bits ? std::optional(term::Stamp::of(*bits)) : std::nullopt;
}

/// `total` less `addend`, if that is among its addends.
std::optional<TermId> without(term::Store& store, TermId total, TermId addend, int depth = 0) {
  constexpr int kDeepest = 16;
  if (total == addend) return term::kZero;
  if (!total.has(TermId::kMarked) || depth > kDeepest) return std::nullopt;
  if (const auto stamp = stamp_on(store, total); stamp && stamp->accuracy == term::Accuracy::exact && !stamp->flushes)
    return without(store, store.operands(total)[0], addend, depth + 1);
  const Op op = store.op(total);
  if (op == Op::add || op == Op::subtract) {
    const term::Operands parts = store.operands(total);
    if (const auto rest = without(store, parts[0], addend, depth + 1)) return store.make(op, *rest, parts[1]);
    const auto rest = op == Op::add ? without(store, parts[1], addend, depth + 1) : std::nullopt;
    return rest ? std::optional(store.make(op, parts[0], *rest)) : std::nullopt;
  }
  if (op != Op::sum) return std::nullopt;
  const std::vector<term::Run> runs(store.runs(total).begin(), store.runs(total).end());
  term::SumBuilder others(store);
  bool found = false;
  for (const term::Run& run : runs) {
    for (std::uint32_t i = 0; i < run.count; ++i) {
      TermId left = run.left_at(i);
      TermId right = run.right_at(i);
      if (left == term::kOne) std::swap(left, right);
      const auto rest = !found && right == term::kOne ? without(store, left, addend, depth + 1) : std::nullopt;
      others.add(rest.value_or(left), right);
      found |= rest.has_value();
    }
  }
  return found ? std::optional(others.finish()) : std::nullopt;
}

std::optional<TermId> other_operand(const term::Store& store, TermId operation, TermId one) {
  const term::Operands parts = store.operands(operation);
  if (parts.size() != 2 || (parts[0] != one && parts[1] != one)) return std::nullopt;
  return parts[parts[0] == one ? 1 : 0];
}

struct Folded {
  Update::Op op;
  Type type;
  Value operand;
};

std::optional<Folded> fold_real(Values& values, const Value& guess, const Value& value) {
  term::Store& store = values.store();
  const Type format = value.tag.format;
  const TermId before = values.real(guess, format);
  TermId after = values.real(value, format);
  // The last rounding becomes that of an atomic addition.
  auto stamp = stamp_on(store, after);
  if (stamp) {
    if (stamp->rounding != Rounding::nearest || stamp->flushes) return std::nullopt;
    after = store.operands(after)[0];
    stamp->accuracy = term::Accuracy::atomic;
  }
  if (const auto rest = without(store, after, before)) {
    const Value operand = values.of_real(*rest, format);
    return Folded{Update::Op::add, format, stamp ? values.stamped(operand, *stamp) : operand};
  }
  const Op op = store.op(after);
  const auto rest = op == Op::max || op == Op::min ? other_operand(store, after, before) : std::nullopt;
  if (!rest) return std::nullopt;
  return Folded{op == Op::max ? Update::Op::max : Update::Op::min, format, values.of_real(*rest, format)};
}

std::optional<Folded> fold_word(Values& values, const Value& guess, const Value& value, unsigned width) {
  term::Store& store = values.store();
  const TermId after = values.word(value, width);
  for (const auto& [op, update] : {std::pair{Op::word_add, Update::Op::add},
                                   {Op::word_and, Update::Op::bit_and},
                                   {Op::word_or, Update::Op::bit_or},
                                   {Op::word_xor, Update::Op::bit_xor}}) {
    const auto rest = store.op(after) == op ? other_operand(store, after, values.word(guess, width)) : std::nullopt;
    if (rest) return Folded{update, ptx::bit_type(width).element(), values.of_word(*rest)};
  }
  return std::nullopt;
}

}  // namespace

Value make_guess(Cta& cta, Strand strand, unsigned width, const Place& place) {
  Fault unordered = cta.fault(FaultCategory::order, strand, AccessKind::atomic);
  unordered.place = place;
  return cta.values.mark(width, cta.faults.add(std::move(unordered)));
}

void store_folded(Cta& cta, const Targets& targets, std::int64_t skip, unsigned width, const Value& guess,
                  const Value& value, Update how) {
  Values& values = cta.values;
  if (value == guess) {
    if (how.lock == 0) return;
    // Writing back what was read undoes any write that the lock does not keep out, so it counts as adding nothing.
    const Type element = cta.memory.element_type(targets.allocation);
    how.op = Update::Op::add;
    how.type = is_float(element) && bit_size(element) == width ? element : ptx::bit_type(width).element();
    return cta.memory.store(targets, targets.each.front(), skip, width / 8, {}, how, AccessKind::atomic);
  }
  const bool is_packed =
      value.tag.kind == Kind::pair || (value.tag.kind == Kind::word && cta.store().op(value.term()) == Op::concat);
  if (width > 16 && is_packed) {
    for (const unsigned first : {0U, width / 2}) {
      const Value part = values.extract(guess, width, first, width / 2);
      store_folded(cta, targets, skip + first / 8, width / 2, part, values.extract(value, width, first, width / 2),
                   how);
    }
    return;
  }
  const auto folded = value.is_float() ? fold_real(values, guess, value) : fold_word(values, guess, value, width);
  if (!folded && cta.plan.code.is_stamped)
    throw Undecided("an update under a lock or in a compare-and-swap loop cannot be followed with its roundings kept");
  how.op = folded ? folded->op : Update::Op::other;
  if (folded) how.type = folded->type;
  cta.memory.store(targets, targets.each.front(), skip, width / 8, folded ? folded->operand : value, how,
                   AccessKind::atomic);
}

}  // namespace kerneq::exec
