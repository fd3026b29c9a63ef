#include "decide/smt/votes.h"

#include <algorithm>

namespace kerneq::smt {
namespace {

using term::Op;
using term::TermId;

z3::expr choose(const z3::expr& condition, const z3::expr& then, const z3::expr& otherwise) {
  if (condition.is_true() || z3::eq(then, otherwise)) return then;
  if (condition.is_false()) return otherwise;
  if (then.is_true() && otherwise.is_false()) return condition;
  return z3::ite(condition, then, otherwise);
}

}  // namespace

z3::expr Votes::restate(TermId word, const z3::expr& value, const std::optional<z3::expr>& condition) {
  z3::context& context = facts_.context();
  const unsigned width = store_.width(word);
  Bits bits = derive_bits(word, condition);
  if (bits.empty()) {
    const std::uint64_t limit = limits_[word] = derive_limit(word);
    if (store_.op(word) == Op::word_add && limit <= low_mask(width - 1)) {
      const std::optional<z3::expr> x = count(store_.operands(word).front());
      const std::optional<z3::expr> y = count(store_.operands(word).back());
      if (x && y) counts_.emplace(word, *x + *y);
    }
    if (limit < low_mask(width) && !counts_.contains(word)) facts_.add(z3::ule(value, context.bv_val(limit, width)));
    return value;
  }
  std::uint64_t limit = 0;
  z3::expr_vector digits(context);
  for (unsigned bit = width; bit-- > 0;) {
    limit = limit << 1U | (bits[bit].is_false() ? 0 : 1);
    digits.push_back(choose(bits[bit], context.bv_val(1, 1), context.bv_val(0, 1)));
  }
  limits_[word] = limit;
  bits_[word] = std::move(bits);
  return store_.op(word) == Op::constant ? value : z3::concat(digits);
}

std::optional<z3::expr> Votes::compare(Op op, TermId x, TermId y) {
  if (!counts_.contains(x) && !counts_.contains(y)) return std::nullopt;
  const std::optional<z3::expr> a = count(x);
  const std::optional<z3::expr> b = count(y);
  if (!a || !b) return std::nullopt;
  return op == Op::word_equal ? *a == *b : *a < *b;
}

std::optional<z3::expr> Votes::count(TermId word) {
  if (const auto known = counts_.find(word); known != counts_.end()) return known->second;
  const Bits bits = known_bits(word);
  // With the top bit clear, the signed and unsigned readings agree.
  if (bits.empty() || !bits.back().is_false()) return std::nullopt;
  z3::expr total = facts_.number(0);
  for (unsigned bit = 0; bit < bits.size(); ++bit) {
    if (bits[bit].is_false()) continue;
    const z3::expr vote = choose(bits[bit], facts_.number(1), facts_.number(0));
    if (!vote.is_numeral()) facts_.add(0 <= vote && vote <= 1);
    total = total + facts_.number(static_cast<Number>(std::uint64_t{1} << bit)) * vote;
  }
  return total;
}

Votes::Bits Votes::known_bits(TermId word) const {
  const auto known = bits_.find(word);
  return known == bits_.end() ? Bits{} : known->second;
}

Votes::Bits Votes::derive_bits(TermId word, const std::optional<z3::expr>& condition) const {
  const Op op = store_.op(word);
  const unsigned width = store_.width(word);
  const z3::expr yes = facts_.context().bool_val(true);
  const z3::expr no = facts_.context().bool_val(false);
  Bits bits;
  if (const auto constant = store_.word_value(word)) {
    for (unsigned bit = 0; bit < width; ++bit) bits.push_back((*constant >> bit & 1U) != 0 ? yes : no);
    return bits;
  }
  const term::Operands operands = store_.operands(word);
  if (operands.empty()) return {};
  const Bits x = known_bits(operands[op == Op::select ? 1 : 0]);
  const Bits y = known_bits(operands.back());
  if (x.empty() || y.empty()) return {};
  for (unsigned bit = 0; bit < width; ++bit) {
    switch (op) {
      case Op::select: bits.push_back(choose(condition.value(), x[bit], y[bit])); break;
      case Op::word_and: bits.push_back(choose(x[bit], y[bit], no)); break;
      case Op::word_or: bits.push_back(choose(x[bit], yes, y[bit])); break;
      case Op::concat: bits.push_back(bit < y.size() ? y[bit] : x[bit - y.size()]); break;
      case Op::extract: bits.push_back(x[store_.first_bit(word) + bit]); break;
      default: return {};
    }
  }
  return bits;
}

std::uint64_t Votes::known_limit(TermId word) const {
  const auto known = limits_.find(word);
  return known == limits_.end() ? low_mask(store_.width(word)) : known->second;
}

std::uint64_t Votes::derive_limit(TermId word) const {
  const std::uint64_t all = low_mask(store_.width(word));
  const term::Operands operands = store_.operands(word);
  switch (store_.op(word)) {
    case Op::select: return std::max(known_limit(operands[1]), known_limit(operands[2]));
    case Op::word_add:
      return known_limit(operands[0]) + std::min(known_limit(operands[1]), all - known_limit(operands[0]));
    case Op::concat: return known_limit(operands[0]) << store_.width(operands[1]) | known_limit(operands[1]);
    default: return all;
  }
}

}  // namespace kerneq::smt
