#include "decide/witness/scatter.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace kerneq::witness {

Scatter::Scatter(Point& point, std::mt19937_64& random) : point_(point), random_(random) {
  const term::Store& store = point.evaluator().store();
  const term::Cone& cone = point.evaluator().cone();
  for (term::Cone::Position position = 0; position < cone.size(); ++position) {
    const term::TermId term = cone.term(position);
    if (store.op(term) != term::Op::constant || term.has(term::TermId::kNonFinite)) continue;
    if (const auto literal = store.literal_value(term)) constants_.push_back(*literal);
    if (const auto word = store.word_value(term)) constants_.push_back(sign_extend(*word, store.width(term)));
  }
}

void Scatter::draw(std::size_t round) {
  point_.set_rest(0);
  for (Point::Variable variable = 0; variable < point_.size(); ++variable) {
    const exact::Domain& domain = point_.domain(variable);
    Number value = number(round % kKinds, variable);
    if (value < domain.least() || value > domain.greatest()) value = -value;
    if (value < domain.least() || value > domain.greatest()) value = anywhere(domain);
    point_.set(variable, value);
  }
}

void Scatter::draw_precise(std::size_t round) {
  constexpr std::array kScales{0, 6, 12, 0, 20, -6};
  point_.set_rest(0);
  for (Point::Variable variable = 0; variable < point_.size(); ++variable) {
    const exact::Domain& domain = point_.domain(variable);
    const Number scale = std::ldexp(Number{1}, random_() % 2 == 0 ? kScales.at(round % kScales.size()) : 0);
    const Number least = std::max(domain.least(), std::min(-scale, domain.greatest() - 2 * scale));
    const Number greatest = std::min(domain.greatest(), least + 2 * scale);
    point_.set(variable, std::lerp(least, greatest, std::ldexp(static_cast<Number>(random_()), -64)));
  }
}

Number Scatter::between(std::int64_t least, std::int64_t greatest) {
  return static_cast<Number>(least + static_cast<std::int64_t>(random_() % (greatest - least + 1)));
}

Number Scatter::number(std::size_t kind, Point::Variable variable) {
  const exact::Domain& domain = point_.domain(variable);
  const bool is_word = point_.term(variable).sort() == term::Sort::word;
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

}  // namespace kerneq::witness
