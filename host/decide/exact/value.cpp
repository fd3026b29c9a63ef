#include "decide/exact/value.h"

#include <cmath>
#include <limits>

namespace kerneq::exact {
namespace {

bool is_short_number(const Ball& ball) {
  constexpr long kBits = 1100;
  const arf_struct* middle = arb_midref(ball.get());
  if (arb_is_exact(ball.get()) == 0) return false;
  if (arf_is_zero(middle) != 0) return true;
  return arf_bits(middle) <= kBits && arf_cmpabs_2exp_si(middle, kBits) < 0 && arf_cmpabs_2exp_si(middle, -kBits) > 0;
}

}  // namespace

Value::Value(Ball value) {
  if (arb_is_finite(value.get()) == 0) return;
  if (is_short_number(value)) {
    kind_ = Kind::rational;
    arf_get_fmpq(rational_.get(), arb_midref(value.get()));
  } else {
    kind_ = Kind::ball;
    ball_ = std::make_shared<const Ball>(std::move(value));
  }
}

Value Value::of(Number value) {
  if (std::isnan(value)) return nan();
  if (std::isinf(value)) return pole(value < 0 ? -1 : 1);
  return Value(Rational::of(value));
}

std::optional<int> Value::sign() const {
  if (is_rational()) return rational_.sign();
  if (is_infinite()) return (bits_ & kNegative) != 0 ? -1 : 1;
  if (!ball_ || arb_contains_zero(ball_->get()) != 0) return std::nullopt;
  return arf_sgn(arb_midref(ball_->get()));
}

Number Value::approximate() const {
  switch (kind_) {
    case Kind::rational: return rational_.approximate();
    case Kind::ball: return arf_get_d(arb_midref(ball_->get()), ARF_RND_NEAR);
    case Kind::infinity: return ((bits_ & kNegative) != 0 ? -1 : 1) * std::numeric_limits<Number>::infinity();
    case Kind::word:
    case Kind::truth: return static_cast<Number>(bits_);
    default: return std::numeric_limits<Number>::quiet_NaN();
  }
}

std::string Value::str(int digits) const {
  switch (kind_) {
    case Kind::rational: return rational_.str();
    case Kind::ball: {
      // Arb leaves out the digits that it cannot vouch for, and of a ball around 0 that is all of them.
      if (!sign()) return "0.0";
      const std::unique_ptr<char, void (*)(void*)> text(
          arb_get_str(ball_->get(), digits, ARB_STR_NO_RADIUS | ARB_STR_MORE), flint_free);
      return text.get();
    }
    case Kind::infinity: return sign() == -1 ? "-inf" : "inf";
    case Kind::nan: return "nan";
    case Kind::word: return std::to_string(bits_);
    case Kind::truth: return is_true() ? "true" : "false";
    default: return "unknown";
  }
}

}  // namespace kerneq::exact
