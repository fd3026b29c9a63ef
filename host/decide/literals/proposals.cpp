#include "decide/literals/proposals.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "base/types.h"

namespace kerneq::literals {
namespace {

using term::Op;
using term::TermId;

// A cost is about the bits that it takes to describe a number. Chance alone explains a literal at a cost near its
// precision.
constexpr double kConstantCost = 3;
constexpr double kLn2Cost = 1.5;
constexpr double kRootCost = 5;
constexpr double kDoublingCost = 0.25;
constexpr std::size_t kMaxProposals = 6;
/// Products of two constants are tried among this many.
constexpr std::size_t kMaxPaired = 16;

/// numerator / denominator * 2^exponent, with both odd.
struct Fraction {
  std::uint64_t numerator = 1;
  std::uint64_t denominator = 1;
  int exponent = 0;

  [[nodiscard]] Number value() const { return std::ldexp(Number(numerator) / Number(denominator), exponent); }
  [[nodiscard]] double cost() const {
    return std::log2(static_cast<double>(numerator * denominator)) + kDoublingCost * std::abs(exponent);
  }
};

/// The first convergent of the continued fraction that is within a relative `tolerance`.
std::optional<Fraction> simple_fraction(Number x, Number tolerance) {
  constexpr std::uint64_t kMaxPart = 1 << 20;
  if (!std::isnormal(x)) return std::nullopt;
  const int exponent = std::ilogb(x);
  const Number target = std::ldexp(x, -exponent);
  std::pair<std::uint64_t, std::uint64_t> last{1, 0};
  std::pair<std::uint64_t, std::uint64_t> before{0, 1};
  for (Number rest = target; rest < kMaxPart; rest = 1 / (rest - std::floor(rest))) {
    const auto digit = static_cast<std::uint64_t>(rest);
    before = std::exchange(last, {digit * last.first + before.first, digit * last.second + before.second});
    const auto [p, q] = last;
    if (q > kMaxPart) break;
    if (std::fabs(Number(p) / Number(q) - target) <= tolerance * target) {
      return Fraction{p >> std::countr_zero(p), q >> std::countr_zero(q),
                      exponent + std::countr_zero(p) - std::countr_zero(q)};
    }
  }
  return std::nullopt;
}

struct Power {
  const Constant* constant = nullptr;
  bool inverted = false;
};

struct Recipe {
  std::vector<Power> powers;
  Fraction fraction;
  bool root = false;
  double cost = 0;
};

class Search {
 public:
  Search(Literal literal, const Constant* ln2) : literal_(literal), ln2_(ln2) {}

  void consider(std::vector<Power> powers) {
    const double cost = kConstantCost * static_cast<double>(powers.size());
    fit(powers, false, cost);
    fit(powers, true, cost + kRootCost);
    if (ln2_ == nullptr) return;
    for (const bool inverted : {true, false}) {
      powers.push_back({ln2_, inverted});
      fit(powers, false, cost + kLn2Cost);
      powers.pop_back();
    }
  }

  std::vector<Recipe> simplest() {
    std::ranges::stable_sort(recipes_, {}, &Recipe::cost);
    recipes_.resize(std::min(recipes_.size(), kMaxProposals));
    return std::move(recipes_);
  }

 private:
  void fit(const std::vector<Power>& powers, bool root, double cost) {
    Number product = 1;
    for (const Power power : powers) product *= power.inverted ? 1 / power.constant->value : power.constant->value;
    const Number x = literal_.magnitude;
    const Number reach = 2 * Number(literal_.ulp());
    const auto fraction = simple_fraction((root ? x * x : x) / product, (root ? 2 : 1) * reach / x);
    if (!fraction || std::abs(fraction->exponent) > 100) return;
    cost += fraction->cost();
    const Number value = root ? std::sqrt(fraction->value() * product) : fraction->value() * product;
    const bool is_short = std::fabs(value - nearest_short(literal_.format, value)) <= 1e-18L * value;
    const bool dyadic = powers.empty() && !root && fraction->denominator == 1;
    if (cost <= 0.7 * precision(literal_.format) && std::fabs(value - x) <= reach && !is_short && !dyadic) {
      recipes_.push_back({powers, *fraction, root, cost});
    }
  }

  Literal literal_;
  const Constant* ln2_;
  std::vector<Recipe> recipes_;
};

Proposal make(term::Store& store, const Recipe& recipe) {
  const auto [numerator, denominator, exponent] = recipe.fraction;
  TermId above = store.literal(Type::f64, std::ldexp(static_cast<double>(numerator), std::max(exponent, 0)));
  TermId below = store.literal(Type::f64, std::ldexp(static_cast<double>(denominator), std::max(-exponent, 0)));
  Proposal proposal;
  for (const auto [constant, inverted] : recipe.powers) {
    TermId& side = inverted ? below : above;
    side = store.make(Op::multiply, side, constant->term);
    proposal.uses.insert(proposal.uses.end(), constant->inexact.begin(), constant->inexact.end());
  }
  proposal.number = store.make(Op::divide, above, below);
  if (recipe.root) proposal.number = store.make(Op::sqrt, proposal.number);
  return proposal;
}

bool mentions(const Constant& constant, Literal literal) {
  return std::ranges::find(constant.inexact, literal) != constant.inexact.end();
}

}  // namespace

std::vector<Proposal> propose(term::Store& store, Literal literal, std::span<const Constant> constants,
                              const Constant* ln2) {
  std::vector<Power> powers;
  for (const Constant& constant : constants) {
    if (!mentions(constant, literal)) powers.insert(powers.end(), {{&constant, false}, {&constant, true}});
  }
  Search search(literal, ln2);
  search.consider({});
  for (std::size_t i = 0; i < powers.size(); ++i) {
    search.consider({powers[i]});
    for (std::size_t j = i; j < std::min(powers.size(), 2 * kMaxPaired); ++j) {
      if (i == j || powers[i].constant != powers[j].constant) search.consider({powers[i], powers[j]});
    }
  }
  std::vector<Proposal> proposals;
  for (const Recipe& recipe : search.simplest()) proposals.push_back(make(store, recipe));
  return proposals;
}

std::vector<Proposal> propose_narrow(term::Store& store, Literal literal, std::span<const Constant> others) {
  std::vector<Proposal> proposals;
  for (const bool inverted : {false, true}) {
    for (const Constant& other : others) {
      const Number rounded = decode(literal.format, encode(literal.format, inverted ? 1 / other.value : other.value));
      if (rounded == literal.magnitude && !mentions(other, literal)) {
        proposals.push_back(make(store, {.powers = {{&other, inverted}}}));
      }
    }
  }
  return proposals;
}

}  // namespace kerneq::literals
