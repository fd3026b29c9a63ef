#include "decide/prove/maximum.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "decide/prove/expand.h"
#include "decide/prove/functions.h"
#include "decide/prove/sums.h"

namespace kerneq::prove {
namespace {

using Members = std::vector<Polynomial>;

/// The operands of the maximum of that kind in `x`, times the rest of `x`, if that rest is not negative.
std::optional<std::vector<Form>> scaled_members(Algebra& algebra, Form x, Kind kind) {
  std::optional<AtomId> inner;
  Factors others;
  for (const Factor factor : algebra.factors(x.monomial)) {
    if (!inner && algebra[factor.atom].kind == kind && factor.exponent.is(1)) {
      inner = factor.atom;
    } else {
      others.push_back(factor);
    }
  }
  if (!inner) return std::nullopt;
  const Form scale = algebra.product(std::move(others), x.coefficient);
  if (!algebra.range(scale).nonnegative()) return std::nullopt;
  std::vector<Form> members;
  for (const Form member : algebra[*inner].operands) members.push_back(algebra.multiply(member, scale));
  return members;
}

/// Adds the polynomial, or its alternatives if it is one maximum, scaled and shifted.
void splice(Algebra& algebra, Polynomial polynomial, Members& members) {
  const auto has_maximum = [&](Form x) {
    return std::ranges::any_of(algebra.factors(x.monomial),
                               [&](Factor f) { return algebra[f.atom].kind == Kind::maximum; });
  };
  const auto place = std::ranges::find_if(polynomial, has_maximum);
  const bool alone = std::ranges::count_if(polynomial, has_maximum) == 1;
  const auto inner = alone ? scaled_members(algebra, *place, Kind::maximum) : std::nullopt;
  if (!inner) return members.push_back(std::move(polynomial));
  for (const Form member : *inner) {
    *place = member;
    members.push_back(expand(algebra, polynomial, Depth::maxima));
  }
}

Members gather(Algebra& algebra, AtomId lazy) {
  Members members;
  absl::flat_hash_set<Form> seen;
  for (std::vector<Form> stack{algebra.form(lazy)}; !stack.empty();) {
    const Form top = stack.back();
    stack.pop_back();
    if (!seen.insert(top).second) continue;
    if (const auto inner = scaled_members(algebra, top, Kind::lazy_max)) {
      stack.insert(stack.end(), inner->begin(), inner->end());
    } else {
      splice(algebra, expand(algebra, top, Depth::maxima), members);
    }
  }
  std::ranges::sort(members);
  members.erase(std::unique(members.begin(), members.end()), members.end());
  return members;
}

void drop_dominated(Algebra& algebra, Members& members) {
  std::vector<Interval> ranges;
  for (const Polynomial& member : members) ranges.push_back(algebra.range(member));
  const auto best = std::ranges::max_element(ranges, {}, [](const Interval& x) { return std::pair(x.low, x.high); });
  Members kept;
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (&ranges[i] == &*best || ranges[i].high > best->low) kept.push_back(std::move(members[i]));
  }
  members = std::move(kept);
}

/// Takes out the summands that all members have, and returns them.
Polynomial take_shift(Members& members) {
  Polynomial common = members.front();
  for (const Polynomial& member : members) {
    std::erase_if(common, [&](Form x) { return !std::ranges::binary_search(member, x); });
  }
  for (Polynomial& member : members) {
    std::erase_if(member, [&](Form x) { return std::ranges::binary_search(common, x); });
  }
  return common;
}

/// The positive factors that all summands have, times the largest coefficient.
Form common_scale(Algebra& algebra, const Members& members) {
  Scalars& scalars = algebra.scalars();
  std::optional<std::vector<Factor>> common;
  Scalar largest;
  for (const Polynomial& member : members) {
    for (const Form summand : member) {
      const auto factors = algebra.factors(summand.monomial);
      if (!common) common.emplace(factors.begin(), factors.end());
      std::erase_if(*common, [&](Factor f) { return std::ranges::find(factors, f) == factors.end(); });
      if (const Scalar size = scalars.magnitude(summand.coefficient); scalars.less(largest, size)) largest = size;
    }
  }
  std::erase_if(*common, [&](Factor factor) { return !algebra.range(factor).positive(); });
  return algebra.product(Factors(common->begin(), common->end()), largest);
}

bool is_exponential(Algebra& algebra, Form x) {
  return x.coefficient.is(1) && std::ranges::all_of(algebra.factors(x.monomial), [&](Factor factor) {
           return algebra[factor.atom].kind == Kind::exponential;
         });
}

/// max(exp(a), exp(b)) is exp(max(a, b)), which cancels the shift of a softmax.
Form of_exponentials(Algebra& algebra, std::span<const Form> set) {
  Form greatest = log(algebra, set.front());
  for (const Form member : set.subspan(1)) greatest = maximum(algebra, greatest, log(algebra, member));
  return exp(algebra, canonical(algebra, greatest));
}

/// Of two or more members that differ.
Form of_set(Algebra& algebra, Members members) {
  const Form scale = common_scale(algebra, members);
  const Form inverse = algebra.raise(scale, -1);
  std::vector<Form> set;
  for (Polynomial& member : members) {
    for (Form& summand : member) summand = algebra.multiply(summand, inverse);
    set.push_back(pack(algebra, algebra.collect(std::move(member))));
  }
  std::ranges::sort(set);
  if (set.size() == 2 && set[0] == algebra.negate(set[1])) return algebra.multiply(scale, absolute(algebra, set[0]));
  if (std::ranges::all_of(set, [&](Form x) { return is_exponential(algebra, x); }))
    return algebra.multiply(scale, of_exponentials(algebra, set));
  return algebra.multiply(scale, algebra.form(algebra.intern(Kind::maximum, set)));
}

}  // namespace

Form maximum(Algebra& algebra, Form x, Form y) {
  const Interval left = algebra.range(x);
  const Interval right = algebra.range(y);
  if (x == y || left.low >= right.high) return x;
  if (right.low >= left.high) return y;
  return algebra.form(algebra.intern(Kind::lazy_max, std::array{std::min(x, y), std::max(x, y)}));
}

Form resolve_maximum(Algebra& algebra, AtomId lazy) {
  Members members = gather(algebra, lazy);
  drop_dominated(algebra, members);
  Polynomial result = take_shift(members);
  drop_dominated(algebra, members);
  if (members.size() == 1) {
    result.insert(result.end(), members[0].begin(), members[0].end());
  } else {
    result.push_back(of_set(algebra, std::move(members)));
  }
  return pack(algebra, algebra.collect(std::move(result)));
}

}  // namespace kerneq::prove
