#include "discrete/uses.h"

#include "discrete/poles.h"
#include "exec/instructions/sensitivity.h"
#include "term/magic.h"
#include "term/ops.h"
#include "term/stamp.h"

namespace kerneq::discrete {
namespace {

using term::Op;
using term::TermId;

std::vector<TermId> terms_of(std::span<const Root> roots) {
  std::vector<TermId> terms;
  for (const Root& root : roots) terms.push_back(root.term);
  return terms;
}

}  // namespace

std::optional<Type> rounded_by_magic(const term::Store& store, TermId real) {
  for (; store.op(real) == Op::stamp || store.op(real) == Op::negate; real = store.left(real)) {
    const auto bits = store.op(real) == Op::stamp ? store.word_value(store.right(real)) : std::nullopt;
    const term::Stamp stamp = term::Stamp::of(bits.value_or(0));
    if (stamp.accuracy == term::Accuracy::exact) continue;
    return term::has_magic_addend(store, stamp.format, store.left(real)) ? std::optional(stamp.format) : std::nullopt;
  }
  return std::nullopt;
}

Uses::Uses(const term::Store& store, std::span<const Root> roots, term::Sensitivities sensitivities,
           ComparedStamps& compared)
    : store_(store),
      cone_(store, terms_of(roots)),
      counts_bf16_((sensitivities & term::kBf16Mask) != 0),
      needs_(cone_.size()) {
  const bool counts_poles = (sensitivities & term::kSignOfZero) != 0 && (sensitivities & term::kRounding) != 0;
  Signs signs(store);
  for (Position position = 0; position < cone_.size(); ++position) {
    needs_[position].is_integral = is_integral(position);
    const std::optional<TermId> divisor = counts_poles ? divisor_of(store, cone_.term(position)) : std::nullopt;
    needs_[position].has_signed_pole = divisor && signs.of(*divisor) != Sign::clear;
  }
  mark_noted_words(compared);
  for (Position position = cone_.size(); position-- > 0;) {
    const std::span<const Position> in = cone_.operands(position);
    // A sign bit is like a comparison: it is taken over the reals unless it leads to something discrete.
    if (store_.op(cone_.term(position)) == Op::to_bits) continue;
    for (std::size_t i = 0; i < in.size(); ++i)
      needs_[in[i]].is_decisive |= needs_[position].is_decisive || decides(position, i);
  }
  for (const Root& root : roots) needs_[cone_.position(root.term)].value[root.reading] = true;
  for (Position position = cone_.size(); position-- > 0;) {
    for (const Reading reading : {kExact, kHeld}) {
      if (needs_value(position, reading)) pass_down(position, reading);
    }
  }
}

void Uses::mark_noted_words(ComparedStamps& compared) {
  const auto stamp_of = [&](TermId term) {
    return store_.op(term) == Op::stamp ? store_.word_value(store_.right(term)) : std::nullopt;
  };
  const term::Cone noted(store_, exec::discrete_words(store_));
  for (Position position = 0; position < noted.size(); ++position) {
    const TermId term = noted.term(position);
    if (store_.op(term) == Op::to_bits && cone_.contains(store_.left(term)))
      needs_[cone_.position(store_.left(term))].has_decisive_sign = true;
    if (!term::orders_reals(store_.op(term))) continue;
    for (const TermId operand : store_.operands(term)) {
      if (cone_.contains(operand)) needs_[cone_.position(operand)].is_decisive = true;
      if (const auto stamp = stamp_of(operand)) compared.insert(*stamp);
    }
  }
  for (Position position = 0; !compared.empty() && position < cone_.size(); ++position) {
    if (const auto stamp = stamp_of(cone_.term(position))) needs_[position].is_decisive |= compared.contains(*stamp);
  }
}

bool Uses::is_integral(Position position) const {
  const TermId term = cone_.term(position);
  const Op op = store_.op(term);
  const std::span<const Position> in = cone_.operands(position);
  const auto holds = [&](std::size_t operand) { return needs_[in[operand]].is_integral; };
  if (op == Op::stamp) return store_.right(term).sort() == term::Sort::real || holds(0);
  if (op == Op::negate || op == Op::abs) return holds(0);
  if (term::family_of(op) == term::Family::arithmetic) return in.size() == 2 && holds(0) && holds(1);
  if (op == Op::select) return holds(1) && holds(2);
  return op == Op::constant || op == Op::from_signed || op == Op::from_unsigned;
}

bool Uses::decides(Position user, std::size_t operand) const {
  const TermId term = cone_.term(user);
  const Op op = store_.op(term);
  if (op == Op::add || op == Op::subtract) {
    const std::span<const Position> in = cone_.operands(user);
    const std::optional<Type> format = rounded_by_magic(store_, cone_.term(in[operand]));
    return format && term::is_magic(store_, *format, cone_.term(in[1 - operand]));
  }
  if (op == Op::stamp && counts_bf16_) {
    const term::Stamp stamp = term::Stamp::of(store_.word_value(store_.right(term)).value_or(0));
    return stamp.format == Type::bf16 && stamp.accuracy != term::Accuracy::exact;
  }
  if (op == Op::select) return operand == 0 && term.has(TermId::kMarked);
  if (term::is_function(op)) return term::function_of(op).slope == term::Slope::steps;
  return op == Op::to_signed || op == Op::to_unsigned || op == Op::to_bits || op == Op::element;
}

Reading Uses::reading_of_operand(Position user, std::size_t operand, Reading of_user) const {
  const Op op = store_.op(cone_.term(user));
  if (op == Op::differs) return kExact;
  if (of_user == kHeld || decides(user, operand)) return kHeld;
  // A guard must see the same value as the index that it guards.
  const Needs& needs = needs_[cone_.operands(user)[operand]];
  const bool is_literal = store_.op(cone_.term(cone_.operands(user)[operand])) == Op::constant;
  const bool is_compared = term::family_of(op) == term::Family::real_comparison && !is_literal;
  return is_compared && (needs.is_integral || needs.is_decisive) ? kHeld : kExact;
}

bool Uses::has_signed_pole(Position position, Reading reading) const {
  return reading == kHeld ? divisor_of(store_, cone_.term(position)).has_value() : needs_[position].has_signed_pole;
}

std::optional<Position> Uses::sign_tested_by(Position position) const {
  const TermId term = cone_.term(position);
  if (store_.op(term) != Op::extract || store_.op(store_.left(term)) != Op::to_bits) return std::nullopt;
  if (store_.first_bit(term) + 1 != store_.width(store_.left(term))) return std::nullopt;
  return cone_.operands(cone_.operands(position)[0])[0];
}

void Uses::pass_down(Position position, Reading reading) {
  if (const auto real = sign_tested_by(position)) {
    const Reading of_sign = reading_of_sign(*real, reading);
    needs_[*real].value[of_sign] = needs_[*real].sign[of_sign] = true;
    return;
  }
  const std::span<const Position> in = cone_.operands(position);
  const Op op = store_.op(cone_.term(position));
  for (std::size_t i = 0; i < in.size(); ++i) {
    Needs& needs = needs_[in[i]];
    needs.value[reading_of_operand(position, i, reading)] = true;
    needs.sign[kHeld] |= op == Op::to_bits;
    needs.sign[reading] |= i == (op == Op::divide ? 1 : 0) && has_signed_pole(position, reading);
    if (!needs_sign(position, reading)) continue;
    needs.value[reading] = true;
    needs.sign[reading] |= cone_.term(in[i]).sort() == term::Sort::real;
  }
}

}  // namespace kerneq::discrete
