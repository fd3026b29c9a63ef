#include <absl/container/node_hash_map.h>

#include <algorithm>
#include <iterator>

#include "decide/print/addends.h"
#include "decide/print/polynomial.h"

namespace kerneq::print {
namespace {

using exact::Rational;
using term::Op;
using term::TermId;

class Expansion {
 public:
  Expansion(const term::Store& store, const Budget& budget) : store_(store), budget_(budget) {}

  [[nodiscard]] bool is_exhausted() const { return work_ > kMostWork; }

  /// What lies too deep, or would grow too large, stays an atom.
  const Polynomial& of(TermId term, int depth = 0) {
    if (const auto known = known_.find(term); known != known_.end()) return known->second;
    std::optional<Polynomial> expanded = depth < kMostDepth && !is_exhausted() ? expand(term, depth + 1) : std::nullopt;
    return known_.emplace(term, std::move(expanded).value_or(atom({false, term}))).first->second;
  }

  /// Adds x times y, or takes it away. False if the product is too large.
  bool accumulate(Polynomial& total, const Polynomial& x, const Polynomial& y, bool negative) {
    budget_.poll();
    if (std::min(x.size(), y.size()) > 1 && x.size() * y.size() > kMostProducts) return false;
    work_ += x.size() * y.size();
    for (const auto& [left, a] : x) {
      for (const auto& [right, b] : y) {
        if (left.size() + right.size() > kMostDegree || a.height() + b.height() > kMostBits) return false;
        Monomial product;
        std::ranges::merge(left, right, std::back_inserter(product));
        const auto entry = total.try_emplace(std::move(product)).first;
        entry->second = negative ? entry->second - a * b : entry->second + a * b;
        if (entry->second.is_zero()) total.erase(entry);
      }
    }
    return true;
  }

 private:
  static constexpr int kMostDepth = 64;
  static constexpr std::size_t kMostWork = 200'000;
  static constexpr std::size_t kMostProducts = 1024;
  static constexpr std::size_t kMostDegree = 32;
  static constexpr std::size_t kMostBits = 4096;

  static Polynomial atom(Atom one) { return {{Monomial{one}, Rational(1)}}; }
  static Polynomial constant(Rational value) {
    return value.is_zero() ? Polynomial{} : Polynomial{{Monomial{}, std::move(value)}};
  }

  std::optional<Polynomial> expand(TermId term, int depth) {
    if (term.has(TermId::kNonFinite)) return std::nullopt;
    if (const auto literal = store_.literal_value(term)) return constant(Rational::of(*literal));
    const Op op = store_.op(term);
    Polynomial total;
    if (is_additive(op)) {
      const Addends list = addends(store_, term, kMostWork);
      work_ += list.counted ? list.count : kMostWork;
      for (const auto& [left, right, negative] : list.first) {
        if (is_exhausted() || !accumulate(total, of(left, depth), of(right, depth), negative)) return std::nullopt;
      }
      return total;
    }
    if (op != Op::multiply && op != Op::divide) return std::nullopt;
    const term::Operands operands = store_.operands(term);
    const Polynomial& right = of(operands[1], depth);
    Polynomial inverse;
    if (op == Op::divide) {
      const bool is_number = right.size() == 1 && right.begin()->first.empty();
      inverse = is_number ? constant(Rational(1) / right.begin()->second) : atom({true, operands[1]});
    }
    if (!accumulate(total, of(operands[0], depth), op == Op::divide ? inverse : right, false)) return std::nullopt;
    return total;
  }

  const term::Store& store_;
  const Budget& budget_;
  absl::node_hash_map<TermId, Polynomial> known_;
  std::size_t work_ = 0;
};

}  // namespace

std::optional<Polynomial> expand_difference(const term::Store& store, TermId minuend, TermId subtrahend,
                                            const Budget& budget) {
  Expansion expansion(store, budget);
  const Polynomial& one = expansion.of(term::kOne);
  Polynomial difference = expansion.of(minuend);
  const Polynomial& taken = expansion.of(subtrahend);
  if (expansion.is_exhausted() || !expansion.accumulate(difference, taken, one, true)) return std::nullopt;
  return difference;
}

}  // namespace kerneq::print
