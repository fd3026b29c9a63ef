#include "plain/affine.h"

#include <algorithm>

#include "base/types.h"

namespace kerneq::plain {
namespace {

constexpr Wide kBoundless = Wide{1} << 120;
/// Below this in size, a factor times one of a ceiling does not wrap.
constexpr std::int64_t kSmall = std::int64_t{1} << 31;

std::int64_t multiply_add(std::int64_t a, std::int64_t b, std::int64_t c) {
  return static_cast<std::int64_t>(Wide{a} * b + c);
}

bool is_small(const Affine& sum) {
  const auto fits = [](std::int64_t number) { return number > -kSmall && number < kSmall; };
  return fits(sum.constant) && std::ranges::all_of(sum.terms, fits, &Affine::Term::factor);
}

}  // namespace

Wide floor_divide(Wide dividend, Wide divisor) { return dividend / divisor - (dividend % divisor < 0 ? 1 : 0); }

std::int64_t Affine::factor(Atom atom) const {
  const auto found = std::ranges::find(terms, atom, &Term::atom);
  return found == terms.end() ? 0 : found->factor;
}

Affine Affine::plus(const Affine& other, std::int64_t times) const {
  Affine sum{multiply_add(other.constant, times, constant), terms};
  for (const Term& term : other.terms) {
    auto place = std::ranges::lower_bound(sum.terms, term.atom, {}, &Term::atom);
    if (place == sum.terms.end() || place->atom != term.atom) place = sum.terms.insert(place, {term.atom, 0});
    place->factor = multiply_add(term.factor, times, place->factor);
    if (place->factor == 0) sum.terms.erase(place);
  }
  return sum;
}

Affine Affine::with(Atom atom, const Affine& value) const { return plus(value.plus(of(atom), -1), factor(atom)); }

Affine Affine::wrapped(unsigned width) const {
  Affine low{sign_extend(constant, width)};
  for (const Term& term : terms) {
    if (const std::int64_t kept = sign_extend(term.factor, width); kept != 0) low.terms.push_back({term.atom, kept});
  }
  return low;
}

std::optional<Affine> Affine::over(std::int64_t divisor) const {
  Affine quotient{static_cast<std::int64_t>(floor_divide(constant, divisor))};
  for (const Term& term : terms) {
    if (term.factor % divisor != 0) return std::nullopt;
    quotient.terms.push_back({term.atom, term.factor / divisor});
  }
  return quotient;
}

Wide Ranges::highest(const Affine& sum) const {
  if (sum.is_constant()) return sum.constant == INT64_MIN ? kBoundless : sum.constant;
  Affine rest = sum;
  const auto [atom, factor] = rest.terms.back();
  rest.terms.pop_back();
  const auto found = ranges_.find(atom);
  // The least number is its own negation, so `lowest` could not tell it from the greatest.
  if (found == ranges_.end() || factor == INT64_MIN) return kBoundless;
  const Range& range = found->second;
  Wide most = highest(rest) + Wide{factor} * (factor > 0 ? range.high : range.low);
  for (const Affine& ceiling : range.ceilings) {
    if (factor > 0 && is_small(sum) && is_small(ceiling)) most = std::min(most, highest(rest.plus(ceiling, factor)));
  }
  return most;
}

std::optional<Affine> Ranges::as_integer(const Affine& bits, unsigned width, bool is_signed) const {
  const Affine sum = bits.wrapped(width);
  const Wide period = Wide{1} << width;
  const Wide least = is_signed ? -period / 2 : 0;
  const Wide shift = -floor_divide(lowest(sum) - least, period) * period;
  if (highest(sum) + shift >= least + period || (width == 64 && shift != 0)) return std::nullopt;
  if (shift > INT64_MAX / 2 || shift < INT64_MIN / 2) return std::nullopt;
  return sum.plus(static_cast<std::int64_t>(shift));
}

}  // namespace kerneq::plain
