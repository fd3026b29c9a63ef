#include "decide/witness/screen.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "decide/exact/reconstruct.h"
#include "eval/residues.h"

namespace kerneq::witness {
namespace {

using reduce::CellPair;

/// The bits that it takes to write both values down. None if their residues agree.
std::optional<double> length_if_apart(const eval::Residues& residues, std::size_t sample) {
  std::array<std::vector<exact::Residue>, 2> sides;
  bool apart = false;
  for (std::size_t prime = 0; prime < residues.primes.size(); ++prime) {
    if (!residues.defined(sample, prime)) continue;
    for (const std::size_t side : {0, 1})
      sides[side].push_back({residues.of(sample, side)[prime], residues.primes[prime]});
    apart |= sides[0].back().value != sides[1].back().value;
  }
  if (!apart) return std::nullopt;
  const std::optional<exact::Rational> reference = exact::reconstruct(sides[0]);
  const std::optional<exact::Rational> candidate = exact::reconstruct(sides[1]);
  return reference && candidate ? static_cast<double>(reference->height() + candidate->height()) : INFINITY;
}

}  // namespace

Screen::Screen(Point& point, const term::RolledCone& cone, const Demand& demand, const Effort& effort,
               const Budget& budget)
    : point_(point),
      cone_(cone),
      effort_(effort),
      budget_(budget),
      is_rational_(eval::is_rational(cone.store(), point.evaluator().cone())),
      candidates_(cone, effort.seed),
      approximator_(cone, std::bind_front(&Demand::radius_of, &demand), budget) {}

std::vector<std::size_t> Screen::promising(CellPair pair, std::size_t first, std::size_t most) {
  constexpr std::size_t kLeastOnATape = 4;
  // Setting a point up costs about as much as this many terms.
  constexpr std::uint64_t kWeightOfAPoint = 32;
  const std::uint64_t lanes = effort_.work / (64 * std::uint64_t{point_.evaluator().cone().size()});
  const std::uint64_t runs = effort_.work / (cone_.weight() + kWeightOfAPoint);
  Ranked ranked = is_rational_ ? by_residues(pair, first, std::clamp<std::size_t>(lanes, kLeastOnATape, most))
                               : by_doubles(pair, first, std::min<std::size_t>(runs, most));
  std::ranges::sort(ranked);
  std::vector<std::size_t> order(ranked.size());
  std::ranges::transform(ranked, order.begin(), [](const auto& entry) { return entry.second; });
  return order;
}

Screen::Ranked Screen::by_residues(CellPair pair, std::size_t first, std::size_t count) {
  constexpr std::size_t kPrimes = 8;
  const term::Store& store = cone_.store();
  const eval::Points points{count, [&](std::size_t point, term::TermId variable) {
                              candidates_.choose(first + point);
                              return candidates_(store.tensor_index(variable), variable.offset());
                            }};
  const Options options{.backend = effort_.backend, .seed = effort_.seed};
  const eval::Residues residues =
      eval::residues(store, point_.evaluator().cone(), sides_of({&pair, 1}), points, kPrimes, options, budget_);
  if (effort_.screening != nullptr) {
    effort_.screening->modular_multiplications += residues.modular_multiplications;
  }
  Ranked ranked;
  for (std::size_t point = 0; point < count; ++point) {
    if (const auto length = length_if_apart(residues, point)) ranked.emplace_back(*length, first + point);
  }
  return ranked;
}

Screen::Ranked Screen::by_doubles(CellPair pair, std::size_t first, std::size_t count) {
  constexpr double kBeyondLiterals = 0x1p-18;
  Ranked ranked;
  for (std::size_t number = first; number < first + count; ++number) {
    candidates_.choose(number);
    approximator_.run(std::ref(candidates_));
    const eval::Approximation x = approximator_.value(pair.reference, std::ref(candidates_));
    const eval::Approximation y = approximator_.value(pair.candidate, std::ref(candidates_));
    if (x.bits() == y.bits() || x.middle == y.middle || (std::isnan(x.middle) && std::isnan(y.middle))) continue;
    // At a tie or a pole the bounds say nothing, and plain doubles are a good guess.
    if (are_apart(pair.reference.sort(), x, y)) {
      ranked.emplace_back(0, number);
    } else if (pair.reference.sort() != term::Sort::real ||
               (std::isinf(x.radius + y.radius + x.middle + y.middle) || std::isunordered(x.middle, y.middle) ||
                std::fabs(x.middle - y.middle) > kBeyondLiterals * std::fabs(x.middle))) {
      ranked.emplace_back(1, number);
    }
  }
  return ranked;
}

void Screen::go_to(std::size_t candidate) {
  candidates_.choose(candidate);
  if (!point_.evaluator().lookups().empty()) approximator_.run(std::ref(candidates_));
  point_.set_rest(0);
  for (Point::Variable variable = 0; variable < point_.size(); ++variable) {
    const term::TermId input = point_.term(variable);
    const eval::Approximation value = approximator_.value(input, std::ref(candidates_));
    point_.set(variable, input.sort() == term::Sort::real ? value.middle
                                                          : decode(cone_.store().tensor(input).type, value.bits()));
  }
}

std::vector<term::TermId> sides_of(std::span<const CellPair> pairs) {
  std::vector<term::TermId> sides;
  sides.reserve(2 * pairs.size());
  for (const CellPair& pair : pairs) sides.insert(sides.end(), {pair.reference, pair.candidate});
  return sides;
}

bool are_apart(term::Sort sort, eval::Approximation x, eval::Approximation y) {
  if (sort != term::Sort::real) return x.is_exact() && y.is_exact() && x.bits() != y.bits();
  return std::isfinite(x.middle) && std::isfinite(y.middle) && eval::order(x, y).value_or(0) != 0;
}

std::vector<bool> certainly_apart(const term::Store& store, std::span<const CellPair> pairs,
                                  std::span<const std::int64_t> turns, const Slack& slack, std::uint64_t seed,
                                  const Budget& budget) {
  std::vector<bool> apart(pairs.size());
  std::vector<std::size_t> left;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (pairs[i].reference != pairs[i].candidate) left.push_back(i);
  }
  const std::size_t all = left.size();
  for (std::size_t round = 0; !left.empty() && round < dense_points(left.size() < all);) {
    std::vector<term::TermId> roots;
    for (const std::size_t i : left) roots.insert(roots.end(), {pairs[i].reference, pairs[i].candidate});
    const term::RolledCone cone(store, roots, turns);
    Candidates candidates(cone, seed);
    eval::Approximator values(cone, slack, budget);
    const auto is_apart = [&](std::size_t i) -> bool {
      return apart[i] = are_apart(pairs[i].reference.sort(), values.value(pairs[i].reference, std::ref(candidates)),
                                  values.value(pairs[i].candidate, std::ref(candidates)));
    };
    // The cone is made again once it has become smaller.
    do {
      values.repeat_every(candidates.choose_periodic(round++));
      values.run(std::ref(candidates));
    } while (std::erase_if(left, is_apart) == 0 && round < dense_points(left.size() < all));
  }
  return apart;
}

}  // namespace kerneq::witness
