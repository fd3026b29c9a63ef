#include "decide/prove/expand.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>
#include <queue>

#include "decide/prove/functions.h"
#include "decide/prove/sums.h"

namespace kerneq::prove {
namespace {

constexpr std::uint32_t kLong = 32;
constexpr std::size_t kManyCofactors = 8;

class Expansion {
 public:
  Expansion(Algebra& algebra, Depth depth) : algebra_(algebra), depth_(depth), scope_(algebra.effort()) {}

  Polynomial run(std::span<const Form> summands) {
    for (const Form summand : summands) add(summand);
    std::vector<Form> users;
    while (!queue_.empty()) {
      const Rank rank = queue_.top().first;
      users.clear();
      for (; !queue_.empty() && queue_.top().first == rank; queue_.pop()) {
        const auto entry = waiting_.extract(queue_.top().second);
        if (!entry.mapped().is(0)) users.push_back({entry.key(), entry.mapped()});
      }
      if (!users.empty()) substitute(AtomId(rank), users);
    }
    Polynomial result = algebra_.collect(std::move(finished_));
    for (const AtomId atom : kept_) fold_square(atom, result);
    return result;
  }

 private:
  /// A tier above an atom's id; 0 for what stays. Lazy sums go first, so that a polynomial can cancel whole.
  using Rank = std::uint64_t;

  Rank rank(Factor factor) {
    const Atom& atom = algebra_[factor.atom];
    Rank tier = 0;
    if (atom.kind == Kind::lazy_sum) {
      tier = 3;
    } else if (atom.kind == Kind::polynomial) {
      const bool stays = algebra_.scalars().less(factor.exponent, Scalar(1)) || is_kept_.contains(factor.atom);
      tier = stays ? 0 : 2;
    } else if (atom.pending && depth_ != Depth::sums) {
      tier = 1;
    }
    return tier == 0 ? 0 : tier << 32U | static_cast<Rank>(factor.atom);
  }

  void add(Form x) {
    if (x.is_zero()) return;
    algebra_.effort().spend(1);
    Rank top = 0;
    for (const Factor factor : algebra_.factors(x.monomial)) top = std::max(top, rank(factor));
    if (top == 0) return finished_.push_back(x);
    const auto [entry, is_new] = waiting_.try_emplace(x.monomial, x.coefficient);
    if (is_new) return queue_.emplace(top, x.monomial);
    entry->second = algebra_.scalars().add(entry->second, x.coefficient);
  }

  Scalar exponent_of(AtomId atom, Form x) {
    const auto factors = algebra_.factors(x.monomial);
    const auto found = std::ranges::find(factors, atom, &Factor::atom);
    return found == factors.end() ? Scalar() : found->exponent;
  }

  Form without(Form x, AtomId atom, Scalar exponent) {
    Factors rest;
    for (Factor factor : algebra_.factors(x.monomial)) {
      if (factor.atom == atom) factor.exponent = algebra_.scalars().subtract(factor.exponent, exponent);
      if (!factor.exponent.is(0)) rest.push_back(factor);
    }
    return algebra_.product(std::move(rest), x.coefficient);
  }

  /// Whether multiplying the sum out would make the result quadratic in its length.
  bool is_costly(AtomId id, std::span<const Form> users) {
    const Atom& atom = algebra_[id];
    if (depth_ == Depth::all || atom.weight <= kLong || opened_.contains(id)) return false;
    if (users.size() > kManyCofactors) return true;
    if (std::ranges::all_of(users, [&](Form user) { return exponent_of(id, user).is(1); })) return false;
    // In (x - mean)^2 it is the mean that should stay whole, since every such square shares it.
    const auto heaviest = std::ranges::max(atom.operands, {}, [&](Form x) { return algebra_.weight(x); });
    const bool thin = atom.kind == Kind::lazy_sum && atom.weight - algebra_.weight(heaviest) <= 4;
    if (thin) opened_.insert(id);
    return !thin;
  }

  void substitute(AtomId id, std::span<const Form> users) {
    const Atom& atom = algebra_[id];
    const bool costly = !atom.pending && !atom.resolved && is_costly(id, users);
    if (costly && atom.kind == Kind::polynomial) {
      is_kept_.insert(id);
      kept_.push_back(id);
      for (const Form user : users) add(user);
    } else if (costly || atom.pending || atom.resolved) {
      for (const Form user : users) replace(id, user);
    } else {
      for (const Form user : users) {
        const Form rest = without(user, id, Scalar(1));
        for (const Form summand : atom.operands) add(algebra_.multiply(rest, summand));
      }
    }
  }

  void replace(AtomId id, Form user) {
    const Scalar exponent = exponent_of(id, user);
    const Form resolved = resolve(algebra_, id);
    const Form value = algebra_[id].kind == Kind::exponential ? exp(algebra_, algebra_.scale(resolved, exponent))
                                                              : power(algebra_, resolved, exponent);
    add(algebra_.multiply(without(user, id, exponent), value));
  }

  /// Where the cofactor of a kept polynomial is a multiple of that polynomial, as in a variance, makes it a square.
  void fold_square(AtomId id, Polynomial& polynomial) {
    const auto summands = algebra_[id].operands;
    if (polynomial.size() < summands.size()) return;
    const Form whole = algebra_.form(id);
    const auto coefficient = [&](Form summand) {
      const Form product = algebra_.multiply(summand, whole);
      const auto found = std::ranges::lower_bound(polynomial, product.monomial, {}, &Form::monomial);
      if (found == polynomial.end() || found->monomial != product.monomial) return Scalar();
      return algebra_.scalars().divide(found->coefficient, product.coefficient);
    };
    const Scalar ratio = coefficient(summands.back());
    if (ratio.is(0) || !std::ranges::all_of(summands, [&](Form x) { return coefficient(x) == ratio; })) return;
    const Form multiple = algebra_.scale(whole, ratio);
    for (const Form summand : summands) polynomial.push_back(algebra_.negate(algebra_.multiply(summand, multiple)));
    polynomial.push_back(algebra_.multiply(whole, multiple));
    polynomial = algebra_.collect(std::move(polynomial));
  }

  Algebra& algebra_;
  Depth depth_;
  Effort::Scope scope_;
  absl::flat_hash_map<MonomialId, Scalar> waiting_;
  std::priority_queue<std::pair<Rank, MonomialId>> queue_;
  std::vector<Form> finished_;
  std::vector<AtomId> kept_;
  absl::flat_hash_set<AtomId> is_kept_;
  absl::flat_hash_set<AtomId> opened_;
};

}  // namespace

Polynomial expand(Algebra& algebra, std::span<const Form> summands, Depth depth) {
  return Expansion(algebra, depth).run(summands);
}

Form common_denominator(Algebra& algebra, const Polynomial& polynomial, std::size_t max_summands) {
  Scalars& scalars = algebra.scalars();
  std::map<AtomId, Scalar> lowest;
  for (const Form summand : polynomial) {
    for (const auto [id, exponent] : algebra.factors(summand.monomial)) {
      const Atom& atom = algebra[id];
      // A guarded divisor may be 0 all over an arm that does not divide by it, and multiplying would erase that arm.
      if (atom.kind != Kind::polynomial || atom.guarded || atom.operands.size() > max_summands) continue;
      if (scalars.sign(exponent) < 0 && scalars.less(exponent, lowest[id])) lowest[id] = exponent;
    }
  }
  Factors factors;
  for (const auto& [id, exponent] : lowest) factors.push_back({id, scalars.negate(scalars.floor(exponent))});
  return algebra.product(std::move(factors));
}

bool vanishes(Algebra& algebra, std::span<const Form> summands) {
  Polynomial rest = expand(algebra, summands, Depth::sums);
  for (const Depth depth : {Depth::maxima, Depth::all}) {
    // Each round clears the denominators that the last one uncovered, and those are older atoms.
    for (Form denominator = Form::constant(1); !rest.empty();) {
      for (Form& summand : rest) summand = algebra.multiply(summand, denominator);
      rest = expand(algebra, rest, depth);
      denominator = common_denominator(algebra, rest, SIZE_MAX);
      if (denominator.is_constant()) break;
    }
  }
  return rest.empty();
}

}  // namespace kerneq::prove
