// Words as bit-vectors, and the bridges between them and the reals.
//
// A word becomes a real by arithmetic on its operands wherever their ranges exclude wrap-around. Only what is left is
// weighed bit by bit, which Z3 finds much harder.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "decide/exact/domain.h"
#include "decide/smt/translation.h"
#include "term/walk.h"

namespace kerneq::smt {
namespace {

using term::Op;
using term::TermId;

struct OnBitVectors {
  Op op;
  Z3_ast (*make)(Z3_context, Z3_ast, Z3_ast);
};
constexpr OnBitVectors kInSmtLib[] = {
    {Op::word_add, Z3_mk_bvadd},
    {Op::word_subtract, Z3_mk_bvsub},
    {Op::word_multiply, Z3_mk_bvmul},
    {Op::word_and, Z3_mk_bvand},
    {Op::word_or, Z3_mk_bvor},
    {Op::word_xor, Z3_mk_bvxor},
    {Op::shift_left, Z3_mk_bvshl},
    {Op::shift_right_unsigned, Z3_mk_bvlshr},
    {Op::shift_right_signed, Z3_mk_bvashr},
    {Op::divide_unsigned, Z3_mk_bvudiv},
    {Op::divide_signed, Z3_mk_bvsdiv},
    {Op::remainder_unsigned, Z3_mk_bvurem},
    {Op::remainder_signed, Z3_mk_bvsrem},
    {Op::concat, Z3_mk_concat},
    {Op::word_equal, Z3_mk_eq},
    {Op::less_unsigned, Z3_mk_bvult},
    {Op::less_signed, Z3_mk_bvslt},
};

Number power_of_two(unsigned exponent) { return std::ldexp(Number{1}, static_cast<int>(exponent)); }

bool is_arithmetic(Op op) {
  return op == Op::word_add || op == Op::word_subtract || op == Op::word_multiply || op == Op::sign_extend;
}

}  // namespace

z3::expr Translation::on_words(TermId term, const z3::expr& x, const z3::expr& y) {
  const Op op = store_.op(term);
  if (op == Op::extract) return x.extract(store_.first_bit(term) + store_.width(term) - 1, store_.first_bit(term));
  if (op == Op::sign_extend) return z3::sext(x, store_.width(term) - x.get_sort().bv_size());
  const auto* found = std::ranges::find(kInSmtLib, op, &OnBitVectors::op);
  if (found == std::end(kInSmtLib)) return facts_.fresh(sort_of(term));
  Z3_ast result = found->make(x.ctx(), x, y);
  x.check_error();
  return {x.ctx(), result};
}

z3::expr Translation::to_integer(TermId term, const z3::expr& x) {
  const bool is_signed = store_.op(term) == Op::to_signed;
  const unsigned width = store_.width(term);
  z3::expr word = facts_.opaque(store_.op(term), width, {x}, sort_of(term));
  const z3::expr value = weigh_bits(word, width, is_signed);
  const z3::expr least = facts_.number(is_signed ? -power_of_two(width - 1) : 0);
  const z3::expr greatest = facts_.number(power_of_two(is_signed ? width - 1 : width) - 1);
  const z3::expr clamped = z3::ite(x < least, least, z3::ite(x > greatest, greatest, x));
  // Truncation, and not equality: a lost or cut operand need not be an integer.
  facts_.add(z3::ite(x >= 0, 0 <= value && value <= clamped && clamped < value + 1,
                     0 >= value && value >= clamped && clamped > value - 1));
  return word;
}

Translation::Integer Translation::as_integer(TermId word) {
  const auto is_done = [&](TermId term) {
    return integers_.contains(term) || is_cut(term) || !is_arithmetic(store_.op(term));
  };
  term::walk(store_, word, is_done, [&](TermId term) { integers_.emplace(term, integer_from_operands(term)); });
  return known_integer(word);
}

Translation::Integer Translation::known_integer(TermId word) {
  if (const auto known = integers_.find(word); known != integers_.end()) return known->second;
  return integers_.emplace(word, integer_from_bits(word)).first->second;
}

Translation::Integer Translation::integer_from_operands(TermId word) {
  Integer x = known_integer(store_.operands(word).front());
  const Integer y = known_integer(store_.operands(word).back());
  const auto within = [&](const z3::expr& value, Number least, Number greatest) {
    // Ends that pass this test are integers below 2^63, so they were computed exactly.
    const Number limit = power_of_two(store_.width(word) - 1);
    return least >= -limit && greatest < limit ? Integer{value, least, greatest} : integer_from_bits(word);
  };
  const Op op = store_.op(word);
  if (op == Op::word_add) return within(x.value + y.value, x.least + y.least, x.greatest + y.greatest);
  if (op == Op::word_subtract) return within(x.value - y.value, x.least - y.greatest, x.greatest - y.least);
  if (op != Op::word_multiply) return op == Op::sign_extend ? x : integer_from_bits(word);
  const auto [least, greatest] = std::ranges::minmax(
      std::array{x.least * y.least, x.least * y.greatest, x.greatest * y.least, x.greatest * y.greatest});
  return within(facts_.product(x.value, y.value), least, greatest);
}

Translation::Integer Translation::integer_from_bits(TermId word) {
  const unsigned width = store_.width(word);
  const Number limit = power_of_two(width - 1);
  const z3::expr bits = (*this)[word].value;
  if (const auto constant = store_.word_value(word)) {
    const auto value = static_cast<Number>(sign_extend(*constant, width));
    return {facts_.number(value), value, value};
  }
  // The number of low bits that can be set.
  unsigned used = width;
  if (store_.is_input(word) && !is_cut(word)) {
    const exact::Domain domain(store_.tensor(word));
    if (domain.least() < 0) return {weigh_bits(bits, width, true), domain.least(), domain.greatest()};
    used = std::bit_width(encode(Type::u64, domain.greatest()));
  } else if (!is_cut(word) && store_.operands(word).size() == 2) {
    const term::Operands operands = store_.operands(word);
    const std::optional<std::uint64_t> first = store_.word_value(operands[0]);
    const std::optional<std::uint64_t> second = store_.word_value(operands[1]);
    const Op op = store_.op(word);
    if (op == Op::concat && first) used = store_.width(operands[1]) + std::bit_width(*first);
    if (op == Op::word_and) used = std::bit_width(first.value_or(second.value_or(low_mask(width))));
    if (op == Op::shift_right_unsigned && second && *second < width) used = width - *second;
  }
  if (used < width) return {weigh_bits(bits, used, false), 0, power_of_two(used) - 1};
  return {weigh_bits(bits, width, true), -limit, limit - 1};
}

z3::expr Translation::weigh_bits(const z3::expr& word, unsigned count, bool is_signed) const {
  const z3::expr zero = facts_.number(0);
  z3::expr_vector weights(facts_.context());
  weights.push_back(zero);
  for (unsigned bit = 0; bit < count; ++bit) {
    const Number weight = is_signed && bit + 1 == count ? -power_of_two(bit) : power_of_two(bit);
    weights.push_back(z3::ite(word.extract(bit, bit) == 1, facts_.number(weight), zero));
  }
  return z3::sum(weights);
}

}  // namespace kerneq::smt
