#include "exec/protocol/folding.h"

#include <algorithm>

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

/// A kind of atomic, and its operand.
using Reduction = std::optional<std::pair<Update, Value>>;

Reduction fold_real(Values& values, const Value& guess, const Value& value) {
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
    return {{{Update::Op::add, format}, stamp ? values.stamped(operand, *stamp) : operand}};
  }
  const Op op = store.op(after);
  const auto rest = op == Op::max || op == Op::min ? other_operand(store, after, before) : std::nullopt;
  if (!rest) return std::nullopt;
  return {{{op == Op::max ? Update::Op::max : Update::Op::min, format}, values.of_real(*rest, format)}};
}

Reduction fold_word(Values& values, const Value& guess, const Value& value, unsigned width) {
  term::Store& store = values.store();
  const TermId before = values.word(guess, width);
  const TermId after = values.word(value, width);
  const Type type = ptx::bit_type(width).element();
  if (store.op(after) == Op::word_subtract && store.left(after) == before) {
    const TermId amount = store.right(after);
    return {{{Update::Op::add, type}, values.of_word(store.make(Op::word_subtract, store.word(width, 0), amount))}};
  }
  for (const auto& [op, update] : {std::pair{Op::word_add, Update::Op::add},
                                   {Op::word_and, Update::Op::bit_and},
                                   {Op::word_or, Update::Op::bit_or},
                                   {Op::word_xor, Update::Op::bit_xor}}) {
    const auto rest = store.op(after) == op ? other_operand(store, after, before) : std::nullopt;
    if (rest) return {{{update, type}, values.of_word(*rest)}};
  }
  return std::nullopt;
}

/// `guess < x ? x : guess` and its kin. They treat NaN in several ways, so the update is one that refuses it.
Reduction fold_choice(Values& values, const Value& guess, const Value& value, unsigned width) {
  term::Store& store = values.store();
  if (!value.is_term() || store.op(value.term()) != Op::select) return std::nullopt;
  const term::Operands parts = store.operands(value.term());
  const Op order = store.op(parts[0]);
  const bool is_real = order == Op::less || order == Op::less_equal;
  if (is_real ? !value.is_float() && width < 32 : order != Op::less_signed && order != Op::less_unsigned)
    return std::nullopt;
  const Type float_format = value.is_float() ? value.tag.format : width == 32 ? Type::f32 : Type::f64;
  const Type type = is_real ? float_format : ptx::integer_type(order == Op::less_signed, width).element();
  const auto compared = [&](const Value& x) { return is_real ? values.real(x, type) : values.word(x, width); };
  const auto arm = [&](TermId x) {
    return compared(value.is_float() ? values.of_real(x, float_format) : values.of_word(x));
  };
  const term::Operands arms{arm(parts[1]), arm(parts[2])};
  const term::Operands sides = store.operands(parts[0]);
  const auto rest = other_operand(store, parts[0], compared(guess));
  if (!rest || rest->has(TermId::kFlags) || (arms != sides && arms != term::Operands{sides[1], sides[0]}))
    return std::nullopt;
  return {{{.op = arms == sides ? Update::Op::min : Update::Op::max, .type = type, .on_bits = is_real},
           values.of_element(*rest, type)}};
}

void fold_field(Cta& cta, const Value& guess, const Value& value, Folded field, std::vector<Folded>& fields) {
  Values& values = cta.values;
  const unsigned width = field.width;
  const bool is_kept = value == guess || (value.is_float() &&
                                          values.real(value, value.tag.format) == values.real(guess, value.tag.format));
  if (is_kept) return fields.push_back(field);
  const bool is_packed =
      value.tag.kind == Kind::pair || (value.tag.kind == Kind::word && cta.store().op(value.term()) == Op::concat);
  if (width > 16 && is_packed) {
    for (const unsigned first : {0U, width / 2}) {
      const Value part = values.extract(guess, width, first, width / 2);
      fold_field(cta, part, values.extract(value, width, first, width / 2), {field.first_bit + first, width / 2},
                 fields);
    }
    return;
  }
  Reduction found = fold_choice(values, guess, value, width);
  if (!found) found = value.is_float() ? fold_real(values, guess, value) : fold_word(values, guess, value, width);
  if (!found && cta.plan.code.is_stamped)
    throw Undecided("an update under a lock or in a compare-and-swap loop cannot be followed with its roundings kept");
  std::tie(field.update, field.operand) = found.value_or(std::pair(Update{Update::Op::other}, value));
  fields.push_back(field);
}

}  // namespace

Value make_guess(Cta& cta, Strand strand, unsigned width, const Place& place) {
  constexpr unsigned kNarrowest = 16;
  if (width > kNarrowest) {
    const Value low = make_guess(cta, strand, width / 2, place);
    return cta.values.concat(make_guess(cta, strand, width / 2, place), width / 2, low, width / 2);
  }
  Fault unordered = cta.fault(FaultCategory::order, strand, AccessKind::atomic);
  unordered.place = place;
  // Every byte of a bare mark is the same term, so one that `prmt` takes apart could not be put together again.
  term::Store& store = cta.store();
  const auto mark = [&](term::Sort sort, unsigned bits) { return store.mark(sort, bits, cta.faults.add(unordered)); };
  const TermId which = mark(term::Sort::truth, 0);
  const TermId one = mark(term::Sort::word, width);
  return cta.values.of_word(store.select(which, one, mark(term::Sort::word, width)));
}

std::vector<Folded> fold(Cta& cta, const Value& guess, const Value& value, unsigned width) {
  std::vector<Folded> fields;
  fold_field(cta, guess, cta.values.settled(value), {0, width}, fields);
  return fields;
}

bool makes_update(Cta& cta, const Value& guess, const Value& value, unsigned width, std::span<const Folded> update) {
  if (!guess.is_concrete()) return std::ranges::equal(fold(cta, guess, value, width), update);
  Values& values = cta.values;
  for (const Folded& field : update) {
    if (field.update && !field.update->commutes()) return false;
    Value wanted = values.extract(guess, width, field.first_bit, field.width);
    if (field.update) wanted = values.combine(*field.update, wanted, field.operand, field.width);
    const Value given = values.extract(values.settled(value), width, field.first_bit, field.width);
    const TermId differs = values.may_differ(wanted, given, field.width);
    if (differs == term::kFalse) continue;
    cta.note(cta.paths.where(differs), cta.fault(FaultCategory::unmodelled, 0, AccessKind::atomic,
                                                 "a compare-and-swap whose retries make another update"));
  }
  return true;
}

void store_folded(Cta& cta, const Targets& targets, std::int64_t skip, std::span<const Folded> update, Update how) {
  for (const Folded& field : update) {
    if (!field.update && how.lock == 0) continue;
    // Writing back what was read undoes any write that the lock does not keep out, so it counts as adding nothing.
    const Type element = cta.memory.element_type(targets.allocation);
    const bool is_one_float = is_float(element) && bit_size(element) == field.width;
    Update own =
        field.update.value_or(Update{Update::Op::add, is_one_float ? element : ptx::bit_type(field.width).element()});
    own.within_cta = how.within_cta;
    own.lock = how.lock;
    cta.memory.store(targets, targets.each.front(), skip + field.first_bit / 8, field.width / 8, field.operand, own,
                     AccessKind::atomic);
  }
}

}  // namespace kerneq::exec
