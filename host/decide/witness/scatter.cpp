#include "decide/witness/scatter.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace kerneq::witness {
namespace {

// The kinds of palettes: those of `Scatter`, then these.
constexpr std::size_t kGreatest = Scatter::kKinds;
constexpr std::size_t kLeast = kGreatest + 1;
/// Every element is set in this kind, and about one in 2, 4 or 8 in the next three.
constexpr std::size_t kSmall = kLeast + 1;

}  // namespace

Scatter::Scatter(const term::RolledCone& cone, std::mt19937_64& random) : random_(random) {
  const term::Store& store = cone.store();
  cone.for_each_node([&](term::TermId term) {
    if (store.op(term) != term::Op::constant || term.has(term::TermId::kNonFinite)) return;
    if (const auto literal = store.literal_value(term)) constants_.push_back(*literal);
    if (const auto word = store.word_value(term)) constants_.push_back(sign_extend(*word, store.width(term)));
  });
}

Number Scatter::value(std::size_t kind, const exact::Domain& domain) {
  Number value = number(kind, domain);
  if (value < domain.least() || value > domain.greatest()) value = -value;
  return domain.nearest(value < domain.least() || value > domain.greatest() ? anywhere(domain) : value);
}

void Scatter::draw(Point& point, std::size_t round) {
  point.set_rest(0);
  for (Point::Variable variable = 0; variable < point.size(); ++variable)
    point.set(variable, value(round % kKinds, point.domain(variable)));
}

void Scatter::draw_precise(Point& point, std::size_t round) {
  constexpr std::array kScales{0, 6, 12, 0, 20, -6};
  point.set_rest(0);
  for (Point::Variable variable = 0; variable < point.size(); ++variable) {
    const exact::Domain& domain = point.domain(variable);
    const Number scale = std::ldexp(Number{1}, random_() % 2 == 0 ? kScales.at(round % kScales.size()) : 0);
    const Number least = std::max(domain.least(), std::min(-scale, domain.greatest() - 2 * scale));
    const Number greatest = std::min(domain.greatest(), least + 2 * scale);
    point.set(variable, std::lerp(least, greatest, std::ldexp(static_cast<Number>(random_()), -64)));
  }
}

Number Scatter::between(std::int64_t least, std::int64_t greatest) {
  return static_cast<Number>(least + static_cast<std::int64_t>(random_() % (greatest - least + 1)));
}

Number Scatter::number(std::size_t kind, const exact::Domain& domain) {
  const bool is_word = domain.is_of_integers();
  const auto fraction = [&](std::int64_t most, Number unit) {
    if (!is_word) return between(-most, most) * unit;
    return domain.least() + (domain.greatest() - domain.least()) * std::ldexp(static_cast<Number>(random_()), -64);
  };
  switch (kind) {
    case 0: return between(-3, 3);
    case 1: return fraction(16, 0x1p-4);
    case 2: return between(1, 9);
    case 3: return between(0, 1);
    case 4: return fraction(16, 0x1p-12);
    case 5: return between(-9, -1);
    case 6: return fraction(512, 0x1p-3);
    case 7: return constants_[random_() % constants_.size()] * (random_() % 4 == 0 ? -1 : 1);
    case 8: return random_() % 8 == 0 ? between(-4, 4) : 0;
    case 9: return std::ldexp(between(-3, 3), static_cast<int>(between(-24, 24)));
    case 10: return constants_[random_() % constants_.size()] * between(-2, 2) + between(-1, 1);
    default:
      return is_word && random_() % 2 == 0 ? (random_() % 2 == 0 ? domain.least() : domain.greatest()) : between(-1, 1);
  }
}

Number Scatter::anywhere(const exact::Domain& domain) {
  const Number start = domain.plain(0);
  const Number least = std::max(domain.least(), start - 16 - std::fabs(start));
  const Number greatest = std::min(domain.greatest(), start + 16 + std::fabs(start));
  const Number unit = greatest > least ? std::ldexp(Number{1}, std::ilogb(greatest - least) - 4) : 1;
  return domain.plain(unit * std::rint((least + (greatest - least) * between(0, 32) / 32) / unit));
}

Candidates::Candidates(const term::RolledCone& cone, std::uint64_t seed)
    : tensors_(cone.store().tensors()), seed_(seed), random_(seed), scatter_(cone, random_) {}

std::int64_t Candidates::choose_periodic(std::size_t dense) {
  // These are primes, so a wrong index that one of them hides is seen with the next.
  constexpr std::array<std::int64_t, kDense> kPeriods{61, 67, 71, 73, 251, 257, 263, 65521};
  choose(kSparse + dense);
  return period_ = kPeriods.at(dense);
}

void Candidates::choose(std::size_t number) {
  period_ = 0;
  if (number == number_ && !chosen_.empty()) return;
  number_ = number;
  key_ = mix(seed_ + number + 1);
  chosen_.assign(tensors_.size(), nullptr);
}

std::size_t Candidates::kind_of(std::size_t tensor) const {
  constexpr std::array<std::size_t, kDense> kOfFloats{1, 1, 1, 4, 0, 1, 5, 6};
  constexpr std::array<std::size_t, kDense> kOfIntegers{1, kGreatest, kLeast, 1, 0, 11, 3, 1};
  if (number_ < kSparse) return kSmall + number_ % 4;
  if (number_ < kSparse + kDense)
    return (is_float(tensors_[tensor].type) ? kOfFloats : kOfIntegers).at(number_ - kSparse);
  // In every other point each tensor has a kind of its own.
  return (number_ % 2 == 0 ? number_ / 2 : mix(key_ + tensor)) % Scatter::kKinds;
}

const Candidates::Palette& Candidates::choose_palette(std::size_t tensor) {
  constexpr std::array<Number, 8> kSmallValues{1, 1, 2, -1, 3, -2, 0.5, 0.25};
  const std::size_t kind = kind_of(tensor);
  const auto [known, is_new] = palettes_.try_emplace({tensor, kind});
  chosen_[tensor] = &known->second;
  if (!is_new) return known->second;
  const exact::Domain domain(tensors_[tensor]);
  random_.seed(mix(mix(seed_ + tensor) + kind));
  for (std::size_t i = 0; i < known->second.size(); ++i) {
    const bool is_set = kind >= kSmall && i / 8 % (std::size_t{1} << (kind - kSmall)) == 0;
    const Number value = kind >= kSmall      ? domain.plain(is_set ? kSmallValues.at(i % 8) : 0)
                         : kind == kGreatest ? domain.greatest()
                         : kind == kLeast    ? domain.least()
                                             : scatter_.value(kind, domain);
    // A double does not hold every integer of 64 bits, so one is rounded towards the middle of its range.
    const auto near = static_cast<double>(value);
    known->second.at(i) = domain.contains(near)
                              ? near
                              : std::nextafter(near, static_cast<double>(domain.least() + domain.greatest()) / 2);
  }
  return known->second;
}

}  // namespace kerneq::witness
