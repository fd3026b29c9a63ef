#include "decide/prove/branches.h"

#include <array>
#include <optional>
#include <vector>

#include "decide/prove/estimates.h"
#include "decide/prove/ranges.h"
#include "decide/prove/substitution.h"
#include "term/cone.h"
#include "term/range.h"
#include "term/rebuild.h"
#include "term/walk.h"

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

/// The two reals whose order decides a branch or a kink.
struct Fork {
  TermId low;
  TermId high;
};

/// `op(scale * d)`, as a function of d.
struct Rescaling {
  Op op = Op::exp;
  TermId scale = term::kOne;

  [[nodiscard]] TermId of(term::Store& store, TermId minuend, TermId subtrahend) const {
    return store.make(op, store.make(Op::multiply, scale, store.make(Op::subtract, minuend, subtrahend)));
  }
};

bool is_gap(const term::Store& store, TermId term, Fork fork) {
  return store.op(term) == Op::subtract && (store.operands(term) == term::Operands{fork.low, fork.high} ||
                                            store.operands(term) == term::Operands{fork.high, fork.low});
}

/// An exponential of the fork's gap, among the nodes nearest to the arms.
std::optional<Rescaling> find_rescaling(const term::Store& store, std::vector<TermId> near, Fork fork) {
  constexpr std::size_t kMostNodes = 24;
  for (std::size_t i = 0; i < near.size() && i < kMostNodes; ++i) {
    const Op op = store.op(near[i]);
    if (op != Op::exp && op != Op::exp2) {
      if (!near[i].is_variable()) term::for_each_node_operand(store, near[i], [&](TermId x) { near.push_back(x); });
      continue;
    }
    const TermId argument = store.operands(near[i])[0];
    if (is_gap(store, argument, fork)) return Rescaling{op};
    if (store.op(argument) != Op::multiply) continue;
    const term::Operands factors = store.operands(argument);
    for (const std::size_t side : {0, 1}) {
      if (is_gap(store, factors[side], fork)) return Rescaling{op, factors[1 - side]};
    }
  }
  return std::nullopt;
}

/// Of opposite operands it is an absolute value, which the prover keeps whole inside another maximum.
TermId extremum_of(term::Store& store, Op op, TermId a, TermId b) {
  if (store.make(Op::negate, a) != b) return store.make(op, a, b);
  const TermId size = store.make(Op::abs, a);
  return op == Op::max ? size : store.make(Op::negate, size);
}

std::optional<Fork> fork_of(const term::Store& store, TermId term) {
  const Op op = store.op(term);
  if (op != Op::abs && op != Op::max && op != Op::min && op != Op::less) return std::nullopt;
  const term::Operands operands = store.operands(term);
  const Fork fork{operands[0], op == Op::abs ? term::kZero : operands[1]};
  // A difference's sign is the order of its operands.
  if (fork.high == term::kZero && store.op(fork.low) == Op::subtract)
    return Fork{store.operands(fork.low)[0], store.operands(fork.low)[1]};
  if (fork.low == term::kZero && store.op(fork.high) == Op::subtract)
    return Fork{store.operands(fork.high)[1], store.operands(fork.high)[0]};
  return fork;
}

/// The term where `low < high` if `strict`, and otherwise where `low <= high`.
TermId given_order(term::Store& store, TermId term, Fork order, bool strict) {
  const std::optional<Fork> fork = fork_of(store, term);
  if (!fork) return term;
  const bool rising = fork->low == order.low && fork->high == order.high;
  if (!rising && (fork->low != order.high || fork->high != order.low)) return term;
  const term::Operands operands = store.operands(term);
  switch (store.op(term)) {
    case Op::max: return operands[rising ? 1 : 0];
    case Op::min: return operands[rising ? 0 : 1];
    case Op::abs: return rising ? store.make(Op::negate, operands[0]) : operands[0];
    default: return !rising ? term::kFalse : strict ? term::kTrue : term;
  }
}

/// Whether it compares `c + exp(x)` with `c` for equality, as the usual `log1p` does. They are never equal.
bool tests_for_absorption(const term::Store& store, TermId term) {
  if (store.op(term) != Op::equal && store.op(term) != Op::differs) return false;
  const term::Operands sides = store.operands(term);
  const auto absorbs = [&](TermId sum, TermId rest) {
    if (store.op(sum) != Op::add || sum.has(TermId::kNonFinite)) return false;
    const term::Operands parts = store.operands(sum);
    const Op other = store.op(parts[parts[0] == rest ? 1 : 0]);
    return (parts[0] == rest || parts[1] == rest) && (other == Op::exp || other == Op::exp2);
  };
  return absorbs(sides[0], sides[1]) || absorbs(sides[1], sides[0]);
}

/// A term that is a multiple of an absolute value, with `change` of the operand in the place of that value.
template <class Change>
std::optional<TermId> with_size_as(term::Store& store, TermId term, Change change, int depth = 4) {
  const Op op = store.op(term);
  const term::Operands in = store.operands(term);
  if (op == Op::abs) return change(in[0]);
  if ((op != Op::negate && op != Op::multiply) || depth == 0) return std::nullopt;
  for (std::size_t side = 0; side < in.size(); ++side) {
    if (const auto inner = with_size_as(store, in[side], change, depth - 1))
      return op == Op::negate ? store.make(op, *inner) : store.make(op, *inner, in[1 - side]);
  }
  return std::nullopt;
}

/// log(1 + exp(k|r|)) is log(1 + exp(-kr)) + k max(r, 0), whose kink a stable softplus then cancels.
TermId without_kink(term::Store& store, TermId term) {
  if (store.op(term) != Op::log && store.op(term) != Op::log2) return term;
  const TermId sum = store.operands(term)[0];
  if (store.op(sum) != Op::add || term.has(TermId::kNonFinite)) return term;
  const term::Operands parts = store.operands(sum);
  const TermId power = parts[parts[0] == term::kOne ? 1 : 0];
  const Op base = store.op(power);
  if ((parts[0] != term::kOne && parts[1] != term::kOne) || (base != Op::exp && base != Op::exp2)) return term;
  const TermId exponent = store.operands(power)[0];
  const auto smooth = with_size_as(store, exponent, [&](TermId r) { return store.make(Op::negate, r); });
  const auto kink = with_size_as(store, exponent, [&](TermId r) { return store.make(Op::max, r, term::kZero); });
  if (!smooth || !kink) return term;
  return store.make(Op::add, store.make(store.op(term), store.make(Op::add, term::kOne, store.make(base, *smooth))),
                    store.make(store.op(term), store.make(base, *kink)));
}

/// What follows from the reals that the forks so far have confined to one side of a literal: where x <= 0, so is
/// exp(x) - 1.
class Confinement {
 public:
  Confinement(term::Store& store, const Region& region) : store_(store), region_(region) {}

  /// The node without its kink, if only one side of that is in the region.
  TermId settled(TermId term) {
    bool has_pinned = false;
    for (const TermId operand : term::all_operands(store_, term)) has_pinned |= pinned(operand) != operand;
    // The variable of a lookup only names a place.
    if (has_pinned && store_.op(term) != Op::element)
      term = with_operands(store_, term, [&](TermId operand) { return pinned(operand); });
    const std::optional<Fork> fork = fork_of(store_, term);
    if (!fork || fork->low.has(TermId::kNonFinite) || fork->high.has(TermId::kNonFinite)) return term;
    const Interval low = range(fork->low);
    const Interval high = range(fork->high);
    if (low.high <= high.low) return given_order(store_, term, *fork, low.high < high.low);
    return high.high <= low.low ? given_order(store_, term, {fork->high, fork->low}, false) : term;
  }

  /// A literal, if the region leaves the term one value.
  [[nodiscard]] TermId pinned(TermId term) const {
    const auto found = region_.find(term);
    const bool is_point = found != region_.end() && found->second.low == found->second.high;
    return is_point ? store_.literal(Type::f64, found->second.low) : term;
  }

 private:
  Interval known(TermId term) {
    const Interval own =
        term.is_variable() ? term::range_from(store_, term, [](TermId) { return Interval{}; }) : ranges_.at(term);
    const auto found = region_.find(term);
    const Interval both = found == region_.end() ? own : meet(own, found->second);
    return both.low <= both.high ? both : own;
  }

  Interval range(TermId root) {
    const auto finish = [&](TermId term) {
      ranges_.emplace(term, term::range_from(store_, term, [&](TermId operand) { return known(operand); }));
    };
    term::walk(
        store_, root, [&](TermId term) { return ranges_.contains(term); }, finish);
    return known(root);
  }

  term::Store& store_;
  const Region& region_;
  absl::flat_hash_map<TermId, Interval> ranges_;
};

/// The part of the region in which `order.low <= order.high`, if one of the two is a literal.
Region confined_by(const term::Store& store, Region region, Fork order) {
  if (order.low.has(TermId::kNonFinite) || order.high.has(TermId::kNonFinite)) return region;
  if (const auto most = store.literal_value(order.high)) region[order.low] = meet(region[order.low], {.high = *most});
  if (const auto least = store.literal_value(order.low)) region[order.high] = meet(region[order.high], {.low = *least});
  return region;
}

class Cases {
 public:
  /// Forks are taken from the inputs outwards, or else from the result inwards.
  Cases(term::Store& store, Prover& prover, std::uint64_t steps, bool outwards, const Budget& budget)
      : store_(store), prover_(prover), steps_(steps), outwards_(outwards), budget_(budget) {}

  /// Recurses `depth` deep at most.
  bool split(std::array<TermId, 2> sides, unsigned depth, const Region& region = {}) {
    const std::optional<Fork> fork = depth == 0 ? std::nullopt : next_fork(sides);
    return fork && holds(sides, *fork, true, depth, region) &&
           holds(sides, {fork->high, fork->low}, false, depth, region);
  }

 private:
  [[nodiscard]] std::optional<Fork> next_fork(std::array<TermId, 2> sides) const {
    const term::Cone cone(store_, sides);
    for (term::Cone::Position i = 0; i < cone.size(); ++i) {
      if (const auto fork = fork_of(store_, cone.term(outwards_ ? i : cone.size() - 1 - i))) return fork;
    }
    return std::nullopt;
  }

  bool holds(std::array<TermId, 2> sides, Fork order, bool strict, unsigned depth, const Region& outer) {
    Substitution in_case(store_, budget_, nullptr,
                         [&](TermId term) { return given_order(store_, term, order, strict); });
    for (TermId& side : sides) side = in_case.apply(side);
    if (prover_.equal(sides[0], sides[1], steps_)) return true;
    const Region region = confined_by(store_, outer, order);
    Confinement confinement(store_, region);
    Substitution in_region(store_, budget_, nullptr, [&](TermId term) { return confinement.settled(term); });
    const std::array before = sides;
    for (TermId& side : sides) side = region.empty() ? side : confinement.pinned(in_region.apply(side));
    return (sides != before && prover_.equal(sides[0], sides[1], steps_)) || split(sides, depth - 1, region);
  }

  term::Store& store_;
  Prover& prover_;
  std::uint64_t steps_;
  bool outwards_;
  const Budget& budget_;
};

}  // namespace

TermId without_branch(term::Store& store, Prover& prover, TermId term, std::uint64_t steps) {
  if (store.op(term) != Op::select || term.sort() != term::Sort::real || term.has(TermId::kNonFinite)) return term;
  const term::Operands parts = store.operands(term);
  if (store.op(parts[0]) != Op::less && store.op(parts[0]) != Op::less_equal) return term;
  const Fork fork{store.operands(parts[0])[0], store.operands(parts[0])[1]};
  if (parts[1] == fork.high && parts[2] == fork.low) return store.make(Op::max, fork.low, fork.high);
  if (parts[1] == fork.low && parts[2] == fork.high) return store.make(Op::min, fork.low, fork.high);

  if (steps == 0) return term;

  const std::optional<Rescaling> rescaling = find_rescaling(store, {parts[1], parts[2]}, fork);
  if (!rescaling) {
    const std::array gaps{store.make(Op::subtract, fork.high, fork.low), store.make(Op::subtract, parts[1], parts[2])};
    const std::vector<std::optional<Sign>> signs = prover.signs(gaps, steps / 8);
    if (!signs[0] || !signs[1] || signs[0]->key != signs[1]->key) return term;
    return extremum_of(store, signs[0]->negated == signs[1]->negated ? Op::max : Op::min, parts[1], parts[2]);
  }
  const auto shifted_to = [&](TermId top) {
    return store.make(Op::multiply, parts[2], rescaling->of(store, fork.low, top));
  };
  return prover.equal(parts[1], shifted_to(fork.high), steps) ? shifted_to(store.make(Op::max, fork.low, fork.high))
                                                              : term;
}

bool equal_by_cases(term::Store& store, Prover& prover, TermId a, TermId b, std::uint64_t steps, const Budget& budget) {
  constexpr unsigned kMostForks = 4;
  // A sign that an inner absolute value shows is lost once that is split.
  Ranges ranges(store, budget);
  Substitution by_sign(store, budget, nullptr, [&](TermId term) {
    if (tests_for_absorption(store, term)) return store.op(term) == Op::equal ? term::kFalse : term::kTrue;
    return store.op(term) == Op::abs && ranges.range(store.operands(term)[0]).nonnegative() ? store.operands(term)[0]
                                                                                            : term;
  });
  const std::array sides{by_sign.apply(a), by_sign.apply(b)};
  Substitution smoothed(store, budget, nullptr, [&](TermId term) { return without_kink(store, term); });
  const std::array smooth{smoothed.apply(sides[0]), smoothed.apply(sides[1])};
  if (smooth != sides && prover.equal(smooth[0], smooth[1], 16 * steps)) return true;
  return Cases(store, prover, steps, true, budget).split(sides, kMostForks) ||
         Cases(store, prover, steps, false, budget).split(sides, kMostForks / 2);
}

}  // namespace kerneq::prove
