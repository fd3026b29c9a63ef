#include "decide/masks/monomials.h"

#include <algorithm>
#include <iterator>

namespace kerneq::masks {

using term::Op;
using term::TermId;

void Monomials::add(Sum& sum, Monomial monomial, Path where) {
  for (monomial.copy = 0; where != Path::never; ++monomial.copy) {
    facts_.spend(4);
    Path& present = sum[monomial];
    where = paths_.both(std::exchange(present, paths_.either(present, where)), where);
  }
}

Path Monomials::support(const Pieces& shift) {
  Path all = Path::never;
  for (const auto& [exponent, where] : shift) all = paths_.either(all, where);
  return all;
}

Monomials::Form Monomials::plain(Sum sum) { return {{{{}, Path::always}}, std::move(sum)}; }

Monomials::Sum Monomials::product(const Sum& x, const Sum& y) {
  facts_.spend(x.size() * y.size());
  Sum result;
  for (const auto& [left, left_path] : x) {
    for (const auto& [right, right_path] : y) {
      const Path where = paths_.both(left_path, right_path);
      if (where == Path::never) continue;
      Monomial monomial{combined(left.exponent, right.exponent)};
      std::ranges::merge(left.factors, right.factors, std::back_inserter(monomial.factors));
      add(result, std::move(monomial), where);
    }
  }
  return result;
}

Monomials::Form Monomials::product(const Form& x, const Form& y) {
  return {exponents_.combine(x.shift, y.shift), product(x.sum, y.sum)};
}

Monomials::Sum Monomials::unshifted(const Form& x) {
  Sum powers;
  for (const auto& [exponent, where] : x.shift) add(powers, {exponent}, paths_.both(where, care_));
  return product(powers, x.sum);
}

Monomials::Form Monomials::only(const Form& x, Path where) {
  Form result;
  for (const auto& [exponent, path] : x.shift) exponents_.add(result.shift, exponent, paths_.both(path, where));
  for (const auto& [monomial, path] : x.sum) add(result.sum, monomial, paths_.both(path, where));
  return result;
}

void Monomials::add(Form& total, const Form& x) {
  const Path taken = support(total.shift);
  const auto agrees = [&](const Pieces::value_type& piece) {
    const auto same = total.shift.find(piece.first);
    const Path overlap = paths_.both(piece.second, taken);
    return paths_.both(same == total.shift.end() ? overlap : facts_.without(overlap, same->second), care_) ==
           Path::never;
  };
  if (std::ranges::all_of(x.shift, agrees)) {
    for (const auto& [exponent, where] : x.shift) exponents_.add(total.shift, exponent, facts_.without(where, taken));
    for (const auto& [monomial, where] : x.sum) add(total.sum, monomial, where);
    return;
  }
  total = plain(unshifted(total));
  for (const auto& [monomial, where] : unshifted(x)) add(total.sum, monomial, where);
}

TermId Monomials::term_of(const Monomial& monomial) {
  TermId product = exponents_.power(monomial.exponent);
  for (const TermId factor : monomial.factors) product = store_.make(Op::multiply, product, factor);
  return product;
}

TermId Monomials::term_of(const Sum& sum, Path where) {
  TermId total = term::kZero;
  for (const auto& [monomial, path] : sum) {
    const TermId condition = paths_.condition(paths_.both(path, where));
    total = store_.make(Op::add, total, store_.select(condition, term_of(monomial), term::kZero));
  }
  return total;
}

/// A function of a sum that is not 0. Where one monomial is alone, the maximum may be that score itself, and then does
/// not show as a shift; so each such place is a case of its own.
template <class Function>
Monomials::Sum Monomials::apply(const Sum& sum, Function function) {
  Path some = Path::never;
  Path several = Path::never;
  for (const auto& [monomial, where] : sum) {
    several = paths_.either(several, paths_.both(some, where));
    some = paths_.either(some, where);
  }
  Sum result;
  for (const auto& [monomial, where] : sum)
    add(result, {.factors = {function(term_of(monomial))}}, facts_.without(where, several));
  if (const Path where = paths_.both(several, care_); where != Path::never)
    add(result, {.factors = {function(term_of(sum, where))}}, several);
  return result;
}

Monomials::Form Monomials::reciprocal(const Form& x) {
  return {exponents_.combine({{{}, Path::always}}, x.shift, -1),
          apply(x.sum, [&](TermId term) { return store_.make(Op::divide, term::kOne, term); })};
}

Monomials::Form Monomials::of_logarithm(Op op, const Form& x) {
  Sum sum = apply(x.sum, [&](TermId term) { return store_.make(op, term); });
  for (const auto& [exponent, where] : x.shift)
    add(sum, {.factors = {store_.make(op, exponents_.power(exponent))}}, where);
  return plain(std::move(sum));
}

Monomials::Form Monomials::of_power(TermId power) {
  Form result;
  for (const auto& [exponent, where] : exponents_.of(power)) {
    auto [shift, rest] = exponents_.split(exponent);
    exponents_.add(result.shift, shift, where);
    add(result.sum, {std::move(rest)}, where);
  }
  return result;
}

const Monomials::Form& Monomials::of(TermId term) {
  if (const auto found = forms_.find(term); found != forms_.end()) return found->second;
  const Facts::Deeper deeper(facts_);
  return forms_.emplace(term, work_out(term)).first->second;
}

Monomials::Form Monomials::work_out(TermId term) {
  if (term == term::kZero) return {};
  if (term == term::kOne) return plain({{{}, Path::always}});
  Form atom = plain({{{.factors = {term}}, Path::always}});
  if (!facts_[term].guarded && !facts_[term].has_power) return atom;
  const term::Operands in = store_.operands(term);
  const auto negated = [&](TermId operand) { return product(of(operand), of(store_.literal(Type::f32, -1))); };
  Form total;
  switch (const Op op = store_.op(term)) {
    case Op::add:
    case Op::subtract:
      total = of(in[0]);
      add(total, op == Op::add ? of(in[1]) : negated(in[1]));
      return total;
    case Op::sum:
      for (const auto& [left, right] : products_of(store_, term)) add(total, product(of(left), of(right)));
      return total;
    case Op::select: {
      const Path test = facts_[in[0]].holds;
      if (!facts_.is_guard(test)) return atom;
      total = only(of(in[1]), test);
      add(total, only(of(in[2]), paths_.negation(test)));
      return total;
    }
    case Op::divide:
      if (!reciprocals_.contains(in[1])) reciprocals_.emplace(in[1], reciprocal(of(in[1])));
      return product(of(in[0]), reciprocals_.at(in[1]));
    case Op::negate: return negated(in[0]);
    case Op::multiply: return product(of(in[0]), of(in[1]));
    case Op::exp:
    case Op::exp2: return of_power(term);
    case Op::log:
    case Op::log2: return of_logarithm(op, of(in[0]));
    default: return atom;
  }
}

}  // namespace kerneq::masks
