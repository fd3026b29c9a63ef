#include "decide/literals/match.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "decide/exact/evaluator.h"
#include "decide/literals/proposals.h"
#include "term/cone.h"

namespace kerneq::literals {
namespace {

using term::Op;
using term::TermId;

constexpr std::size_t kMaxConstants = 128;
constexpr std::size_t kMaxTrials = 32;
constexpr std::size_t kMaxPruned = 16;
/// More readings than any literal has.
constexpr unsigned kAll = 1000;

/// Each reading's number; minus infinity for a mask.
using Choice = std::map<Literal, TermId>;

std::vector<Constant> constants_of(term::Store& store, const Survey& side, const Budget& budget) {
  std::vector<Constant> constants;
  for (const auto* terms : {&side.literals, &side.closed}) {
    for (const TermId term : std::span(*terms).first(std::min(terms->size(), kMaxConstants))) {
      const auto literal = store.literal_value(term);
      const Number value = literal ? *literal : exact::evaluate(store, term, {}, budget).approximate();
      // A power of two is part of every fraction.
      if (!std::isnormal(value) || (literal && std::fabs(value) == std::ldexp(Number{1}, std::ilogb(value)))) continue;
      constants.push_back({value < 0 ? store.make(Op::negate, term) : term, std::fabs(value),
                           inexact_literals(store, survey(store, term, budget))});
    }
  }
  // Another program may write the power as an exponential, with this folded into a literal.
  for (const TermId base : side.bases) {
    const Number logarithm = std::log(Number{*store.literal_value(base)});
    if (!std::isnormal(logarithm) || constants.size() >= 3 * kMaxConstants) continue;
    if (std::fabs(logarithm - 1) < 1e-6) constants.push_back({store.make(Op::exp, term::kOne), std::exp(Number{1})});
    const TermId term = store.make(Op::log, base);
    constants.push_back({logarithm < 0 ? store.make(Op::negate, term) : term, std::fabs(logarithm),
                         inexact_literals(store, survey(store, base, budget))});
  }
  return constants;
}

class Matcher {
 public:
  Matcher(term::Store& store, reduce::CellPair pair, const Readings& fixed, const Agrees& agrees, const Budget& budget)
      : store_(store), pair_(pair), fixed_(fixed), agrees_(agrees), budget_(budget) {
    const reduce::CellPair read = AsRead(store, fixed, budget)(pair);
    const std::array sides{survey(store, read.reference, budget), survey(store, read.candidate, budget)};
    if (sides[0].very_negative || sides[1].very_negative) {
      const Masking wider = Masks::extended(store, pair, fixed.masking(), budget);
      size_ = wider.size;
      for (const Literal mask : wider.literals) {
        if (size_ < fixed.masking().size || !fixed.masking().literals.contains(mask))
          masks_.emplace(mask, term::kMinusInfinity);
      }
    }
    gather_proposals(sides);
  }

  std::optional<Readings> run(std::size_t most_trials = kMaxTrials) {
    for (const Choice& choice : choices()) {
      if (tried_.size() >= most_trials) break;
      Choice masked = choice;
      masked.insert(masks_.begin(), masks_.end());
      if (works(choice)) return readings(pruned(choice));
      if (works(masked)) return readings(pruned(masked));
    }
    return std::nullopt;
  }

 private:
  void gather_proposals(const std::array<Survey, 2>& sides) {
    const std::array inexact{inexact_literals(store_, sides[0]), inexact_literals(store_, sides[1])};
    if (inexact[0].empty() && inexact[1].empty()) return;
    const std::array constants{constants_of(store_, sides[0], budget_), constants_of(store_, sides[1], budget_)};
    const Constant ln2{store_.make(Op::log, store_.literal(Type::f32, 2)), std::log(Number{2})};
    const bool base_two = sides[0].base_two || sides[1].base_two;
    for (const std::size_t side : {1U, 0U}) {
      std::vector<Constant> all = constants[1 - side];
      all.insert(all.end(), constants[side].begin(), constants[side].end());
      if (sides[0].angles || sides[1].angles)
        all.push_back({store_.make(Op::acos, store_.literal(Type::f32, -1)), std::numbers::pi_v<Number>});
      own_[side] = inexact_literals(store_, sides[side], sides[1 - side]);
      for (const Literal literal : inexact[side]) {
        budget_.poll();
        if (proposals_.contains(literal) || !fixed_.is_free(literal) || masks_.contains(literal)) continue;
        proposals_[literal] = literal.is_narrow() ? propose_narrow(store_, literal, constants[1 - side])
                                                  : propose(store_, literal, all, base_two ? &ln2 : nullptr);
      }
    }
    shared_ = inexact[0];
  }

  /// Gives each literal in turn its simplest reading that uses no literal that is read, and is not itself in use.
  /// `unusual` passes over `skips` of its readings.
  [[nodiscard]] Choice greedy(const std::vector<Literal>& order, Literal unusual = {}, std::size_t skips = 0) const {
    Choice choice;
    std::set<Literal> used;
    for (const Literal literal : order) {
      if (used.contains(literal) || choice.contains(literal) || !proposals_.contains(literal)) continue;
      std::size_t to_skip = literal == unusual ? skips : 0;
      for (const Proposal& proposal : proposals_.at(literal)) {
        if (std::ranges::any_of(proposal.uses, [&](Literal other) { return choice.contains(other); })) continue;
        if (to_skip-- != 0) continue;
        choice.emplace(literal, proposal.number);
        used.insert(proposal.uses.begin(), proposal.uses.end());
        break;
      }
    }
    return choice;
  }

  /// The likeliest first. A literal that both programs have seldom needs a reading.
  [[nodiscard]] std::vector<Choice> choices() const {
    const auto joined = [](std::vector<Literal> first, const std::vector<Literal>& second) {
      first.insert(first.end(), second.begin(), second.end());
      return first;
    };
    const std::array orders{joined(own_[1], own_[0]), joined(own_[0], own_[1]),
                            joined(joined(own_[1], own_[0]), shared_)};
    std::vector<Choice> result;
    result.reserve(orders.size());
    for (const auto& order : orders) result.push_back(greedy(order));
    for (const std::size_t skips : {1U, kAll, 2U, 3U}) {
      for (const auto& order : orders) {
        for (const Literal literal : std::span(order).first(std::min(order.size(), kMaxTrials))) {
          result.push_back(greedy(order, literal, skips));
        }
      }
    }
    return result;
  }

  [[nodiscard]] Readings readings(const Choice& choice) const {
    Readings result = fixed_;
    Masking masking = fixed_.masking();
    for (const auto& [literal, number] : choice) {
      if (number == term::kMinusInfinity) {
        masking.literals.insert(literal);
        masking.size = size_;
      } else {
        result.read(literal, store_, number);
      }
    }
    result.mask(std::move(masking));
    return result;
  }

  bool agrees_under(const Choice& choice) { return agrees_(AsRead(store_, readings(choice), budget_)(pair_)); }

  bool works(const Choice& choice) {
    return !choice.empty() && tried_.size() < kMaxTrials && tried_.insert(choice).second && agrees_under(choice);
  }

  Choice pruned(const Choice& choice) {
    if (choice.size() > kMaxPruned) return choice;
    Choice needed = choice;
    for (const auto& reading : choice) {
      Choice fewer = needed;
      fewer.erase(reading.first);
      if (!fewer.empty() && agrees_under(fewer)) needed = std::move(fewer);
    }
    return needed;
  }

  term::Store& store_;
  reduce::CellPair pair_;
  const Readings& fixed_;
  const Agrees& agrees_;
  const Budget& budget_;
  Choice masks_;
  double size_ = 0;  ///< of the inputs for which `masks_` hold
  std::array<std::vector<Literal>, 2> own_;
  std::vector<Literal> shared_;
  std::map<Literal, std::vector<Proposal>> proposals_;
  std::set<Choice> tried_;
};

}  // namespace

Readings with_folds(term::Store& store, const std::array<Survey, 2>& sides, Readings fixed, const Budget& budget) {
  Folding folding(store, budget);
  for (const std::size_t side : {0U, 1U}) {
    std::set<Literal> others;
    for (const TermId literal : sides[1 - side].literals) others.insert(Literal::of(store, literal));
    if (others.empty() || sides[side].closed.empty()) continue;
    const term::Cone cone(store, sides[side].closed);
    for (term::Cone::Position i = 0; i < cone.size(); ++i) {
      const TermId expression = cone.term(i);
      const bool is_whole = std::ranges::binary_search(sides[side].closed, expression);
      for (const TermId folded : folding.literals_for(expression)) {
        const Literal literal = Literal::of(store, folded);
        if (folded == term::kZero || (!others.contains(literal) && !is_whole)) continue;
        const double value = *store.literal_value(folded);
        const Number error = std::fabs(exact::evaluate(store, expression, {}, budget).approximate() - value);
        if (error > (others.contains(literal) ? 0 : literal.ulp()))
          fixed.fold(literal, store, value < 0 ? store.make(Op::negate, expression) : expression);
      }
    }
  }
  return fixed;
}

std::optional<Readings> match(term::Store& store, reduce::CellPair pair, const Readings& fixed, const Agrees& agrees,
                              const Budget& budget) {
  if (auto found = Matcher(store, pair, fixed, agrees, budget).run()) return found;
  const std::array sides{survey(store, pair.reference, budget), survey(store, pair.candidate, budget)};
  const Readings folded = with_folds(store, sides, fixed, budget);
  if (folded.size() == fixed.size()) return std::nullopt;
  if (agrees(AsRead(store, folded, budget)(pair))) return folded;
  return Matcher(store, pair, folded, agrees, budget).run();
}

std::optional<Readings> match_likeliest(term::Store& store, reduce::CellPair pair, const Readings& fixed,
                                        const Agrees& agrees, const Budget& budget) {
  constexpr std::size_t kLikeliest = 3;
  return Matcher(store, pair, fixed, agrees, budget).run(kLikeliest);
}

}  // namespace kerneq::literals
