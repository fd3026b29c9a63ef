#include "decide/prove/merges.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "term/sum.h"
#include "term/walk.h"

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

constexpr std::size_t kMostAddends = 32;
constexpr std::size_t kMostFactors = 8;

bool is_order(const term::Store& store, TermId condition) {
  return store.op(condition) == Op::less || store.op(condition) == Op::less_equal;
}

bool is_short_sum(const term::Store& store, TermId term) {
  if (store.op(term) != Op::sum) return store.op(term) == Op::add;
  std::size_t count = 0;
  for (const term::Run& run : store.runs(term)) count += run.count;
  return count <= kMostAddends;
}

/// The comparison of the select that is nearest to the top of a sum of products. Equal sums, such as the first two,
/// need no select, and leave only the minimum under their exponential.
std::optional<TermId> nearest_order(term::Store& store, TermId term) {
  constexpr std::size_t kMostNodes = 16;
  absl::InlinedVector<TermId, kMostNodes> near{term};
  for (std::size_t i = 0; i < near.size() && i < kMostNodes; ++i) {
    const TermId node = near[i];
    const Op op = store.op(node);
    if (op == Op::select || op == Op::min) {
      const term::Operands in = store.operands(node);
      const TermId condition = op == Op::select ? in[0] : store.make(Op::less, in[0], in[1]);
      if (is_order(store, condition)) return condition;
    }
    if (op == Op::multiply || op == Op::exp || op == Op::exp2 || op == Op::subtract || is_short_sum(store, node))
      term::for_each_node_operand(store, node, [&](TermId operand) { near.push_back(operand); });
  }
  return std::nullopt;
}

/// `op(scale * d)`, as a function of d.
struct Decay {
  Op op = Op::exp;
  TermId scale = term::kOne;

  bool operator==(const Decay&) const = default;
};

/// A term as a sum of products, where a comparison has one outcome. The sum is `kept + scaled * decay(loser - winner)`.
class Outcome {
 public:
  using Factors = absl::InlinedVector<TermId, 4>;

  /// Sums within sums are opened if `is_deep`.
  Outcome(const term::Store& store, TermId condition, bool holds, bool is_deep)
      : loser(store.operands(condition)[holds ? 0 : 1]),
        winner(store.operands(condition)[holds ? 1 : 0]),
        store_(store),
        condition_(condition),
        holds_(holds),
        is_deep_(is_deep) {}

  /// Returns false if the term has no such form.
  bool read(TermId term) {
    if (!add_sum(resolved(term), false)) return false;
    std::ranges::sort(kept);
    std::ranges::sort(scaled);
    return true;
  }

  TermId loser;
  TermId winner;
  std::vector<Factors> kept;
  std::vector<Factors> scaled;
  std::optional<Decay> decay;

 private:
  [[nodiscard]] bool joins_both(TermId term) const {
    const term::Operands in = store_.operands(term);
    return in == term::Operands{loser, winner} || in == term::Operands{winner, loser};
  }

  [[nodiscard]] TermId resolved(TermId term) const {
    while (store_.op(term) == Op::select && store_.operands(term)[0] == condition_)
      term = store_.operands(term)[holds_ ? 1 : 2];
    const Op op = store_.op(term);
    return (op == Op::max || op == Op::min) && joins_both(term) ? (op == Op::max ? winner : loser) : term;
  }

  /// Whether it is `from - winner`.
  [[nodiscard]] bool is_gap(TermId term, TermId from) const {
    term = resolved(term);
    if (store_.op(term) == Op::subtract)
      return resolved(store_.left(term)) == from && resolved(store_.right(term)) == winner;
    if (from != loser || store_.op(term) != Op::negate || store_.op(store_.left(term)) != Op::abs) return false;
    const TermId difference = store_.left(store_.left(term));
    return store_.op(difference) == Op::subtract && joins_both(difference);
  }

  [[nodiscard]] std::optional<Decay> decay_from(TermId factor, TermId from) const {
    const Op op = store_.op(factor);
    if (op != Op::exp && op != Op::exp2) return std::nullopt;
    const TermId argument = resolved(store_.left(factor));
    if (is_gap(argument, from)) return Decay{op};
    if (store_.op(argument) != Op::multiply) return std::nullopt;
    const term::Operands in = store_.operands(argument);
    for (const std::size_t side : {0, 1}) {
      if (is_gap(in[side], from)) return Decay{op, in[1 - side]};
    }
    return std::nullopt;
  }

  bool add_sum(TermId term, bool is_scaled) {
    if (!is_short_sum(store_, term)) return add_product({term}, is_scaled);
    if (store_.op(term) == Op::add)
      return add_product({store_.left(term)}, is_scaled) && add_product({store_.right(term)}, is_scaled);
    for (const term::Run& run : store_.runs(term)) {
      for (std::uint32_t i = 0; i < run.count; ++i) {
        if (!add_product({run.left_at(i), run.right_at(i)}, is_scaled)) return false;
      }
    }
    return true;
  }

  bool add_product(Factors pending, bool is_scaled) {
    if (++products_ > kMostAddends) return false;
    Factors factors;
    while (!pending.empty()) {
      const TermId factor = resolved(pending.back());
      pending.pop_back();
      if (pending.size() + factors.size() > kMostFactors) return false;
      if (store_.op(factor) == Op::multiply) {
        pending.insert(pending.end(), {store_.left(factor), store_.right(factor)});
        continue;
      }
      const std::optional<Decay> scaling = is_scaled ? std::nullopt : decay_from(factor, loser);
      if (const std::optional<Decay> own = scaling ? scaling : decay_from(factor, winner)) {
        if (decay.value_or(*own) != *own) return false;
        decay = own;
        is_scaled |= scaling.has_value();
      } else if (factor != term::kOne) {
        factors.push_back(factor);
      }
    }
    if (is_deep_ && factors.size() == 1 && is_short_sum(store_, factors[0])) return add_sum(factors[0], is_scaled);
    std::ranges::sort(factors);
    (is_scaled ? scaled : kept).push_back(std::move(factors));
    return true;
  }

  const term::Store& store_;
  TermId condition_;
  bool holds_;
  bool is_deep_;
  std::size_t products_ = 0;
};

/// What the loser of `outcome` contributes, scaled to `top`.
TermId scaled_to(term::Store& store, const Outcome& outcome, Decay decay, TermId top) {
  TermId total = term::kZero;
  for (const Outcome::Factors& factors : outcome.scaled) {
    TermId product = term::kOne;
    for (const TermId factor : factors) product = store.make(Op::multiply, product, factor);
    total = store.make(Op::add, total, product);
  }
  const TermId gap = store.make(Op::subtract, outcome.loser, top);
  return store.make(Op::multiply, total, store.make(decay.op, store.make(Op::multiply, decay.scale, gap)));
}

}  // namespace

Merges::Merges(term::Store& store, const Budget& budget)
    : store_(store), substitution_(store, budget, nullptr, [this](TermId term) { return rewritten(term); }) {}

TermId Merges::without_choices(TermId root) {
  const auto has_either = [&](Op one, Op other) { return store_.has_made(one) || store_.has_made(other); };
  if (!has_either(Op::exp, Op::exp2) || !has_either(Op::less, Op::less_equal)) return root;
  const TermId image = substitution_.apply(root);
  return has_found_ ? image : root;
}

TermId Merges::rewritten(TermId term) {
  const bool is_choice = store_.op(term) == Op::select;
  if (term.sort() != term::Sort::real || term.has(TermId::kNonFinite) || !(is_choice || is_short_sum(store_, term)))
    return term;
  const std::optional<TermId> condition = nearest_order(store_, term);
  if (!condition) return term;
  const term::Operands sides = store_.operands(*condition);
  if (is_choice && store_.left(term) == sides[1] && store_.right(term) == sides[0])
    return store_.make(Op::max, sides[0], sides[1]);
  if (is_choice && store_.left(term) == sides[0] && store_.right(term) == sides[1])
    return store_.make(Op::min, sides[0], sides[1]);

  for (const bool is_deep : {false, true}) {
    Outcome rising(store_, *condition, true, is_deep);
    Outcome falling(store_, *condition, false, is_deep);
    if (!rising.read(term) || !falling.read(term) || !(rising.decay || falling.decay)) return term;
    if (rising.scaled != falling.kept || falling.scaled != rising.kept) continue;
    const Decay decay = rising.decay ? *rising.decay : *falling.decay;
    if (falling.decay.value_or(decay) != decay) return term;
    has_found_ = true;
    const TermId top = store_.make(Op::max, sides[0], sides[1]);
    const TermId first = scaled_to(store_, rising, decay, top);
    return store_.make(Op::add, first, scaled_to(store_, falling, decay, top));
  }
  return term;
}

}  // namespace kerneq::prove
