// The tape of the rows of causal attention, which is the kind of work that a GPU is for.
#pragma once

#include <array>

#include "eval/program.h"

namespace kerneq::eval {

/// For row i, the mean of v[j] over j <= i, weighted by exp(q[i] . k[j]).
inline Tape triangle_tape(std::uint32_t width, const Budget& budget) {
  const std::array<std::int64_t, 1> step{width};
  Program program;
  const Value zero = program.constant(Domain::values, 0);
  const Vector query{static_cast<std::uint32_t>(program.stream(0, 0)), 1};
  program.open_loop(1);
  const Value total = program.carried(zero);
  const Value mass = program.carried(zero);
  const Vector key{static_cast<std::uint32_t>(program.stream(1, kAbsent, step)), 1};
  const Value weight = program.exp(program.dot(Domain::exponents, {query, key}, width));
  const Value share = program.multiply(weight, program.variable(Domain::values, program.stream(2, kAbsent, step), 0));
  const std::vector<Value> sums =
      program.close_loop({{total, program.add(total, share)}, {mass, program.add(mass, weight)}});
  program.output(program.guarded(program.multiply(sums[0], program.invert(sums[1]))));
  return std::move(program).assemble(budget);
}

/// Row i takes one turn more than the row before, up to `most_turns`, and then starts again.
inline Instances triangle_rows(std::int64_t rows, std::uint32_t width, std::int64_t most_turns) {
  Instances instances{static_cast<std::size_t>(rows), 2};
  for (std::int64_t i = 0; i < rows; ++i)
    instances.arguments.insert(instances.arguments.end(), {i * width, 1 + i % most_turns});
  return instances;
}

}  // namespace kerneq::eval
