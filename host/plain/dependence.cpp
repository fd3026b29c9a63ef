// Banerjee's bounds, joined with the GCD test. In `y[(b * T + t) * C + i]`, two turns of the loop over t are C to
// (T - 1) * C apart. The smaller terms, here i, blur that by less than C, and the larger ones add multiples of T * C,
// so the distance is never 0.
#include "plain/dependence.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace kerneq::plain {
namespace {

/// An offset, without its multiples of a period.
struct Parts {
  Affine small;
  std::int64_t period = 0;  ///< 0 for none
};

Parts parts_of(const Affine& offset, std::int64_t least_large) {
  Parts parts{{offset.constant}};
  for (const Affine::Term& term : offset.terms) {
    if (std::abs(term.factor) < least_large) {
      parts.small.terms.push_back(term);
    } else {
      parts.period = std::gcd(parts.period, term.factor);
    }
  }
  return parts;
}

/// Takes both to move by `stride` from turn to turn. What is left of that counts among their other terms.
bool are_apart_by(const Access& a, const Access& b, std::int64_t stride, const Loop& loop, const Ranges& ranges) {
  const Affine rest_of_a = a.offset.plus(Affine::of(loop.counter()), -stride);
  const Affine rest_of_b = b.offset.plus(Affine::of(loop.counter()), -stride);
  std::set<std::int64_t> cuts{INT64_MAX};
  for (const Affine* rest : {&rest_of_a, &rest_of_b}) {
    for (const Affine::Term& term : rest->terms) cuts.insert(std::abs(term.factor));
  }
  const Wide nearest = std::abs(stride);
  const Wide farthest = nearest * (loop.most_turns - 1);
  return std::ranges::any_of(cuts, [&](std::int64_t cut) {
    const Parts left = parts_of(rest_of_a, cut);
    const Parts right = parts_of(rest_of_b, cut);
    const std::int64_t period = std::gcd(left.period, right.period);
    // From a byte of b to one of a.
    const Wide low = ranges.lowest(left.small) - ranges.highest(right.small) - (b.bytes - 1);
    const Wide high = ranges.highest(left.small) + (a.bytes - 1) - ranges.lowest(right.small);
    const auto meets = [&](Wide from, Wide to) {
      return period == 0 ? from <= 0 && to >= 0 : floor_divide(to, period) * period >= from;
    };
    return !meets(low + nearest, high + farthest) && !meets(low - farthest, high - nearest);
  });
}

}  // namespace

bool are_apart(std::span<const Access> accesses, const Loop& loop, const Ranges& ranges) {
  if (loop.most_turns == 1) return true;
  std::set<std::int64_t> strides;
  for (const Access& access : accesses) {
    const auto is_huge = [](const Affine::Term& term) { return term.factor / Ranges::kLargest != 0; };
    if (std::ranges::any_of(access.offset.terms, is_huge)) return false;
    strides.insert(access.offset.factor(loop.counter()));
    // In `for (j = i + 1; j < n; ++j) y[i * n + j]` the first element moves by n + 1, and the last by n.
    for (const Affine::Term& term : access.offset.terms) {
      for (const Affine& ceiling : ranges.ceilings(term.atom))
        strides.insert(access.offset.with(term.atom, ceiling).factor(loop.counter()));
    }
  }
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const auto parts = [&](std::int64_t stride) {
        return are_apart_by(accesses[i], accesses[j], stride, loop, ranges);
      };
      if ((accesses[i].is_store || accesses[j].is_store) && !std::ranges::any_of(strides, parts)) return false;
    }
  }
  return true;
}

}  // namespace kerneq::plain
