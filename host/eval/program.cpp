#include "eval/program.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "eval/schedule.h"

namespace kerneq::eval {

Dyadic Dyadic::of(Number number) {
  if (number == 0) return {};
  int exponent = 0;
  const auto magnitude = static_cast<std::uint64_t>(std::ldexp(std::frexp(std::fabs(number), &exponent), 64));
  const int zeros = std::countr_zero(magnitude);
  return {magnitude >> zeros, scale_of(number < 0, exponent - 64 + zeros)};
}

StreamId Program::stream(std::uint32_t tensor, std::uint32_t shift, std::span<const std::int64_t> steps) {
  while (!steps.empty() && steps.back() == 0) steps = steps.first(steps.size() - 1);
  const auto [known, is_new] =
      streams_.try_emplace({tensor, shift, {steps.begin(), steps.end()}}, StreamId{low(tape_.streams.size())});
  if (is_new) {
    tape_.streams.push_back({tensor, shift, low(steps.size())});
    std::ranges::copy(steps, std::begin(tape_.streams.back().steps));
  }
  return known->second;
}

Value Program::dot(Domain domain, const Dot& vectors, std::uint32_t count) {
  const auto depth_of = [&](const Vector& side) { return side.stream == kAbsent ? 0 : depth(StreamId{side.stream}); };
  tape_.dots.push_back(vectors);
  return emit(std::max(depth_of(vectors.left), depth_of(vectors.right)),
              {Opcode::dot, domain, 0, low(tape_.dots.size() - 1), count});
}

Value Program::constant(Domain domain, Number number) {
  const auto [magnitude, scale] = Dyadic::of(number);
  const auto [known, is_new] = constants_.try_emplace({domain, magnitude, scale});
  if (is_new) {
    known->second = emit(
        0, {Opcode::constant, domain, 0, low(magnitude), low(magnitude >> 32U), static_cast<std::uint32_t>(scale)});
  }
  return known->second;
}

Value Program::invert(Value a) {
  const auto [known, is_new] = inverses_.try_emplace(a);
  if (is_new) {
    known->second = emit(depth(a), {Opcode::invert, domain(a), 0, number(a)});
    note_divisor(a);
  }
  return known->second;
}

void Program::note_divisor(Value divisor) {
  std::optional<Value>& product = depth(divisor) == 0 ? divisors_ : bodies_[depth(divisor) - 1].divisors;
  product = product ? binary(Opcode::multiply, Domain::values, *product, divisor) : divisor;
}

void Program::open_loop(std::uint32_t turns) {
  if (bodies_.size() == kDepths) throw Undecided("loops are nested too deeply to evaluate");
  bodies_.push_back({turns});
}

Value Program::carried(Value initial) {
  const Value value = copy(open_loops() - 1, initial);
  ++values_.back().depth;
  return value;
}

std::vector<Value> Program::close_loop(std::vector<Carry> carries) {
  const std::uint32_t outer = open_loops() - 1;
  const std::optional<Value> divisors = bodies_.back().divisors;
  if (divisors) {
    const Value product = carried(constant(Domain::values, 1));
    carries.push_back({product, multiply(product, *divisors)});
  }
  // All carries happen at once, so none may read a slot that another has written.
  absl::flat_hash_set<Value> written;
  for (Carry& carry : carries) {
    if (written.contains(carry.next)) carry.next = copy(outer + 1, carry.next);
    written.insert(carry.carried);
  }
  const Body body = std::move(bodies_.back());
  bodies_.pop_back();
  std::vector<Instruction>& around = block(outer);
  around.push_back({.opcode = Opcode::loop, .a = body.turns, .c = outer});
  around.insert(around.end(), body.instructions.begin(), body.instructions.end());
  for (const auto [carried, next] : carries)
    around.push_back({Opcode::carry, domain(next), number(carried), number(next)});
  around.push_back({.opcode = Opcode::repeat, .a = body.turns, .c = outer});

  std::vector<Value> results;
  results.reserve(carries.size());
  for (const Carry& carry : carries) results.push_back(copy(outer, carry.carried));
  if (divisors) {
    note_divisor(results.back());
    results.pop_back();
  }
  return results;
}

void Program::too_large() { throw Undecided("the terms are too large to evaluate"); }

Tape Program::assemble(const Budget& budget) && {
  drop_unused(tape_, budget);
  if (!inverses_.empty()) batch_inversions(tape_, budget);
  group_sums(tape_, budget);
  reuse_slots(tape_, budget);
  return std::move(tape_);
}

}  // namespace kerneq::eval
