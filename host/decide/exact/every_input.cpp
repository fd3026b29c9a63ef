#include "decide/exact/every_input.h"

#include "decide/exact/domain.h"
#include "term/interval.h"

namespace kerneq::exact {

bool holds_on_every_input(const term::Store& store, std::span<const term::TermId> roots,
                          absl::FunctionRef<bool(Evaluator&)> holds, const Budget& budget) {
  constexpr Number kMostEvaluations = 2'000'000;
  Evaluator evaluator(store, roots, budget);
  if (!evaluator.lookups().empty()) return false;
  std::vector<Domain> domains;
  Number evaluations = evaluator.cone().size();
  for (const Evaluator::Position variable : evaluator.variables()) {
    const Tensor& tensor = store.tensor(evaluator.cone().term(variable));
    const Domain& domain = domains.emplace_back(tensor);
    // A domain leaves out a bound that is not exactly the decimal which it is written as.
    const auto is_inexact = [](const std::optional<Bound>& bound) {
      return bound && !term::is_exact_decimal(bound->value);
    };
    evaluations *= is_float(tensor.type) ? std::exp2(bit_size(tensor.type)) : domain.greatest() - domain.least() + 1;
    if (evaluations > kMostEvaluations || is_inexact(tensor.lower) || is_inexact(tensor.upper)) return false;
  }
  const auto from = [&](const auto& rest, std::size_t variable) -> bool {
    budget.poll();
    if (variable == domains.size()) return holds(evaluator);
    for (Number value = domains[variable].least();; value = domains[variable].next(value, 1)) {
      evaluator.assign(evaluator.variables()[variable], value);
      if (!rest(rest, variable + 1)) return false;
      if (value == domains[variable].greatest()) return true;
    }
  };
  return from(from, 0);
}

}  // namespace kerneq::exact
