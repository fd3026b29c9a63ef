// The input that a search moves around. Whatever is asked for, each variable keeps a value that its tensor allows.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "decide/exact/domain.h"
#include "decide/exact/evaluator.h"

namespace kerneq::witness {

/// Lists no element, and gives each tensor the plain value nearest to `rest` that it allows.
[[nodiscard]] Inputs plain_inputs(std::span<const Tensor> tensors, Number rest);

class Point {
 public:
  /// Variables are numbered as in `Evaluator::variables`.
  using Variable = std::size_t;
  struct State {
    Number rest = 0;
    std::vector<Number> values;
  };

  /// Starts with every variable at its default, for a `rest` of 0.
  explicit Point(exact::Evaluator& evaluator);

  [[nodiscard]] exact::Evaluator& evaluator() const { return evaluator_; }
  [[nodiscard]] std::size_t size() const { return state_.values.size(); }
  [[nodiscard]] term::TermId term(Variable variable) const {
    return evaluator_.cone().term(evaluator_.variables()[variable]);
  }
  [[nodiscard]] std::optional<Variable> find(term::TermId term) const;
  [[nodiscard]] const exact::Domain& domain(Variable variable) const { return domains_[tensor(variable)]; }

  [[nodiscard]] Number operator[](Variable variable) const { return state_.values[variable]; }
  [[nodiscard]] Number default_of(Variable variable) const { return defaults_[tensor(variable)]; }
  /// The variables that are not at their defaults.
  [[nodiscard]] std::vector<Variable> listed() const;

  /// Takes the allowed value that is nearest.
  void set(Variable variable, Number value);
  /// Changes the default, and no variable.
  void set_rest(Number rest);
  /// Changes the default, and gives it to every variable.
  void fill(Number rest);

  [[nodiscard]] const State& state() const { return state_; }
  void restore(const State& state);
  [[nodiscard]] Inputs inputs() const;

 private:
  [[nodiscard]] std::size_t tensor(Variable variable) const { return evaluator_.store().tensor_index(term(variable)); }

  exact::Evaluator& evaluator_;
  std::vector<exact::Domain> domains_;
  std::vector<Number> defaults_;
  State state_;
};

}  // namespace kerneq::witness
