#include "exec/instructions/drift_rules.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace kerneq::exec {
namespace {

using term::Op;

constexpr unsigned kMostDivisorBits = 60;
constexpr std::int64_t kFewestTurnsBetweenCrossings = 256;
constexpr __int128_t kUnbounded = __int128_t{1} << 100U;

bool is_bitwise(Op op) { return op == Op::word_and || op == Op::word_or || op == Op::word_xor; }

}  // namespace

std::pair<__int128_t, __int128_t> DriftRules::extremes(const Drifting& x, bool is_signed) const {
  // Flipping the sign bit makes the unsigned order the signed one.
  const std::uint64_t flip = is_signed ? std::uint64_t{1} << (width_ - 1) : 0;
  std::uint64_t least = ~std::uint64_t{0};
  std::uint64_t most = 0;
  for (const Strand strand : strands_) {
    least = std::min(least, x.view.bits(strand) ^ flip);
    most = std::max(most, x.view.bits(strand) ^ flip);
  }
  return {__int128_t{least} - flip, __int128_t{most} - flip};
}

std::optional<std::uint64_t> DriftRules::constant(const Drifting& x) const {
  return x.drift == Drift::none ? x.view.common_bits(strands_) : std::nullopt;
}

void DriftRules::forbid_wrap(const Drifting& x, bool is_signed) {
  if (x.drift == Drift::none) return;
  const __int128_t lowest = is_signed ? -(__int128_t{1} << (width_ - 1)) : 0;
  const auto [least, most] = extremes(x, is_signed);
  drifts_.confine(x.drift, lowest - least, lowest + low_mask(width_) - most);
}

std::optional<Drift> DriftRules::linear(Op op, const Drifting& x, const Drifting& y) {
  if (op == Op::word_add || op == Op::word_subtract)
    return drifts_.combine(x.drift, op == Op::word_add ? 1 : -1, y.drift);
  const auto factor = op == Op::word_multiply || op == Op::shift_left ? constant(y) : std::nullopt;
  if (!factor) return std::nullopt;
  if (op == Op::word_multiply) return drifts_.combine(Drift::none, sign_extend(*factor, width_), x.drift);
  return drifts_.combine(Drift::none, *factor < width_ ? static_cast<std::int64_t>(std::uint64_t{1} << *factor) : 0,
                         x.drift);
}

/// The drift of floor(x / divisor), guarded so that every strand crosses a multiple of the divisor where it does here.
/// The registers that hold one tile's indices get one quotient, so that their addresses move with one column.
Drift DriftRules::quotient(const Drifting& x, bool is_signed, std::int64_t divisor) {
  const auto remainder_of = [&](std::uint64_t bits) {
    if (!is_signed) return static_cast<std::int64_t>(bits % static_cast<std::uint64_t>(divisor));
    const std::int64_t truncated = sign_extend(bits, width_) % divisor;
    return truncated < 0 ? truncated + divisor : truncated;
  };
  const bool by_thread = drifts_.division == Drifts::Division::by_thread;
  const std::uint64_t own = x.view.bits(strands_.front());
  const auto [least, most] = extremes(x, is_signed);
  const auto spread = static_cast<std::uint64_t>(most - least);
  const std::int64_t shared = remainder_of(by_thread ? own : drifts_.first_dividend(x.drift, divisor, own, spread));
  // A loop that seldom crosses a multiple is summarised from one to the next, where its addresses are linear.
  const Drift crossing = drifts_.without_turns(x.drift, [&](const atom::Turn& /*turn*/, std::int64_t gain) {
    return gain > 0 && gain <= divisor / kFewestTurnsBetweenCrossings;
  });
  const Drift result = crossing == Drift::none ? Drift::none : drifts_.make(atom::Quotient{crossing, shared, divisor});
  const Drift rest = drifts_.combine(x.drift, -divisor, result);
  for (const Strand strand : rest != Drift::none ? strands_ : Strands()) {
    const std::int64_t remainder = remainder_of(x.view.bits(strand));
    drifts_.confine(rest, -remainder, divisor - 1 - remainder);
    if (remainder != shared && !by_thread) drifts_.division = Drifts::Division::together;
  }
  return result;
}

Drift DriftRules::low_bits(const Drifting& x, unsigned count) {
  if (count >= width_) return x.drift;
  if (drifts_.zero_bits(x.drift) >= count) return Drift::none;
  const std::int64_t divisor = std::int64_t{1} << count;
  return drifts_.combine(x.drift, -divisor, quotient(x, false, divisor));
}

std::optional<Drift> DriftRules::divided(Op op, const Drifting& x, const Drifting& y) {
  const bool shifts = op == Op::shift_right_unsigned || op == Op::shift_right_signed;
  const bool divides = op == Op::divide_unsigned || op == Op::divide_signed;
  const auto amount =
      shifts || divides || op == Op::remainder_unsigned || op == Op::remainder_signed ? constant(y) : std::nullopt;
  if (!amount) return std::nullopt;
  const bool is_signed = op == Op::shift_right_signed || op == Op::divide_signed || op == Op::remainder_signed;
  if (shifts) {
    if (*amount == width_ - 1) {  // the sign
      const std::uint64_t zero = 0;
      const Tag plain;
      keep_order(true, x, {View(&zero, 0, &plain, 0)});
      return Drift::none;
    }
    if (*amount >= std::min(width_, kMostDivisorBits)) return std::nullopt;
    forbid_wrap(x, is_signed);
    return quotient(x, is_signed, std::int64_t{1} << *amount);
  }
  const __int128_t divisor = number(y, strands_.front(), is_signed);
  const __int128_t least = extremes(x, is_signed).first;
  if (divisor <= 0 || divisor >> kMostDivisorBits != 0 || least < 0) return std::nullopt;
  forbid_wrap(x, is_signed);
  drifts_.confine(x.drift, -least, kUnbounded);  // signed division rounds down only from here up
  const Drift result = quotient(x, is_signed, static_cast<std::int64_t>(divisor));
  return divides ? result : drifts_.combine(x.drift, -static_cast<std::int64_t>(divisor), result);
}

/// The drift of x & mask, if the mask is a few runs of ones.
std::optional<Drift> DriftRules::fields(const Drifting& x, std::uint64_t mask) {
  constexpr int kMostEdges = 6;
  const std::uint64_t edges = (mask ^ (mask << 1U)) & low_mask(width_);
  if (std::popcount(edges) > kMostEdges || edges >> kMostDivisorBits != 0) return std::nullopt;
  Drift total = mask >> (width_ - 1) != 0 ? x.drift : Drift::none;
  for (std::uint64_t rest = edges; rest != 0; rest &= rest - 1) {
    const unsigned edge = std::countr_zero(rest);
    total = drifts_.combine(total, (mask >> edge & 1U) != 0 ? -1 : 1, low_bits(x, edge));
  }
  return total;
}

std::optional<Drift> DriftRules::masked(Op op, const Drifting& x, const Drifting& mask) {
  if (!is_bitwise(op) || mask.drift != Drift::none) return std::nullopt;
  // The drift leaves the bits below `steady` alone. If the mask is the same above them, it passes or stops the drift.
  const unsigned steady = std::min(drifts_.zero_bits(x.drift), width_);
  const auto above_is = [&](std::uint64_t bits) {
    return std::ranges::all_of(
        strands_, [&](Strand strand) { return ((mask.view.bits(strand) ^ bits) & ~low_mask(steady)) == 0; });
  };
  if (above_is(0)) return op == Op::word_and ? Drift::none : x.drift;
  if (above_is(low_mask(width_))) {
    return op == Op::word_or ? Drift::none : drifts_.combine(Drift::none, op == Op::word_and ? 1 : -1, x.drift);
  }
  if (const auto bits = constant(mask)) {
    // x | m is x + m - (x & m), and x ^ m is x + m - 2 (x & m).
    if (const auto under = fields(x, *bits))
      return op == Op::word_and ? *under : drifts_.combine(x.drift, op == Op::word_or ? -1 : -2, *under);
  }
  return std::nullopt;
}

/// Compilers write a sum as `or` where one part is a remainder, and the other has zeros in its place.
std::optional<Drift> DriftRules::disjoint(Op op, const Drifting& x, const Drifting& y) {
  if (op != Op::word_or && op != Op::word_xor) return std::nullopt;
  for (const auto& [low, high] : {std::tie(x, y), std::tie(y, x)}) {
    std::uint64_t ones = 0;
    for (const Strand strand : strands_) ones |= high.view.bits(strand);
    const unsigned room = std::min<unsigned>(std::countr_zero(ones), drifts_.zero_bits(high.drift));
    if (room == 0 || room >= width_ || !drifts_.is_periodic(low.drift)) continue;
    const auto [least, most] = extremes(low, false);
    if (most > low_mask(room)) continue;
    drifts_.confine(low.drift, -least, low_mask(room) - most);
    return drifts_.combine(x.drift, 1, y.drift);
  }
  return std::nullopt;
}

/// It is enough to hold still the bits that the mask reaches.
std::optional<Drift> DriftRules::steadied(Op op, const Drifting& x, const Drifting& mask) {
  if (!is_bitwise(op) || mask.drift != Drift::none) return std::nullopt;
  const unsigned reach = std::bit_width(static_cast<std::uint64_t>(extremes(mask, false).second));
  if (reach >= std::min(width_, kMostDivisorBits)) return std::nullopt;
  drifts_.align(x.drift, std::uint64_t{1} << reach);
  return op == Op::word_and ? Drift::none : x.drift;
}

/// If the strands agree wherever the drifts can reach, one of them speaks for all.
std::optional<Drift> DriftRules::uniform(Op op, const Drifting& x, const Drifting& y) {
  const std::uint64_t reached =
      is_bitwise(op) ? ~low_mask(std::min(drifts_.zero_bits(x.drift), drifts_.zero_bits(y.drift))) : ~std::uint64_t{0};
  const auto values = [&](Strand strand) {
    return std::array{x.view.bits(strand) & reached, y.view.bits(strand) & reached};
  };
  const auto first = values(strands_.front());
  if (!std::ranges::all_of(strands_, [&](Strand strand) { return values(strand) == first; })) return std::nullopt;
  return drifts_.make(atom::Operation{op, width_, first, {x.drift, y.drift}});
}

void DriftRules::keep_order(bool is_signed, const Drifting& x, const Drifting& y) {
  forbid_wrap(x, is_signed);
  forbid_wrap(y, is_signed);
  if (x.drift != Drift::none && y.drift != Drift::none) {  // so that their difference cannot wrap either
    constexpr __int128_t kRoomy = __int128_t{1} << 61U;
    for (const Drift drift : {x.drift, y.drift}) drifts_.confine(drift, -kRoomy, kRoomy);
  }
  __int128_t low = -kUnbounded;
  __int128_t high = kUnbounded;
  for (const Strand strand : strands_) {
    const __int128_t gap = number(y, strand, is_signed) - number(x, strand, is_signed);
    if (gap > 0) high = std::min(high, gap - 1);
    if (gap <= 0) low = std::max(low, gap);
  }
  if (x.drift == Drift::none) return drifts_.confine(y.drift, -high, -low);
  drifts_.confine(drifts_.combine(x.drift, -1, y.drift), low, high);
}

void DriftRules::keep_equality(const Drifting& x, const Drifting& y) {
  const Drift difference = drifts_.combine(x.drift, -1, y.drift);
  std::uint64_t nearest_above = low_mask(width_);
  std::uint64_t nearest_below = low_mask(width_);
  for (const Strand strand : strands_) {
    const std::uint64_t gap = y.view.bits(strand) - x.view.bits(strand);
    nearest_above = std::min(nearest_above, gap & low_mask(width_));
    nearest_below = std::min(nearest_below, -gap & low_mask(width_));
  }
  if (nearest_above == 0) return drifts_.pin(difference);
  // One CTA that is singled out, as by `ctaid == 1`, need not part those before it from those after it.
  if (difference != Drift::none && ((nearest_above + nearest_below) & low_mask(width_)) == 0 &&
      drifts_.precedes_turns(difference)) {
    return drifts_.pin(drifts_.make(atom::Operation{Op::word_equal, width_, {0, nearest_above}, {difference}}));
  }
  drifts_.confine(difference, 1 - __int128_t{nearest_below}, __int128_t{nearest_above} - 1);
}

Drift DriftRules::result(Op op, const Drifting& x, const Drifting& y) {
  if (x.drift == Drift::none && (is_bitwise(op) || op == Op::word_multiply)) return result(op, y, x);
  if (op == Op::word_equal) {
    keep_equality(x, y);
    return Drift::none;
  }
  if (op == Op::less_unsigned || op == Op::less_signed) {
    keep_order(op == Op::less_signed, x, y);
    return Drift::none;
  }
  for (const auto rule : {&DriftRules::linear, &DriftRules::divided, &DriftRules::masked, &DriftRules::disjoint,
                          &DriftRules::uniform, &DriftRules::steadied}) {
    if (const auto drift = (this->*rule)(op, x, y)) return *drift;
  }
  drifts_.pin(x.drift);
  drifts_.pin(y.drift);
  return Drift::none;
}

}  // namespace kerneq::exec
