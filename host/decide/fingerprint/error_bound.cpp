#include "decide/fingerprint/error_bound.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "eval/primes.h"

namespace kerneq::decide {
namespace {

using eval::Instruction;
using eval::Opcode;

constexpr double kLog2Target = -64;
constexpr std::uint32_t kMaxLanes = 256;
constexpr double kDigestBits = 128;
/// Log2 of the ways to choose a quarter of the lanes, for each lane: the binary entropy of 1/4, rounded up.
constexpr double kLog2ChoicesPerLane = 0.812;
/// No residue of a hash is more likely than this.
constexpr double kChanceOfAResidue = 0x1p-28;

/// Upper bounds for a polynomial whose coefficients are integers over a power of two.
struct Polynomial {
  float degree = 0;
  float norm = 0;  ///< log2 of the sum of the coefficients' magnitudes
  float twos = 0;  ///< log2 of their common denominator

  Polynomial operator*(const Polynomial& other) const {
    return {degree + other.degree, norm + other.norm, twos + other.twos};
  }
  Polynomial operator/(const Polynomial& factor) const {
    return {degree - factor.degree, norm - factor.norm, twos - factor.twos};
  }
  [[nodiscard]] Polynomial covering(const Polynomial& other) const {
    return {std::max(degree, other.degree), std::max(norm, other.norm), std::max(twos, other.twos)};
  }
  Polynomial operator+(const Polynomial& other) const {
    // log2(1 + 2^-gap) is at most 1, and below 1.5 * 2^-gap. The last term makes up for rounding.
    const float gap = std::min(30.0F, std::fabs(norm - other.norm));
    Polynomial sum = covering(other);
    sum.norm +=
        std::min(1.0F, 1.5F / static_cast<float>(1U << static_cast<unsigned>(gap))) + std::fabs(sum.norm) * 0x1p-22F;
    return sum;
  }
};

struct Size {
  Polynomial numerator;
  Polynomial denominator;
  float hashes = 0;  ///< at least as many as the value depends on

  Size operator*(const Size& other) const {
    return {numerator * other.numerator, denominator * other.denominator, hashes + other.hashes};
  }
  Size operator+(const Size& other) const {
    return {numerator * other.denominator + other.numerator * denominator, denominator * other.denominator,
            hashes + other.hashes};
  }
  [[nodiscard]] Size covering(const Size& other) const {
    return {numerator.covering(other.numerator), denominator.covering(other.denominator),
            std::max(hashes, other.hashes)};
  }
  /// Whether a bound is out of reach. Stopping here also keeps every float finite.
  [[nodiscard]] bool is_vast() const {
    const Polynomial both = numerator.covering(denominator);
    return std::max({both.degree, both.norm, both.twos}) > 0x1p24F;
  }
};

constexpr Polynomial kVariable{.degree = 1};
/// Where a stream may stand in its tensor.
constexpr Size kPlace{{.norm = 41}};

/// The chance that two different functions of this size have the same residue in a lane.
double chance_to_meet(const Size& size) {
  const Polynomial difference = (size + size).numerator;
  const double dividing_primes =
      std::floor(std::max(0.0F, difference.norm + difference.twos) / (eval::kModulusBits - 1));
  return (difference.degree + 1) * kChanceOfAResidue + dividing_primes * std::exp2(-eval::kLog2SafePrimes);
}

class Sizes {
 public:
  /// Follows each loop through its turns. Returns false if no bound can follow.
  bool add(const Tried& program, const Budget& budget) {
    constexpr std::uint64_t kMostRepeatedSteps = std::uint64_t{1} << 24U;
    const std::vector<Instruction>& instructions = program.draft->instructions;
    factors_ = program.draft->factors;
    sizes_.assign(program.draft->slots, {});
    std::vector<std::pair<std::size_t, std::int64_t>> starts_and_turns;
    for (std::size_t i = 0, steps = 0; i < instructions.size(); ++i, ++steps) {
      budget.poll();
      const Instruction& instruction = instructions[i];
      if (instruction.opcode == Opcode::loop) {
        starts_and_turns.emplace_back(i, program.arguments[instruction.a]);
      } else if (instruction.opcode == Opcode::repeat) {
        if (steps > instructions.size() + kMostRepeatedSteps) return false;
        auto& [start, turns] = starts_and_turns.back();
        if (--turns > 0) i = start;
        if (turns <= 0) starts_and_turns.pop_back();
      } else if (has_result(instruction) && !append(instruction)) {
        return false;
      }
    }
    for (const eval::Value root : program.roots) largest_ = largest_.covering(sizes_[static_cast<std::size_t>(root)]);
    return true;
  }

  [[nodiscard]] double chance_per_lane(bool merged) const {
    const double hashes = merged ? hashes_ : std::min(hashes_, 2 * largest_.hashes);
    return chance_to_meet(largest_) + hashes * hashes / 2 * chance_to_meet(largest_argument_);
  }

 private:
  bool append(const Instruction& instruction) {
    Size size = size_of(instruction);
    size.hashes = std::min(size.hashes, hashes_);
    sizes_[instruction.result] = size;
    return !size.is_vast();
  }

  Size size_of(const Instruction& instruction) {
    switch (instruction.opcode) {
      case Opcode::variable: return {kVariable};
      case Opcode::constant: return constant(instruction);
      case Opcode::sum: return sum(factors_.subspan(instruction.a, std::size_t{2} * instruction.b));
      case Opcode::add:
      case Opcode::subtract: return sizes_[instruction.a] + sizes_[instruction.b];
      case Opcode::multiply: return sizes_[instruction.a] * sizes_[instruction.b];
      case Opcode::dot: return {{2, static_cast<float>(std::bit_width(instruction.b))}};
      case Opcode::copy: return sizes_[instruction.a];
      // An instance may leave the loop after any turn.
      case Opcode::carry: return sizes_[instruction.a].covering(sizes_[instruction.result]);
      case Opcode::hash: return hash(sizes_[instruction.a], sizes_[instruction.b], instruction.a == instruction.b);
      case Opcode::gather: return hash(sizes_[instruction.a] + kPlace, {}, true);
      case Opcode::invert: {
        const Size& divisor = sizes_[instruction.a];
        return {divisor.denominator, divisor.numerator, divisor.hashes};
      }
      default: return {};
    }
  }

  static Size constant(const Instruction& instruction) {
    const std::uint64_t magnitude = std::uint64_t{instruction.b} << 32U | instruction.a;
    const auto exponent = static_cast<float>(static_cast<std::int32_t>(instruction.c) >> 1);
    const auto bits = static_cast<float>(magnitude == 0 ? 0 : std::bit_width(magnitude - 1));
    return {{0, bits + exponent, std::max(0.0F, -exponent)}};
  }

  Size hash(const Size& a, const Size& b, bool is_unary) {
    largest_argument_ = largest_argument_.covering(a).covering(b);
    ++hashes_;
    return {kVariable, {}, 1 + a.hashes + (is_unary ? 0 : b.hashes)};
  }

  /// Over the product of all denominators, each numerator is multiplied by all but its own.
  [[nodiscard]] Size sum(std::span<const std::uint32_t> factors) const {
    Size total;
    for (std::size_t i = 0; i < factors.size(); i += 2) {
      const Size product = sizes_[factors[i]] * sizes_[factors[i + 1]];
      total = {total.numerator.covering(product.numerator / product.denominator),
               total.denominator * product.denominator, total.hashes + product.hashes};
    }
    total.numerator = total.numerator * total.denominator;
    total.numerator.norm += static_cast<float>(std::bit_width(factors.size() / 2));
    return total;
  }

  std::span<const std::uint32_t> factors_;
  std::vector<Size> sizes_;
  Size largest_;
  Size largest_argument_;
  float hashes_ = 0;
};

}  // namespace

LanePlan plan_lanes(std::span<const Tried> programs, std::uint64_t pairs, bool merged, const Budget& budget) {
  const auto has_exponential = [](const Tried& program) {
    return std::ranges::count(program.draft->instructions, Opcode::exp, &Instruction::opcode) != 0;
  };
  if (std::ranges::any_of(programs, has_exponential)) return {};
  Sizes sizes;
  if (!std::ranges::all_of(programs, [&](const Tried& program) { return sizes.add(program, budget); })) return {};
  const double log2_chance = std::log2(sizes.chance_per_lane(merged));
  // The margin is for the ways to be wrong, whose chances add: the test, the digests, and the rounds of merging.
  const double log2_tries = std::log2(static_cast<double>(std::max<std::uint64_t>(pairs, 1))) + 3;
  for (LanePlan plan; plan.lanes <= kMaxLanes; plan.lanes += eval::kBlock) {
    const double all_kept_lanes_meet = kLog2ChoicesPerLane * plan.lanes + (plan.lanes - plan.spare()) * log2_chance;
    plan.log2_error_bound = log2_tries + std::max(all_kept_lanes_meet, -kDigestBits);
    if (*plan.log2_error_bound <= kLog2Target) return plan;
  }
  return {};
}

}  // namespace kerneq::decide
