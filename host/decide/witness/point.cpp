#include "decide/witness/point.h"

#include <algorithm>

namespace kerneq::witness {
namespace {

/// What a reader of the witness gives an unlisted element. The type may not hold it.
Number clamped(Number rest, const Tensor& tensor) {
  if (tensor.lower && !tensor.lower->exclusive) rest = std::max(rest, tensor.lower->value);
  if (tensor.upper && !tensor.upper->exclusive) rest = std::min(rest, tensor.upper->value);
  return rest;
}

}  // namespace

Inputs plain_inputs(std::span<const Tensor> tensors, Number rest) {
  Inputs inputs{.rest = rest};
  for (const Tensor& tensor : tensors) {
    const Number plain = exact::Domain(tensor).plain(rest);
    if (tensor.symbolic() && clamped(rest, tensor) != plain) inputs.tensors[tensor.name].rest = plain;
  }
  return inputs;
}

Point::Point(exact::Evaluator& evaluator) : evaluator_(evaluator) {
  for (const Tensor& tensor : evaluator.store().tensors()) domains_.emplace_back(tensor);
  state_.values.resize(evaluator.variables().size());
  fill(0);
}

std::optional<Point::Variable> Point::find(term::TermId term) const {
  const auto key = [](term::TermId variable) { return std::pair(variable.stream(), variable.offset()); };
  const auto variables = evaluator_.variables();
  const auto lookups = variables.last(evaluator_.lookups().size());
  if (!evaluator_.cone().contains(term)) return std::nullopt;
  const auto found = term.is_variable() ? std::ranges::lower_bound(
                                              variables.begin(), lookups.begin(), key(term), {},
                                              [&](auto position) { return key(evaluator_.cone().term(position)); })
                                        : std::ranges::lower_bound(lookups, evaluator_.cone().position(term));
  if (found == variables.end() || evaluator_.cone().term(*found) != term) return std::nullopt;
  return found - variables.begin();
}

std::vector<Point::Variable> Point::listed() const {
  std::vector<Variable> variables;
  for (Variable variable = 0; variable < size(); ++variable) {
    if (state_.values[variable] != default_of(variable)) variables.push_back(variable);
  }
  return variables;
}

void Point::set(Variable variable, Number value) {
  if (value == state_.values[variable]) return;
  state_.values[variable] = value == default_of(variable) ? value : domain(variable).nearest(value);
  evaluator_.assign(evaluator_.variables()[variable], state_.values[variable]);
}

void Point::set_rest(Number rest) {
  state_.rest = rest;
  defaults_.clear();
  for (const exact::Domain& allowed : domains_) defaults_.push_back(allowed.plain(rest));
}

void Point::fill(Number rest) {
  set_rest(rest);
  for (Variable variable = 0; variable < size(); ++variable) set(variable, default_of(variable));
}

void Point::restore(const State& state) {
  set_rest(state.rest);
  for (Variable variable = 0; variable < size(); ++variable) set(variable, state.values[variable]);
}

Inputs Point::inputs() const {
  const std::span<const Tensor> tensors = evaluator_.store().tensors();
  Inputs inputs = plain_inputs(tensors, state_.rest);
  for (const Variable variable : listed()) {
    if (const auto element = evaluator_.element_given(evaluator_.variables()[variable]))
      inputs.tensors[tensors[tensor(variable)].name].elements[*element] = state_.values[variable];
  }
  return inputs;
}

}  // namespace kerneq::witness
