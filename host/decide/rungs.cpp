#include "decide/rungs.h"

#include <algorithm>
#include <array>

#include "decide/exact/every_input.h"
#include "decide/piecewise.h"
#include "decide/prove/branches.h"
#include "decide/prove/negligible.h"
#include "decide/prove/values.h"
#include "decide/workbench.h"

namespace kerneq::decide {
namespace {

using reduce::CellPair;
using Found = std::optional<Agrees::Grounds>;

Found proved_if(bool holds) { return holds ? Found(Agrees::Grounds{}) : std::nullopt; }

Found proved_by(smt::Outcome answer, const Means& means) {
  const bool is_impossible = std::holds_alternative<smt::Impossible>(answer);
  if (means.answer != nullptr) *means.answer = std::move(answer);
  return proved_if(is_impossible);
}

Found by_same_term(Workbench& /*bench*/, CellPair pair, const Means& /*means*/) {
  return proved_if(pair.reference == pair.candidate);
}

Found by_identity_test(Workbench& bench, CellPair pair, const Means& means) {
  const Tested* tested = means.tested;
  if (bench.options.strict || tested == nullptr || !tested->agrees() || !tested->goal().has(pair)) return std::nullopt;
  return Agrees::Grounds{.is_tested = true, .log2_error_bound = tested->log2_error_bound()};
}

Found by_normal_forms(Workbench& bench, CellPair pair, const Means& means) {
  return proved_if(bench.prover.equal(pair.reference, pair.candidate, means.steps));
}

Found by_cases(Workbench& bench, CellPair pair, const Means& means) {
  return proved_if(
      prove::equal_by_cases(bench.store, bench.prover, pair.reference, pair.candidate, means.steps / 4, bench.budget));
}

Found by_solver(Workbench& bench, CellPair pair, const Means& means) {
  return proved_by(bench.solver.can_differ(bench.store, pair, {}, means.limits), means);
}

Found by_solver_with_cuts(Workbench& bench, CellPair pair, const Means& means) {
  return proved_by(can_differ(bench, pair, means.limits), means);
}

Found by_each_value(Workbench& bench, CellPair pair, const Means& means) {
  std::vector<Goal> cases;
  for (const prove::Sides& sides : prove::at_each_value(bench.store, {pair.reference, pair.candidate}, bench.budget))
    cases.emplace_back(CellPair{sides[0], sides[1]});
  if (cases.empty() || !means.settle) return std::nullopt;
  const std::vector<Agrees> proofs = means.settle(cases);
  if (!std::ranges::equal(cases, proofs, &Goal::has, {}, &Agrees::pair)) return std::nullopt;
  // The bound of a test of these cases does not count the other classes, so none is given.
  Agrees::Grounds all;
  for (const Agrees& proof : proofs) {
    all.is_tested |= proof.grounds().is_tested;
    all.difference_bound = std::max(all.difference_bound, proof.grounds().difference_bound);
  }
  return all;
}

Found by_each_input(Workbench& bench, CellPair pair, const Means& /*means*/) {
  const auto are_same = [&](exact::Evaluator& evaluator) {
    const exact::Value reference = evaluator.value(pair.reference);
    const bool is_exact = reference.is_known() && reference.kind() != exact::Value::Kind::ball;
    return is_exact && reference.identical(evaluator.value(pair.candidate));
  };
  return proved_if(
      exact::holds_on_every_input(bench.store, std::array{pair.reference, pair.candidate}, are_same, bench.budget));
}

Found by_negligible(Workbench& bench, CellPair pair, const Means& means) {
  // A result in double precision would show the difference.
  const auto holds_doubles = [](const Tensor& tensor) { return tensor.type == Type::f64 && tensor.role != Role::in; };
  if (bench.options.reals_only || std::ranges::any_of(bench.store.tensors(), holds_doubles)) return std::nullopt;
  const auto are_equal = [&](prove::Sides sides) {
    const CellPair part{sides[0], sides[1]};
    return by_normal_forms(bench, part, means) || by_cases(bench, part, means);
  };
  const std::optional<double> bound = prove::negligible_difference(
      bench.store, bench.ranges, {pair.reference, pair.candidate}, are_equal, bench.budget);
  return bound ? Found({.difference_bound = *bound}) : std::nullopt;
}

struct RungRule {
  Rung rung;
  std::string_view name;
  Found (*attempt)(Workbench& bench, CellPair pair, const Means& means);
};

constexpr std::array kRungRules{
    RungRule{Rung::same_term, "the same term", by_same_term},
    RungRule{Rung::identity_test, "an identity test", by_identity_test},
    RungRule{Rung::normal_forms, "normal forms", by_normal_forms},
    RungRule{Rung::cases, "normal forms on each side of a kink", by_cases},
    RungRule{Rung::solver, "Z3", by_solver},
    RungRule{Rung::solver_with_cuts, "Z3 with shared parts cut", by_solver_with_cuts},
    RungRule{Rung::each_value, "each value of an index", by_each_value},
    RungRule{Rung::each_input, "exact evaluation on every input", by_each_input},
    RungRule{Rung::negligible, "a bound under half an ulp of f32", by_negligible},
};
static_assert(std::ranges::is_sorted(kRungRules, std::less_equal{}, &RungRule::rung) &&
              kRungRules.size() == static_cast<std::size_t>(Rung::negligible) + 1);

const RungRule& rule_of(Rung rung) { return kRungRules.at(static_cast<std::size_t>(rung)); }

}  // namespace

std::optional<Agrees> Agrees::by(Rung rung, Workbench& bench, const Goal& goal, const Means& means) {
  const Found grounds = rule_of(rung).attempt(bench, goal.pair(), means);
  return grounds ? std::optional(Agrees(goal, rung, *grounds)) : std::nullopt;
}

std::string Agrees::steps() const {
  std::string text;
  for (std::size_t i = 0; i < kRewriteCount; ++i) {
    if (rewrites_[i]) text.append(kRewriteRules.at(i).name).append(", ");
  }
  return text.append(text.empty() ? "" : "then ").append(rule_of(rung_).name);
}

}  // namespace kerneq::decide
