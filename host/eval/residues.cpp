#include "eval/residues.h"

#include <absl/container/flat_hash_set.h>

#include <cmath>
#include <stdexcept>

#include "eval/evaluate.h"
#include "eval/primes.h"

namespace kerneq::eval {
namespace {

using term::Cone;
using term::Op;
using term::TermId;

/// A program whose arguments are the variables, and whose outputs are the roots and then the product of all divisors.
class RationalCompiler {
 public:
  RationalCompiler(const term::Store& store, const Cone& cone, std::span<const TermId> roots, const Budget& budget)
      : store_(store), cone_(cone), divisors_(program.constant(Domain::values, 1)) {
    values_.reserve(cone.size());
    for (Cone::Position position = 0; position < cone.size(); ++position) {
      budget.poll();
      values_.push_back(compile(position));
    }
    for (const TermId root : roots) program.output(values_[cone.position(root)]);
    program.output(divisors_);
  }

  Program program;
  std::vector<TermId> variables;

 private:
  Value compile(Cone::Position position) {
    const TermId term = cone_.term(position);
    const auto operands = cone_.operands(position);
    const auto operand = [&](std::size_t i) { return values_[operands[i]]; };
    switch (store_.op(term)) {
      case Op::variable:
        variables.push_back(term);
        return program.argument(static_cast<std::uint32_t>(2 * (variables.size() - 1)));
      case Op::constant: return program.constant(Domain::values, store_.literal_value(term).value());
      case Op::add: return program.add(operand(0), operand(1));
      case Op::subtract: return program.subtract(operand(0), operand(1));
      case Op::multiply: return program.multiply(operand(0), operand(1));
      case Op::negate: return program.negate(operand(0));
      case Op::divide:
        if (seen_divisors_.insert(operand(1)).second) divisors_ = program.multiply(divisors_, operand(1));
        return program.multiply(operand(0), program.invert(operand(1)));
      default: return program.sum(Domain::values, operands, [&](Cone::Position factor) { return values_[factor]; });
    }
  }

  const term::Store& store_;
  const Cone& cone_;
  std::vector<Value> values_;
  Value divisors_;
  absl::flat_hash_set<Value> seen_divisors_;
};

Instances place_points(const Points& points, std::span<const TermId> variables, const Budget& budget) {
  Instances instances{points.count, static_cast<std::uint32_t>(2 * variables.size())};
  budget.reserve(points.count * instances.width * sizeof(std::int64_t));
  instances.arguments.reserve(points.count * instances.width);
  for (std::size_t point = 0; point < points.count; ++point) {
    budget.poll();
    for (const TermId variable : variables) {
      const Number value = points.value(point, variable);
      if (!std::isfinite(value)) throw std::invalid_argument("residues need finite points");
      const auto [magnitude, scale] = Dyadic::of(value);
      instances.arguments.push_back(static_cast<std::int64_t>(magnitude));
      instances.arguments.push_back(scale);
    }
  }
  return instances;
}

}  // namespace

bool is_rational(const term::Store& store, const Cone& cone) {
  for (Cone::Position position = 0; position < cone.size(); ++position) {
    const TermId term = cone.term(position);
    if (term.sort() != term::Sort::real || term.has(TermId::kNonFinite)) return false;
    switch (store.op(term)) {
      case Op::variable:
      case Op::constant:
      case Op::add:
      case Op::subtract:
      case Op::multiply:
      case Op::divide:
      case Op::negate:
      case Op::sum: break;
      default: return false;
    }
  }
  return true;
}

Residues residues(const term::Store& store, const Cone& cone, std::span<const TermId> roots, const Points& points,
                  std::size_t primes, const Options& options, const Budget& budget) {
  if (!is_rational(store, cone)) throw std::invalid_argument("residues need rational terms");
  RationalCompiler compiled(store, cone, roots, budget);
  const Lanes lanes = draw_lanes(options.seed, primes);
  const Instances instances = place_points(points, compiled.variables, budget);
  const Evaluation evaluation = evaluate(std::move(compiled.program), lanes, instances, options, budget);

  Residues result{.roots = roots.size(), .modular_multiplications = evaluation.multiplications};
  for (std::uint32_t i = 0; i < lanes.primes; ++i) result.primes.push_back(lanes.prime(i));
  result.values.reserve(points.count * lanes.primes * roots.size());
  auto output = evaluation.outputs.begin();
  for (std::size_t point = 0; point < points.count; ++point) {
    budget.poll();
    for (std::size_t root = 0; root < roots.size(); ++root) {
      for (std::uint32_t i = 0; i < lanes.primes; ++i) result.values.push_back(lanes.field(i).to_integer(*output++));
    }
    for (std::uint32_t i = 0; i < lanes.primes; ++i) result.dropped.push_back(*output++ == 0);
  }
  return result;
}

}  // namespace kerneq::eval
