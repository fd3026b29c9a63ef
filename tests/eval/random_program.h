// Random tapes, on which every back end must give the same bits.
#pragma once

#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "eval/program.h"

namespace kerneq::eval {

inline Value identity(std::uint32_t number) { return Value{number}; }

// The arguments of an instance.
inline constexpr std::uint32_t kNumber = 0;
inline constexpr std::uint32_t kShift = 2;
inline constexpr std::uint32_t kTurns = 3;  ///< and the next, for an inner loop
inline constexpr std::uint32_t kWidth = 5;

/// Writes a program with every opcode in both domains, nested loops, and some divisors that are zero. Given one
/// instance's arguments, it writes the same program for that instance alone, with no loop and no `dot`.
class RandomProgram {
 public:
  explicit RandomProgram(std::uint32_t seed, std::span<const std::int64_t> unrolled = {})
      : random_(seed), unrolled_(unrolled) {
    pools_ = {{{program.argument(kNumber), program.constant(Domain::values, 0)}, {variable(Domain::exponents, {}, 5)}}};
    for (int i = 0; i < 300; ++i) {
      const Value made = i % 30 == 9 ? loop() : step();
      if (i % 10 == 9) program.output(i % 20 == 9 ? made : program.guarded(made));
    }
  }

  Program program;

 private:
  struct Place {
    std::uint32_t tensor = 0;
    std::vector<std::int64_t> steps;
  };

  std::int64_t small() { return static_cast<std::int64_t>(random_() % 9) - 4; }
  Value any(std::size_t side) { return pools_[side][random_() % pools_[side].size()]; }
  Value keep(Value value) { return pools_[static_cast<std::size_t>(program.domain(value))].emplace_back(value); }

  Place place() {
    Place made{static_cast<std::uint32_t>(random_() % 3), turns_};
    for (std::int64_t& step : made.steps) step = small();
    return made;
  }
  [[nodiscard]] std::int64_t moved(const Place& at) const {
    return std::inner_product(at.steps.begin(), at.steps.end(), turns_.begin(), at.tensor == 0 ? unrolled_[kShift] : 0);
  }
  StreamId stream(const Place& at) {
    return unrolled_.empty() ? program.stream(at.tensor, at.tensor == 0 ? kShift : kAbsent, at.steps)
                             : program.stream(at.tensor);
  }
  Value variable(Domain domain, const Place& at, std::int64_t element) {
    return program.variable(domain, stream(at), element + (unrolled_.empty() ? 0 : moved(at)));
  }
  Value gather(Domain domain) {
    const Place at = place();
    const Value index = random_() % 2 == 0 ? any(0) : program.constant(Domain::values, small());
    const Number distance = unrolled_.empty() ? 0 : moved(at);
    return program.gather(domain, stream(at), program.add(index, program.constant(Domain::values, distance)));
  }
  Value dot(Domain domain) {
    const std::array at{place(), place()};
    const std::array numbers{small(), small(), small(), small()};
    const auto count = static_cast<std::uint32_t>(1 + random_() % 20);
    const auto vector = [&](std::size_t i) {
      return Vector{static_cast<std::uint32_t>(stream(at[i])), static_cast<std::int32_t>(numbers[i]), numbers[2 + i]};
    };
    if (unrolled_.empty()) return program.dot(domain, {vector(0), count % 4 == 0 ? Vector{} : vector(1)}, count);
    Value total = program.constant(domain, 0);
    for (std::int64_t n = 0; n < count; ++n) {
      const auto factor = [&](std::size_t i) { return variable(domain, at[i], numbers[2 + i] + n * numbers[i]); };
      total = program.add(total, count % 4 == 0 ? factor(0) : program.multiply(factor(0), factor(1)));
    }
    return total;
  }

  Value step() {
    const std::size_t side = random_() % 2;
    const auto domain = static_cast<Domain>(side);
    const Value a = any(side);
    const Value b = any(side);
    const auto i = static_cast<std::int32_t>(random_() % 3000);
    std::vector<std::uint32_t> factors(2 * (random_() % 20));
    for (std::uint32_t& factor : factors) factor = static_cast<std::uint32_t>(any(side));
    switch (random_() % 11) {
      case 0: return keep(variable(domain, place(), i % 2 == 0 ? i % 7 : std::int64_t{i} << 26U));
      case 1: return keep(program.constant(domain, std::ldexp(i - 1500.0, i % 200 - 100)));
      case 2: return keep(program.add(a, b));
      case 3: return keep(program.subtract(a, i % 8 == 0 ? a : b));
      case 4: return keep(program.multiply(a, b));
      case 5: return keep(program.invert(a));
      case 6: return keep(program.exp(any(1)));
      case 7: return keep(program.hash(domain, i, a, any(0)));
      case 8: return keep(dot(domain));
      case 9: return keep(gather(domain));
      default: return keep(program.sum(domain, factors, identity));
    }
  }

  /// One of the carried values becomes another's next.
  std::vector<Value> turn(const std::vector<Value>& found) {
    const auto before = pools_;
    for (const Value value : found) keep(value);
    for (int i = 0; i < 12; ++i) step();
    if (turns_.size() == 1) loop();
    std::vector<Value> next{program.add(found[2], pools_[0].back()), program.add(found[1], pools_[1].back()), found[0]};
    pools_ = before;
    return next;
  }

  Value loop() {
    const auto turns = static_cast<std::uint32_t>(kTurns + turns_.size());
    std::vector<Value> values{any(0), any(1), any(0)};
    turns_.push_back(0);
    if (unrolled_.empty()) {
      program.open_loop(turns);
      for (Value& value : values) value = program.carried(value);
      const std::vector<Value> next = turn(values);
      values = program.close_loop({{values[0], next[0]}, {values[1], next[1]}, {values[2], next[2]}});
    }
    for (const std::mt19937 start = random_; !unrolled_.empty() && turns_.back() < unrolled_[turns]; ++turns_.back()) {
      random_ = start;
      values = turn(values);
    }
    turns_.pop_back();
    keep(values[1]);
    return keep(values[0]);
  }

  std::mt19937 random_;
  std::span<const std::int64_t> unrolled_;
  std::array<std::vector<Value>, 2> pools_;
  std::vector<std::int64_t> turns_;
};

/// Enough to be run in lockstep, in groups whose loops end at different turns.
inline Instances ragged_instances() {
  Instances instances{11, kWidth};
  for (std::int64_t i = 0; i < 11; ++i)
    instances.arguments.insert(instances.arguments.end(),
                               {3 - i, scale_of(i % 2 == 0, 9 * i - 20), i / 2, 1 + i % 4, 1 + i % 3});
  return instances;
}

}  // namespace kerneq::eval
