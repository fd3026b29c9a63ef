#include "decide/masks/exponents.h"

#include "decide/literals/literal.h"

namespace kerneq::masks {

using term::Op;
using term::TermId;

Exponent combined(Exponent x, const Exponent& y, int sign) {
  for (const auto& [power, count] : y) {
    if ((x[power] += sign * count) == 0) x.erase(power);
  }
  return x;
}

void Exponents::add(Pieces& pieces, const Exponent& exponent, Path where) {
  if (where != Path::never) pieces[exponent] = facts_.paths.either(pieces[exponent], where);
}

Pieces Exponents::combine(const Pieces& x, const Pieces& y, int sign) {
  facts_.spend(x.size() * y.size());
  Pieces result;
  for (const auto& [left, left_path] : x) {
    for (const auto& [right, right_path] : y) {
      const Path where = facts_.paths.both(left_path, right_path);
      if (where != Path::never) add(result, combined(left, right, sign), where);
    }
  }
  return result;
}

std::pair<Exponent, Exponent> Exponents::split(const Exponent& exponent) const {
  // A maximum with an ordinary constant is a clamp, and part of a score.
  const auto is_clamp = [&](TermId operand) {
    return store_.literal_value(operand).value_or(literals::kMaskLimit) > literals::kMaskLimit;
  };
  std::pair<Exponent, Exponent> parts;
  for (const auto& power : exponent) {
    const TermId atom = std::get<1>(power.first);
    const bool is_shift = store_.op(atom) == Op::max && std::ranges::none_of(store_.operands(atom), is_clamp);
    (is_shift ? parts.first : parts.second).insert(power);
  }
  return parts;
}

TermId Exponents::power(const Exponent& exponent) {
  TermId product = term::kOne;
  for (const auto& [power, count] : exponent) {
    const auto& [base, atom, scale] = power;
    const TermId multiple = store_.make(Op::multiply, atom, store_.literal(Type::f64, count));
    product = store_.make(Op::multiply, product, store_.make(base, store_.make(Op::multiply, multiple, scale)));
  }
  return product;
}

const Pieces& Exponents::of(Op base, TermId term, TermId scale) {
  const Exponent::key_type key{base, term, scale};
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  const Facts::Deeper deeper(facts_);
  return known_.emplace(key, work_out(base, term, scale)).first->second;
}

std::optional<Pieces> Exponents::of_product(Op base, TermId left, TermId right, TermId scale) {
  if (facts_[right].varies) std::swap(left, right);
  if (facts_[right].varies) return std::nullopt;
  int sign = 1;
  if (const auto value = store_.literal_value(right); store_.op(right) == Op::negate || (value && *value < 0)) {
    sign = -1;
    right = store_.make(Op::negate, right);
  }
  return combine({{{}, Path::always}}, of(base, left, store_.make(Op::multiply, scale, right)), sign);
}

Pieces Exponents::work_out(Op base, TermId term, TermId scale) {
  Pieces zero{{{}, Path::always}};
  if (term == term::kZero) return zero;
  Pieces atom{{{{{base, term, scale}, 1}}, Path::always}};
  if (term.is_variable() || !facts_[term].varies) return atom;
  const term::Operands in = store_.operands(term);
  switch (const Op op = store_.op(term)) {
    case Op::add:
    case Op::subtract: return combine(of(base, in[0], scale), of(base, in[1], scale), op == Op::add ? 1 : -1);
    case Op::negate: return combine(zero, of(base, in[0], scale), -1);
    case Op::multiply: return of_product(base, in[0], in[1], scale).value_or(atom);
    case Op::divide:
      if (facts_[in[1]].varies) return atom;
      return of_product(base, in[0], store_.make(Op::divide, term::kOne, in[1]), scale).value_or(atom);
    case Op::sum: {
      Pieces total = zero;
      for (const auto& [left, right] : products_of(store_, term)) {
        const std::optional<Pieces> product = of_product(base, left, right, scale);
        if (!product) return atom;
        total = combine(total, *product);
      }
      return total;
    }
    case Op::select: {
      const Path test = facts_[in[0]].holds;
      if (!facts_.is_guard(test)) return atom;
      Pieces chosen;
      for (const auto& [exponent, where] : of(base, in[1], scale))
        add(chosen, exponent, facts_.paths.both(where, test));
      for (const auto& [exponent, where] : of(base, in[2], scale)) add(chosen, exponent, facts_.without(where, test));
      return chosen;
    }
    default: return atom;
  }
}

}  // namespace kerneq::masks
