#include "decide/prove/argmax.h"

#include <algorithm>
#include <map>
#include <vector>

#include "term/ops.h"
#include "term/walk.h"

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

/// How deep the conditions and the selects of one step may nest.
constexpr int kDepthOfStep = 6;

/// Some comparisons whose outcomes are taken as known, and what follows for the selects of one step.
class Supposition {
 public:
  explicit Supposition(term::Store& store) : store_(store) {}

  /// That x - y has this sign. Words must have the same order signed and unsigned, unless `is_signed`.
  Supposition& order(TermId x, TermId y, int sign, bool is_signed = true) {
    orders_.push_back({x, y, sign, is_signed});
    // The store makes a comparison of a constant with a small choice into a condition on the choice.
    if (x.sort() != term::Sort::word || store_.word_value(x).has_value() == store_.word_value(y).has_value())
      return *this;
    for (const bool swapped : {false, true}) {
      const TermId less = store_.make(Op::less_signed, swapped ? y : x, swapped ? x : y);
      const bool holds = swapped ? sign > 0 : sign < 0;
      const bool is_negated = store_.op(less) == Op::logical_not;
      if (store_.op(less) != Op::constant)
        known_.emplace_back(is_negated ? store_.operands(less)[0] : less, holds != is_negated);
    }
    return *this;
  }

  /// Follows selects while their conditions are known, but not into `a` or `b`.
  [[nodiscard]] TermId chosen(TermId term, TermId a = term::kTrue, TermId b = term::kTrue) const {
    for (int i = 0; i < kDepthOfStep && term != a && term != b && store_.op(term) == Op::select; ++i) {
      const term::Operands parts = store_.operands(term);
      const std::optional<bool> taken = holds(parts[0]);
      if (!taken) break;
      term = parts[*taken ? 1 : 2];
    }
    return term;
  }

  /// Whether the term is `a` or `b`, whatever the conditions that are not known.
  [[nodiscard]] bool is_either(TermId term, TermId a, TermId b, int depth = kDepthOfStep) const {
    term = chosen(term, a, b);
    if (term == a || term == b) return true;
    if (depth == 0 || store_.op(term) != Op::select) return false;
    return is_either(store_.operands(term)[1], a, b, depth - 1) && is_either(store_.operands(term)[2], a, b, depth - 1);
  }

 private:
  struct Order {
    TermId x;
    TermId y;
    int sign;
    bool is_signed;
  };

  [[nodiscard]] std::optional<bool> holds(TermId condition, int depth = kDepthOfStep) const {
    for (const auto& [known, outcome] : known_) {
      if (known == condition) return outcome;
    }
    const Op op = store_.op(condition);
    const term::Operands in = store_.operands(condition);
    if (depth == 0 || in.empty()) return std::nullopt;
    if (term::is_comparison(op)) return compares(op, in[0], in[1]);
    const std::optional<bool> first = holds(in[0], depth - 1);
    if (op == Op::logical_not) return first ? std::optional(!*first) : std::nullopt;
    if (op == Op::select && first) return holds(in[*first ? 1 : 2], depth - 1);
    const std::optional<bool> second = holds(in[1], depth - 1);
    if (op == Op::select) return second == holds(in[2], depth - 1) ? second : std::nullopt;
    const bool dominant = op == Op::logical_or;
    if (first == dominant || second == dominant) return dominant;
    return first ? second : std::nullopt;
  }

  /// x - y, if that is a constant. The store widens and shifts a small choice among constants arm by arm, so a position
  /// may have been compared in another form.
  [[nodiscard]] std::optional<__int128_t> distance(TermId x, TermId y) const {
    if (x == y) return 0;
    const unsigned arms = store_.constant_arms(x);
    if (x.sort() != term::Sort::word || y.sort() != term::Sort::word || arms == 0 || arms != store_.constant_arms(y))
      return std::nullopt;
    if (arms == 1)
      return __int128_t{sign_extend(store_.payload(x), store_.width(x))} -
             sign_extend(store_.payload(y), store_.width(y));
    if (store_.operands(x)[0] != store_.operands(y)[0]) return std::nullopt;
    const auto first = distance(store_.left(x), store_.left(y));
    return first && first == distance(store_.right(x), store_.right(y)) ? first : std::nullopt;
  }

  [[nodiscard]] std::optional<bool> compares(Op op, TermId left, TermId right) const {
    const auto are_like = [&](TermId x, TermId y) {
      const auto shift = distance(left, x);
      return shift && shift == distance(right, y) && (op != Op::less_unsigned || shift == 0);
    };
    for (const Order& order : orders_) {
      const bool is_in_order = are_like(order.x, order.y);
      if (!is_in_order && !are_like(order.y, order.x)) continue;
      if (op == Op::less_unsigned && order.is_signed) continue;
      const int sign = is_in_order ? order.sign : -order.sign;
      if (op == Op::equal || op == Op::word_equal) return sign == 0;
      return op == Op::differs ? sign != 0 : op == Op::less_equal ? sign <= 0 : sign < 0;
    }
    return std::nullopt;
  }

  term::Store& store_;
  absl::InlinedVector<Order, 2> orders_;
  absl::InlinedVector<std::pair<TermId, bool>, 2> known_;
};

/// The pairs of finite reals that a condition compares near its top.
std::vector<std::pair<TermId, TermId>> compared_reals(const term::Store& store, TermId condition) {
  constexpr std::size_t kMostParts = 12;
  std::vector<std::pair<TermId, TermId>> pairs;
  std::vector parts{condition};
  for (std::size_t i = 0; i < parts.size() && i < kMostParts; ++i) {
    const term::Operands in = store.operands(parts[i]);
    if (store.op(parts[i]) < Op::less) {
      parts.insert(parts.end(), in.begin(), in.end());
    } else if (in[0].sort() == term::Sort::real && in[0] != in[1] && !in[0].has(TermId::kNonFinite) &&
               !in[1].has(TermId::kNonFinite)) {
      pairs.emplace_back(in[0], in[1]);
    }
  }
  return pairs;
}

/// What a position adds to its first operand, if it only widens that or moves it, as to the start of a tile.
std::optional<std::int64_t> shift_in(const term::Store& store, TermId position) {
  if (store.op(position) == Op::sign_extend) return 0;
  const auto bits = store.op(position) == Op::word_add ? store.word_value(store.right(position)) : std::nullopt;
  return bits ? std::optional(sign_extend(*bits, store.width(position))) : std::nullopt;
}

}  // namespace

Argmax::Argmax(term::Store& store, const Budget& budget)
    : store_(store),
      budget_(budget),
      values_(store, budget, nullptr, [this](TermId term) { return as_extremum(term); }),
      positions_(store, budget, [this](TermId term) { return as_loop(term); }) {}

/// A choice between two reals that heeds other things only where they are equal.
TermId Argmax::as_extremum(TermId term) {
  if (store_.op(term) != Op::select || term.sort() != term::Sort::real) return term;
  for (const auto& [x, y] : compared_reals(store_, store_.operands(term)[0])) {
    const TermId if_above = Supposition(store_).order(x, y, 1).chosen(term, x, y);
    const TermId if_below = Supposition(store_).order(x, y, -1).chosen(term, x, y);
    if ((if_above != x && if_above != y) || (if_below != x && if_below != y)) continue;
    if (!Supposition(store_).order(x, y, 0).is_either(term, x, y)) continue;
    return if_above == if_below ? if_above : store_.make(if_above == x ? Op::max : Op::min, x, y);
  }
  return term;
}

/// None unless the term is a choice among constants, which may be shifted without wrapping.
std::optional<Argmax::Extent> Argmax::extent(TermId position) {
  const auto known = [&](TermId term) -> std::optional<Extent> {
    if (store_.op(term) == Op::select || shift_in(store_, term)) return extents_.at(term);
    const auto bits = store_.word_value(term);
    if (!bits) return std::nullopt;
    return Extent(sign_extend(*bits, store_.width(term)), sign_extend(*bits, store_.width(term)));
  };
  term::walk(
      store_, position,
      [&](TermId term) {
        return term.sort() != term::Sort::word || (store_.op(term) != Op::select && !shift_in(store_, term)) ||
               extents_.contains(term);
      },
      [&](TermId term) {
        if (const auto shift = shift_in(store_, term)) {
          const auto inner = known(store_.left(term));
          const __int128_t room = __int128_t{1} << (store_.width(term) - 1);
          const bool fits =
              inner && __int128_t{inner->first} + *shift >= -room && __int128_t{inner->second} + *shift < room;
          extents_[term] = fits ? std::optional(Extent(inner->first + *shift, inner->second + *shift)) : std::nullopt;
          return;
        }
        const auto a = known(store_.operands(term)[1]);
        const auto b = known(store_.operands(term)[2]);
        extents_[term] =
            a && b ? std::optional(Extent(std::min(a->first, b->first), std::max(a->second, b->second))) : std::nullopt;
      });
  return known(position);
}

/// The two that met in the winner's last step, if that step follows the rule.
std::optional<std::pair<Argmax::Entrant, Argmax::Entrant>> Argmax::rivals(Entrant winner, Rule rule) {
  if (store_.op(winner.value) != rule.op) return std::nullopt;
  const term::Operands values = store_.operands(winner.value);
  const int better = rule.op == Op::max ? 1 : -1;
  const Entrant a{values[0], Supposition(store_).order(values[0], values[1], better).chosen(winner.position)};
  const Entrant b{values[1], Supposition(store_).order(values[0], values[1], -better).chosen(winner.position)};
  const auto of_a = extent(a.position);
  const auto of_b = extent(b.position);
  if (!of_a || !of_b || a.position == winner.position || b.position == winner.position) return std::nullopt;
  const auto breaks_tie = [&](int sign) {
    Supposition tie(store_);
    tie.order(a.value, b.value, 0).order(a.position, b.position, sign, std::min(of_a->first, of_b->first) < 0);
    if (sign == 0) return tie.is_either(winner.position, a.position, b.position);
    return tie.chosen(winner.position, a.position, b.position) == ((sign < 0) == rule.lowest_wins ? a : b).position;
  };
  const bool may_meet = of_a->first <= of_b->second && of_b->first <= of_a->second;
  if ((of_a->first < of_b->second && !breaks_tie(-1)) || (of_b->first < of_a->second && !breaks_tie(1)) ||
      (may_meet && !breaks_tie(0)))
    return std::nullopt;
  return std::pair(a, b);
}

std::optional<TermId> Argmax::as_loop(Entrant winner, Rule rule) {
  std::map<std::int64_t, TermId> values;  // by position
  struct Node {
    Entrant entrant;
    std::size_t parent = 0;
    std::uint64_t shift = 0;  ///< from its position to the winner's
  };
  absl::flat_hash_set<std::tuple<TermId, TermId, std::uint64_t>> seen;
  std::vector<Node> tree{{winner}};
  for (std::size_t i = 0; i < tree.size(); ++i) {
    budget_.poll();
    const auto [entrant, parent, shift] = tree[i];
    if (!seen.emplace(entrant.value, entrant.position, shift).second) continue;
    if (const auto bits = store_.word_value(entrant.position)) {
      const auto place = static_cast<std::int64_t>(sign_extend(*bits, store_.width(entrant.position)) + shift);
      TermId& value = values.try_emplace(place, entrant.value).first->second;
      value = store_.make(rule.op, value, entrant.value);
      continue;
    }
    if (const auto further = shift_in(store_, entrant.position)) {
      tree.push_back({{entrant.value, store_.left(entrant.position)}, i, shift + *further});
      continue;
    }
    const auto pair = failed_.contains(std::tuple(entrant.position, rule.op, rule.lowest_wins)) ? std::nullopt
                                                                                                : rivals(entrant, rule);
    if (!pair) {
      for (std::size_t up = i; up != 0; up = tree[up].parent)
        failed_.emplace(tree[up].entrant.position, rule.op, rule.lowest_wins);
      return std::nullopt;
    }
    tree.insert(tree.end(), {{pair->first, i, shift}, {pair->second, i, shift}});
  }

  std::vector<std::pair<std::int64_t, TermId>> sorted(values.begin(), values.end());
  if (!rule.lowest_wins) std::ranges::reverse(sorted);
  const unsigned width = store_.width(winner.position);
  Entrant best{sorted.front().second, store_.word(width, sorted.front().first)};
  for (const auto& [position, value] : std::span(sorted).subspan(1)) {
    const TermId wins =
        rule.op == Op::max ? store_.make(Op::less, best.value, value) : store_.make(Op::less, value, best.value);
    best.position = store_.select(wins, store_.word(width, position), best.position);
    best.value = store_.make(rule.op, best.value, value);
  }
  return best.position;
}

std::optional<TermId> Argmax::as_loop(TermId position) {
  if (position.sort() != term::Sort::word || store_.op(position) != Op::select || !extent(position))
    return std::nullopt;
  for (const auto& [x, y] : compared_reals(store_, store_.operands(position)[0])) {
    for (const Rule rule : {Rule{Op::max, true}, {Op::min, true}, {Op::max, false}, {Op::min, false}}) {
      if (const auto loop = as_loop({store_.make(rule.op, x, y), position}, rule)) return loop;
    }
  }
  return std::nullopt;
}

}  // namespace kerneq::prove
