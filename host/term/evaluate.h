// The one evaluator: gives a term its value in a domain, from the values of its operands.
//
// A domain is made for one term. `domain[i]` is the value of operand i, and each other member below gives the value of
// an operation. Its caller chooses the order of the terms, and what to remember. The domains are:
//
//   fractions and balls   decide/exact/evaluator.cpp       intervals         term/range.cpp
//   residues              decide/fingerprint/meaning.cpp   normal forms      decide/prove/reader.cpp
//   machine floats        rounding/machine.cpp             Z3 formulas       decide/smt/translation.cpp
//   rounding errors       rounding/analysis.cpp
//
// The switch has no default, so a new operator does not compile until it has a meaning in every domain.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "term/ops.h"
#include "term/round.h"
#include "term/store.h"
#include "term/word_values.h"

namespace kerneq::term {

template <class Domain>
[[nodiscard]] auto evaluate(const Store& store, TermId term, Domain&& domain) -> decltype(domain.leaf()) {
  switch (const Op op = store.op(term)) {
    case Op::variable:
    case Op::constant: return domain.leaf();
    case Op::mark:
    case Op::carried:
    case Op::pair:
    case Op::loop:
    case Op::rounded: return domain.meaningless();
    case Op::select: return domain.select(domain[0], domain[1], domain[2]);
    case Op::element: return domain.element();

    case Op::add: return domain.add(domain[0], domain[1]);
    case Op::subtract: return domain.subtract(domain[0], domain[1]);
    case Op::multiply: return domain.multiply(domain[0], domain[1]);
    case Op::divide: return domain.divide(domain[0], domain[1]);
    case Op::negate: return domain.negate(domain[0]);
    case Op::sum: return domain.sum();
    case Op::max: return domain.max(domain[0], domain[1]);
    case Op::min: return domain.min(domain[0], domain[1]);
    case Op::pow: return domain.power(domain[0], domain[1]);
    case Op::abs:
    case Op::exp:
    case Op::exp2:
    case Op::log:
    case Op::log2:
    case Op::sqrt:
    case Op::sin:
    case Op::cos:
    case Op::asin:
    case Op::acos:
    case Op::atan:
    case Op::tanh:
    case Op::erf:
    case Op::erfinv_tanh:
    case Op::rgamma:
    case Op::j0:
    case Op::j1:
    case Op::y0:
    case Op::y1:
    case Op::i0:
    case Op::i1:
    case Op::floor:
    case Op::rint: return domain.function(op, domain[0]);
    case Op::round: return domain.round(domain[0], stamp_of_round(store, term));
    case Op::stamp: return domain[0];

    case Op::from_signed:
    case Op::from_unsigned:
      return domain.from_integer(domain[0], store.width(store.operands(term)[0]), op == Op::from_signed);
    case Op::from_bits: return domain.from_bits(domain[0], store.format(term));
    case Op::to_signed:
    case Op::to_unsigned: return domain.to_integer(domain[0], store.width(term), op == Op::to_signed);
    case Op::to_bits: return domain.to_bits(domain[0], store.format(term));

    case Op::word_add:
    case Op::word_subtract:
    case Op::word_multiply:
    case Op::word_and:
    case Op::word_or:
    case Op::word_xor:
    case Op::shift_left:
    case Op::shift_right_unsigned:
    case Op::shift_right_signed:
    case Op::divide_unsigned:
    case Op::divide_signed:
    case Op::remainder_unsigned:
    case Op::remainder_signed:
    case Op::concat: return domain.word(op, domain[0], domain[1]);
    case Op::extract:
    case Op::sign_extend: return domain.word(op, domain[0], domain[0]);

    case Op::logical_not: return domain.negation(domain[0]);
    case Op::logical_and: return domain.both(domain[0], domain[1]);
    case Op::logical_or: return domain.either(domain[0], domain[1]);
    case Op::less:
    case Op::less_equal:
    case Op::equal:
    case Op::differs: return domain.compare_reals(op, domain[0], domain[1]);
    case Op::word_equal:
    case Op::less_unsigned:
    case Op::less_signed: return domain.compare_words(op, domain[0], domain[1]);
  }
  std::abort();
}

/// What `word` and `compare_words` give in a domain whose words are concrete. A comparison gives 0 or 1.
[[nodiscard]] inline std::uint64_t concrete_result(const Store& store, TermId term, std::uint64_t x, std::uint64_t y) {
  const Op op = store.op(term);
  const unsigned width = store.width(store.operands(term).back());
  if (family_of(op) != Family::packing) return word_result(op, width, x, y);
  if (op == Op::concat) return x << width | y;
  const std::uint64_t moved =
      op == Op::extract ? x >> store.first_bit(term) : static_cast<std::uint64_t>(sign_extend(x, width));
  return moved & low_mask(store.width(term));
}

}  // namespace kerneq::term
