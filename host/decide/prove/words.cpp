#include "decide/prove/words.h"

#include <algorithm>
#include <array>

#include "decide/prove/expand.h"
#include "decide/prove/functions.h"
#include "decide/prove/sums.h"
#include "term/ops.h"

namespace kerneq::prove {
namespace {

using exact::Rational;
using term::Op;

Scalar two_to_the(Algebra& algebra, unsigned bits) {
  return algebra.scalars().power(Scalar(2), static_cast<std::int32_t>(bits));
}

/// The congruent number that is nearest to 0.
Scalar least_residue(Algebra& algebra, Scalar x, unsigned width) {
  Scalars& scalars = algebra.scalars();
  if (x.is_small() && width > 30) return x;
  const Rational modulus = scalars.value(two_to_the(algebra, width));
  const Rational value = scalars.value(x);
  return scalars.of(value - modulus * (value / modulus + Rational(1, 2)).floor());
}

Form opaque_word(Algebra& algebra, std::span<const Form> operands, std::uint64_t tag, unsigned width, bool is_signed) {
  return algebra.form(algebra.intern(Kind::application, operands, tag, Interval::of_word(width, is_signed), true));
}

/// `and`, `or` and `xor` depend on neither the order nor the grouping of their operands.
Form bitwise(Algebra& algebra, Op op, std::span<const Form> operands, unsigned width) {
  const std::uint64_t tag = function_tag(op, width);
  std::vector<Form> all;
  for (const Form operand : operands) {
    const Form x = reduced(algebra, operand, width);
    const auto atom = x.coefficient.is(1) ? algebra.sole_atom(x.monomial) : std::nullopt;
    const bool nested = atom && algebra[*atom].kind == Kind::application && algebra[*atom].tag == tag;
    const auto parts = nested ? algebra[*atom].operands : std::span(&x, 1);
    all.insert(all.end(), parts.begin(), parts.end());
  }
  std::ranges::sort(all);
  std::vector<Form> set;
  for (const Form x : all) {
    if (set.empty() || set.back() != x) {
      set.push_back(x);
    } else if (op == Op::word_xor) {
      set.pop_back();
    }
  }
  if (set.size() <= 1) return set.empty() ? Form{} : set[0];
  return opaque_word(algebra, set, tag, width, false);
}

}  // namespace

Form reduced(Algebra& algebra, Form word, unsigned width) {
  Polynomial polynomial = expand(algebra, word, Depth::maxima);
  for (Form& summand : polynomial) {
    if (algebra.is_whole(summand)) summand.coefficient = least_residue(algebra, summand.coefficient, width);
  }
  std::erase_if(polynomial, [](Form summand) { return summand.is_zero(); });
  if (polynomial.size() <= 1) return polynomial.empty() ? Form{} : polynomial[0];
  return algebra.form(algebra.intern(Kind::polynomial, polynomial));
}

Form word_value(Algebra& algebra, Form word, unsigned width, bool is_signed) {
  if (algebra.range(word).fits(width, is_signed)) return word;
  const Form least = reduced(algebra, word, width);
  const Interval range = algebra.range(least);
  for (const int turns : {0, 1, -1}) {
    const Scalar offset = algebra.scalars().multiply(Scalar(turns), two_to_the(algebra, width));
    if ((range + algebra.scalars().range(offset)).fits(width, is_signed))
      return add(algebra, least, Form::constant(offset));
  }
  return opaque_word(algebra, {&least, 1}, function_tag(is_signed ? Op::from_signed : Op::from_unsigned, width), width,
                     is_signed);
}

Form apply_to_words(Algebra& algebra, const term::Store& store, term::TermId term, std::span<const Form> operands) {
  const Op op = store.op(term);
  const unsigned width = store.width(term);
  const auto width_of = [&](std::size_t operand) { return store.width(store.operands(term)[operand]); };
  if (op == Op::word_add) return add(algebra, operands[0], operands[1]);
  if (op == Op::word_subtract) return subtract(algebra, operands[0], operands[1]);
  if (op == Op::word_multiply) return algebra.multiply(operands[0], operands[1]);
  if (op == Op::word_and || op == Op::word_or || op == Op::word_xor) return bitwise(algebra, op, operands, width);
  if (op == Op::sign_extend) return word_value(algebra, operands[0], width_of(0), true);
  if (op == Op::concat) {
    const Form high = algebra.scale(operands[0], two_to_the(algebra, width_of(1)));
    return add(algebra, high, word_value(algebra, operands[1], width_of(1), false));
  }
  if (op == Op::extract) {
    const unsigned first = store.first_bit(term);
    if (first == 0) return operands[0];
    const Form source = reduced(algebra, operands[0], first + width);
    return opaque_word(algebra, {&source, 1}, function_tag(op, width, first), width, false);
  }
  if (term::family_of(op) == term::Family::conversion) {
    const bool is_signed = op == Op::to_signed;
    if (op != Op::to_bits && algebra.is_whole(operands[0]) && algebra.range(operands[0]).fits(width, is_signed))
      return operands[0];
    const Form real = canonical(algebra, operands[0]);
    const unsigned format = op == Op::to_bits ? static_cast<unsigned>(store.format(term)) : 0;
    return opaque_word(algebra, {&real, 1}, function_tag(op, width, format), width, is_signed);
  }
  const std::array arguments{reduced(algebra, operands[0], width_of(0)), reduced(algebra, operands[1], width_of(1))};
  return opaque_word(algebra, arguments, function_tag(op, width), width, false);
}

}  // namespace kerneq::prove
