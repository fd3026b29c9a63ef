#include "decide/congruence.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/microscaling.h"
#include "decide/masks/facts.h"
#include "decide/twins.h"
#include "term/ops.h"
#include "term/walk.h"

namespace kerneq::decide {
namespace {

using term::kOne;
using term::kTrue;
using term::kZero;
using term::Op;
using term::TermId;

/// For a polynomial in finite terms and in encodings that are numbers or NaN, such as the scales of a block-scaled
/// product: those encodings, in order. It is NaN just where one of them is. None for any other term.
std::optional<std::vector<std::uint64_t>> sources_of_nan(const term::Store& store, Obligations& obligations,
                                                         TermId real) {
  if (!store.has_made(Op::from_bits) || real.has(TermId::kNonFinite)) return std::nullopt;
  std::vector<std::uint64_t> sources;
  absl::flat_hash_set<TermId> seen;
  for (std::vector<TermId> pending{real}; !pending.empty();) {
    const TermId term = pending.back();
    pending.pop_back();
    if (obligations.is_total(term) || !seen.insert(term).second) continue;
    const Op op = store.op(term);
    const bool scales = op == Op::divide && obligations.is_total(store.right(term)) && !obligations.is_open(term);
    if (op == Op::from_bits && has_only_nan(store.format(term)) && obligations.is_total(store.left(term))) {
      sources.push_back(term.bits());
    } else if (scales || op == Op::add || op == Op::subtract || op == Op::negate || op == Op::multiply ||
               op == Op::sum) {
      term::for_each_node_operand(store, term, [&](TermId operand) { pending.push_back(operand); });
    } else {
      return std::nullopt;
    }
  }
  std::ranges::sort(sources);
  return sources;
}

/// Gives equal numbers to terms that the laws make equal. A term that is too deep or too long is equal only to itself.
class Numbering {
 public:
  using Key = std::uint64_t;
  /// Names the function that a finite term is, by a term that is the same function.
  using Name = std::function<TermId(TermId)>;

  Numbering(Workbench& bench, Obligations& obligations, Name name)
      : bench_(bench), store_(bench.store), obligations_(obligations), name_(std::move(name)) {}

  bool are_equal(reduce::CellPair pair) {
    steps_left_ += kStepsForAPair;
    return key(pair.reference) == key(pair.candidate);
  }

 private:
  static constexpr std::int64_t kStepsForAPair = 2'000;
  static constexpr int kMostDepth = 400;
  enum class Kind : std::uint8_t { finite, number_or_nan, itself, sum, product, inverse, operation };

  struct Product {
    TermId coefficient = kOne;
    std::vector<Key> factors;
  };
  /// Is 0 where its guard fails, whatever its factors are.
  struct Addend {
    TermId guard = kTrue;
    Product product;
  };
  struct Sum {
    TermId finite = kZero;
    std::vector<Addend> addends;
  };

  bool is_finite(TermId term) { return !term.has(TermId::kNonFinite) && obligations_.is_total(term); }
  Key number(Kind kind, std::vector<Key> parts) {
    return numbers_.try_emplace({kind, std::move(parts)}, numbers_.size()).first->second;
  }
  Key finite_key(TermId term) { return number(Kind::finite, {name_(term).bits()}); }
  TermId times(TermId x, TermId y) { return store_.make(Op::multiply, x, y); }
  TermId ln2() { return store_.make(Op::log, store_.literal(Type::f32, 2)); }

  Product times(Product x, const Product& y) {
    steps_left_ -= std::ssize(y.factors);
    x.coefficient = times(x.coefficient, y.coefficient);
    x.factors.insert(x.factors.end(), y.factors.begin(), y.factors.end());
    return x;
  }

  Key key(TermId term) {
    if (is_finite(term)) return finite_key(term);
    if (const auto known = keys_.find(term); known != keys_.end()) return known->second;
    if (auto sources = sources_of_nan(store_, obligations_, term)) {
      sources->push_back(finite_key(term));
      return keys_.emplace(term, number(Kind::number_or_nan, std::move(*sources))).first->second;
    }
    const Key made = term.sort() == term::Sort::real ? key(as_sum(term, kOne)) : atom(term).factors.front();
    return keys_.emplace(term, made).first->second;
  }

  Key key(const Sum& sum) {
    std::vector<Key> parts;
    for (auto [guard, product] : sum.addends) {
      std::ranges::sort(product.factors);
      product.factors.insert(product.factors.end(), {finite_key(guard), finite_key(product.coefficient)});
      parts.push_back(number(Kind::product, std::move(product.factors)));
    }
    std::ranges::sort(parts);
    parts.push_back(finite_key(sum.finite));
    return number(Kind::sum, std::move(parts));
  }

  Product as_product(TermId real) {
    if (is_finite(real)) return {real, {}};
    if (const auto known = products_.find(real); known != products_.end()) return known->second;
    Sum sum = as_sum(real, kOne);
    const bool is_single = sum.finite == kZero && sum.addends.size() == 1 && sum.addends[0].guard == kTrue;
    Product made = is_single ? std::move(sum.addends[0].product) : Product{kOne, {key(sum)}};
    return products_.emplace(real, std::move(made)).first->second;
  }

  /// The factors of a divisor are inverted one by one, which keeps the sign of a zero among them.
  Product inverse(TermId real, int depth = 8) {
    if (is_finite(real) && bench_.ranges.range(real).nonzero()) return {store_.make(Op::divide, kOne, real), {}};
    const term::Operands in = store_.operands(real);
    const Op op = depth == 0 ? Op::variable : store_.op(real);
    if (op == Op::negate) return times(inverse(in[0], depth - 1), {store_.make(Op::negate, kOne), {}});
    if (op == Op::multiply) return times(inverse(in[0], depth - 1), inverse(in[1], depth - 1));
    if (op == Op::divide) return times(inverse(in[0], depth - 1), as_product(in[1]));
    return {kOne, {number(Kind::inverse, {key(real)})}};
  }

  /// `scale * real`, with the finite factors distributed.
  Sum as_sum(TermId real, TermId scale) {
    struct Part {
      TermId term;
      TermId scale;
      TermId guard;
    };
    Sum sum;
    for (std::vector<Part> pending{{real, scale, kTrue}}; !pending.empty();) {
      bench_.budget.poll();
      const Part part = pending.back();
      pending.pop_back();
      const auto add = [&](TermId term, TermId factor = kOne, TermId condition = kTrue) {
        pending.push_back({term, times(part.scale, factor), store_.both(part.guard, condition)});
      };
      const auto keep = [&](const Product& product) {
        sum.addends.push_back({part.guard, times({part.scale, {}}, product)});
      };
      const auto add_product = [&](TermId x, TermId y) {
        if (is_finite(x)) return add(y, x);
        if (is_finite(y)) return add(x, y);
        keep(nested([&] { return times(as_product(x), as_product(y)); }, x, y));
      };
      if (is_finite(part.term)) {
        sum.finite = store_.make(Op::add, sum.finite, store_.select(part.guard, times(part.scale, part.term), kZero));
        continue;
      }
      const term::Operands in = store_.operands(part.term);
      const Op op = --steps_left_ < 0 ? Op::variable : store_.op(part.term);
      if (op == Op::add || op == Op::subtract || op == Op::negate) {
        if (op != Op::negate) add(in.front());
        add(in.back(), op == Op::add ? kOne : store_.make(Op::negate, kOne));
      } else if (op == Op::multiply) {
        add_product(in[0], in[1]);
      } else if (op == Op::sum) {
        for (const auto& [x, y] : masks::products_of(store_, part.term)) add_product(x, y);
      } else if (op == Op::divide && is_finite(in[1]) && !obligations_.is_open(part.term)) {
        add(in[0], store_.make(Op::divide, kOne, in[1]));
      } else if (op == Op::select && is_finite(in[0])) {
        add(in[1], kOne, in[0]);
        add(in[2], kOne, store_.negation(in[0]));
      } else {
        keep(atom(part.term));
      }
    }
    return sum;
  }

  /// What `make` gives, or else the product of two terms that are not looked into.
  template <class Make>
  Product nested(Make make, TermId x, TermId y = kOne) {
    if (depth_ == kMostDepth || --steps_left_ < 0) return {kOne, {number(Kind::itself, {x.bits(), y.bits()})}};
    ++depth_;
    Product made = make();
    --depth_;
    return made;
  }

  /// Of a term that is no sum and no product.
  Product atom(TermId term) {
    if (const auto known = atoms_.find(term); known != atoms_.end()) return known->second;
    Product made = nested([&] { return new_atom(term); }, term);
    return atoms_.emplace(term, std::move(made)).first->second;
  }

  Product new_atom(TermId term) {
    const Op op = store_.op(term);
    const term::Operands in = store_.operands(term);
    if (in.empty()) return {kOne, {number(Kind::itself, {term.bits()})}};
    if (op == Op::divide) return times(as_product(in[0]), inverse(in[1]));
    if (op == Op::log2)
      return times({store_.make(Op::divide, kOne, ln2()), {}}, as_product(store_.make(Op::log, in[0])));
    if (op == Op::exp2) return as_product(store_.make(Op::exp, times(ln2(), in[0])));
    if (const term::Parity parity = term::function_of(op).parity;
        parity != term::Parity::none && store_.op(in[0]) == Op::negate) {
      const TermId sign = parity == term::Parity::odd ? store_.make(Op::negate, kOne) : kOne;
      return times({sign, {}}, as_product(store_.make(op, store_.operands(in[0])[0])));
    }
    std::vector<Key> parts;
    if (op == Op::max || op == Op::min) {
      parts = members(term);
    } else {
      for (const TermId operand : in) parts.push_back(key(operand));
      if (term::operator_of(op).commutes) std::ranges::sort(parts);
    }
    parts.push_back(store_.signature(term));
    return {kOne, {number(Kind::operation, std::move(parts))}};
  }

  /// Of a nest of maxima or of minima, with the finite ones as one.
  std::vector<Key> members(TermId nest) {
    const Op op = store_.op(nest);
    std::vector<Key> keys;
    std::optional<TermId> finite;
    absl::flat_hash_set<TermId> seen;
    for (std::vector<TermId> pending{nest}; !pending.empty(); --steps_left_) {
      const TermId term = pending.back();
      pending.pop_back();
      if (!seen.insert(term).second) continue;
      if (is_finite(term)) {
        finite = finite ? store_.make(op, *finite, term) : term;
      } else if (store_.op(term) == op) {
        for (const TermId operand : store_.operands(term)) pending.push_back(operand);
      } else {
        keys.push_back(key(term));
      }
    }
    if (finite) keys.push_back(finite_key(*finite));
    std::ranges::sort(keys);
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    return keys;
  }

  Workbench& bench_;
  term::Store& store_;
  Obligations& obligations_;
  Name name_;
  absl::flat_hash_map<std::pair<Kind, std::vector<Key>>, Key> numbers_;
  absl::flat_hash_map<TermId, Key> keys_;
  absl::flat_hash_map<TermId, Product> products_;
  absl::flat_hash_map<TermId, Product> atoms_;
  std::int64_t steps_left_ = 2'000'000;
  int depth_ = 0;
};

}  // namespace

std::vector<bool> congruent(Workbench& bench, Obligations& obligations, std::span<const reduce::CellPair> pairs) {
  // The first pass matches only equal nodes, and shows which finite terms the second will ask about.
  std::vector<TermId> finite;
  absl::flat_hash_set<TermId> seen;
  Numbering by_nodes(bench, obligations, [&](TermId term) {
    if (seen.insert(term).second) finite.push_back(term);
    return term;
  });
  std::vector<bool> equal;
  for (const reduce::CellPair pair : pairs) equal.push_back(by_nodes.are_equal(pair));
  if (std::ranges::find(equal, false) == equal.end()) return equal;

  Twins twins(bench, finite);
  Numbering by_twins(bench, obligations, [&](TermId term) { return twins.first(term); });
  for (std::size_t i = 0; i < pairs.size(); ++i) equal[i] = equal[i] || by_twins.are_equal(pairs[i]);
  return equal;
}

}  // namespace kerneq::decide
