#include "decide/witness/screen.h"

#include <algorithm>
#include <array>
#include <limits>

#include "decide/exact/reconstruct.h"
#include "eval/residues.h"

namespace kerneq::witness {
namespace {

constexpr std::size_t kPrimes = 8;
constexpr std::size_t kLeastSamples = 4;
constexpr std::size_t kMostSamples = 32;
constexpr std::uint64_t kTooLong = std::numeric_limits<std::uint32_t>::max();

/// The finaliser of SplitMix64. Samples are hashed and not stored, as there may be millions of variables.
std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31U;
}

/// The bits that it takes to write both values down. None if their residues agree.
std::optional<std::uint64_t> length_if_apart(const eval::Residues& residues, std::size_t sample) {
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
  return reference && candidate ? reference->height() + candidate->height() : kTooLong;
}

}  // namespace

Number Screen::coordinate(std::size_t sample, term::TermId variable) const {
  constexpr std::array<Number, 8> kSmall{1, 1, 2, -1, 3, -2, 0.5, 0.25};
  const std::uint64_t bits = mix(mix(effort_.seed + sample + 1) ^ variable.bits());
  // Every element is set in some samples, and about one in 2, 4 or 8 in the others.
  const bool is_set = (bits >> 8U) % (1U << (sample % 4)) == 0;
  return point_.domain_of(variable).plain(is_set ? kSmall[bits % kSmall.size()] : 0);
}

std::vector<std::size_t> Screen::promising(reduce::CellPair pair, const Budget& budget) const {
  const term::Store& store = point_.evaluator().store();
  const term::Cone& cone = point_.evaluator().cone();
  if (pair.reference.sort() != term::Sort::real || !eval::is_rational(store, cone)) return {};
  const eval::Points samples{
      std::clamp<std::size_t>(effort_.work / (64 * std::uint64_t{cone.size()}), kLeastSamples, kMostSamples),
      [&](std::size_t sample, term::TermId variable) { return coordinate(sample, variable); }};
  const std::array roots{pair.reference, pair.candidate};
  const Options options{.backend = effort_.backend, .seed = effort_.seed};
  const eval::Residues residues = eval::residues(store, cone, roots, samples, kPrimes, options, budget);
  if (effort_.screening != nullptr) {
    effort_.screening->modular_multiplications += residues.modular_multiplications;
    effort_.screening->used_cuda |= residues.backend == Backend::cuda;
  }

  std::vector<std::pair<std::uint64_t, std::size_t>> ranked;
  for (std::size_t sample = 0; sample < samples.count; ++sample) {
    if (const auto length = length_if_apart(residues, sample)) ranked.emplace_back(*length, sample);
  }
  std::ranges::sort(ranked);
  std::vector<std::size_t> order(ranked.size());
  std::ranges::transform(ranked, order.begin(), [](const auto& entry) { return entry.second; });
  return order;
}

void Screen::go_to(std::size_t sample) {
  point_.set_rest(0);
  for (Point::Variable variable = 0; variable < point_.size(); ++variable) {
    point_.set(variable, coordinate(sample, point_.term(variable)));
  }
}

}  // namespace kerneq::witness
