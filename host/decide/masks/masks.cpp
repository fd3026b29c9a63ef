#include "decide/masks/masks.h"

#include <algorithm>
#include <array>

#include "base/masks.h"
#include "decide/masks/care.h"
#include "decide/masks/monomials.h"
#include "decide/witness/point.h"
#include "term/walk.h"

namespace kerneq::masks {
namespace {

using reduce::CellPair;
using term::Op;
using term::TermId;

class Unmasking {
 public:
  Unmasking(term::Store& store, prove::Ranges& ranges, const Budget& budget)
      : store_(store), ranges_(ranges), budget_(budget), facts_(store, ranges, budget), paths_(facts_.paths) {}

  std::vector<Unmasked> run(std::span<const CellPair> pairs, Method method) {
    // Diagrams are smallest in the order in which the candidate meets the masks; a reference suits any order.
    for (const CellPair pair : pairs) static_cast<void>(facts_[store_.split(pair.candidate).finite]);
    std::vector<Unmasked> results(pairs.size());
    std::vector<std::size_t> kept;
    std::array<std::vector<Cared>, 2> sides;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const term::Extended reference = store_.split(pairs[i].reference);
      const term::Extended candidate = store_.split(pairs[i].candidate);
      const auto [care, apart] = compare(reference, candidate);
      if (apart != Path::never && kept.size() == i) results[i].apart = input_where(apart, pairs[i]);
      if (apart != Path::never) continue;
      kept.push_back(i);
      sides[0].push_back({reference.finite, care});
      sides[1].push_back({candidate.finite, care});
    }
    if (method == Method::maxima) {
      const std::vector<TermId> references = simplify_by_care(store_, facts_, ranges_, sides[0], budget_);
      const std::vector<TermId> candidates = simplify_by_care(store_, facts_, ranges_, sides[1], budget_);
      for (std::size_t i = 0; i < kept.size(); ++i)
        results[kept[i]].pair = within(sides[0][i].care, {references[i], candidates[i]});
    } else {
      for (std::size_t i = 0; i < kept.size(); ++i) results[kept[i]].pair = expanded(sides[0][i], sides[1][i]);
    }
    return results;
  }

 private:
  std::optional<CellPair> expanded(Cared reference, Cared candidate) {
    const Path care = reference.care;
    // Multiplying out could drop a factor that is not finite.
    const Path doubtful = paths_.either(facts_[reference.term].doubtful, facts_[candidate.term].doubtful);
    if (paths_.both(care, doubtful) != Path::never) return std::nullopt;
    Monomials& monomials = monomials_.try_emplace(care, store_, facts_, care).first->second;
    return CellPair{monomials.expand(reference.term), monomials.expand(candidate.term)};
  }

  /// Outside its care a side may be anything, and so must not fail there in a way of its own.
  CellPair within(Path care, CellPair pair) {
    if (!ranges_.doubtful(pair.reference) && !ranges_.doubtful(pair.candidate)) return pair;
    const TermId condition = paths_.condition(care);
    return {store_.select(condition, pair.reference, term::kZero),
            store_.select(condition, pair.candidate, term::kZero)};
  }

  /// Where the finite parts have to agree, and where the sides may differ in whether they are finite.
  std::pair<Path, Path> compare(const term::Extended& reference, const term::Extended& candidate) {
    const auto holds = [&](TermId condition) { return facts_[condition].holds; };
    const auto written = [&](const term::Extended& side) {
      return paths_.either(holds(side.nan), paths_.either(holds(side.plus), holds(side.minus)));
    };
    const auto nan = [&](const term::Extended& side) {
      return paths_.either(holds(side.nan), facts_.without(facts_[side.finite].nan, written(side)));
    };
    const Fact x = facts_[reference.finite];
    const Fact y = facts_[candidate.finite];
    Path same = paths_.both(nan(reference), nan(candidate));
    for (const auto part : {&term::Extended::plus, &term::Extended::minus})
      same = paths_.either(same, paths_.both(holds(reference.*part), holds(candidate.*part)));
    const Path one_spoiled = facts_.choose(x.spoiled, paths_.negation(y.spoiled), y.spoiled);
    const Path apart = paths_.either(one_spoiled, paths_.either(written(reference), written(candidate)));
    // Each side may guard a division by an empty sum in its own way.
    const Path empty = paths_.either(poles_in(reference.finite), poles_in(candidate.finite));
    const Path settled = paths_.either(same, paths_.both(empty, paths_.both(x.zero, y.zero)));
    return {paths_.negation(settled), facts_.without(apart, same)};
  }

  /// Where a divisor in the term is 0, whether or not the quotient is selected.
  Path poles_in(TermId root) {
    const auto known = [&](TermId term) { return poles_.contains(term) ? poles_.at(term) : Path::never; };
    const auto is_done = [&](TermId term) { return poles_.contains(term) || !term.has(TermId::kPartial); };
    term::walk(store_, root, is_done, [&](TermId term) {
      Path poles = store_.op(term) == Op::divide ? facts_[store_.operands(term)[1]].zero : Path::never;
      term::for_each_node_operand(store_, term, [&](TermId operand) { poles = paths_.either(poles, known(operand)); });
      poles_.emplace(term, poles);
    });
    return known(root);
  }

  /// With as few guards true as a greedy choice gives.
  Inputs input_where(Path path, CellPair pair) {
    exact::Evaluator evaluator(store_, std::array{pair.reference, pair.candidate}, budget_);
    witness::Point point(evaluator);
    for (const TermId guard : facts_.guards()) {
      const Path without = facts_.without(path, paths_.where(guard));
      if (without != Path::never) path = without;
      const term::Operands sides = store_.operands(guard);
      if (store_.op(guard) != Op::word_equal || !sides[0].is_variable()) continue;
      const auto variable = point.find(sides[0]);
      const auto value = store_.word_value(sides[1]);
      if (!variable || !value) continue;
      const bool holds = without == Path::never;
      if (holds || point[*variable] == *value)
        point.set(*variable, static_cast<Number>(holds ? *value : *value == 0 ? 1 : 0));
    }
    return point.inputs();
  }

  term::Store& store_;
  prove::Ranges& ranges_;
  const Budget& budget_;
  Facts facts_;
  term::Paths& paths_;
  absl::flat_hash_map<TermId, Path> poles_;
  std::map<Path, Monomials> monomials_;  ///< by care
};

}  // namespace

bool may_be_masked(const term::Store& store, CellPair pair) {
  const auto is_choice = [&](TermId term) { return term.has(TermId::kNonFinite) && store.op(term) == Op::select; };
  return pair.reference.sort() == term::Sort::real &&
         (is_choice(pair.reference) || is_choice(pair.candidate) || std::ranges::any_of(store.tensors(), has_flags));
}

std::vector<Unmasked> unmask(term::Store& store, prove::Ranges& ranges, std::span<const CellPair> pairs, Method method,
                             const Budget& budget) try {
  return Unmasking(store, ranges, budget).run(pairs, method);
} catch (const TooTangled&) {
  return std::vector<Unmasked>(pairs.size());
}

}  // namespace kerneq::masks
