// What a term evaluates to at one point.
//
// `unknown` is a value too: it says that the evaluator cannot tell, and is never a guess.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "decide/exact/rational.h"
#include "term/ball.h"

namespace kerneq::exact {

using term::Ball;
using term::Precision;

class Value {
 public:
  enum class Kind : std::uint8_t { rational, ball, infinity, nan, word, truth, unknown };

  /// Unknown.
  Value() = default;
  explicit Value(Rational value) : rational_(std::move(value)), kind_(Kind::rational) {}
  /// Rational if the ball is one short number, and unknown if it is unbounded.
  explicit Value(Ball value);
  /// Any `Number`.
  [[nodiscard]] static Value of(Number value);
  /// The infinity with that sign.
  [[nodiscard]] static Value pole(int sign) { return {Kind::infinity, sign < 0 ? kNegative : 0}; }
  [[nodiscard]] static Value nan() { return {Kind::nan, 0}; }
  [[nodiscard]] static Value word(std::uint64_t bits) { return {Kind::word, bits}; }
  [[nodiscard]] static Value truth(std::optional<bool> holds) {
    return holds ? Value(Kind::truth, *holds ? 1 : 0) : Value();
  }

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_known() const { return kind_ != Kind::unknown; }
  [[nodiscard]] bool is_rational() const { return kind_ == Kind::rational; }
  [[nodiscard]] bool is_finite() const { return kind_ == Kind::rational || kind_ == Kind::ball; }
  [[nodiscard]] bool is_zero() const { return is_rational() && rational_.is_zero(); }
  [[nodiscard]] bool is_nan() const { return kind_ == Kind::nan; }
  [[nodiscard]] bool is_infinite() const { return kind_ == Kind::infinity; }
  [[nodiscard]] bool is_true() const { return kind_ == Kind::truth && bits_ != 0; }
  [[nodiscard]] bool is_false() const { return kind_ == Kind::truth && bits_ == 0; }

  /// Of a rational.
  [[nodiscard]] const Rational& rational() const { return rational_; }
  /// Of a ball.
  [[nodiscard]] const Ball& ball() const { return *ball_; }
  /// Of a finite real.
  [[nodiscard]] Ball enclosure(Precision precision) const { return ball_ ? *ball_ : Ball(rational_.get(), precision); }
  /// Of a word.
  [[nodiscard]] std::uint64_t bits() const { return bits_; }
  /// -1, 0 or 1. None for NaN, and for a ball around 0.
  [[nodiscard]] std::optional<int> sign() const;
  /// A nearby number, for guidance only. Words count as unsigned; NaN if the value is unknown.
  [[nodiscard]] Number approximate() const;
  /// Whether both are certainly one value: a ball is identical only to its own copies.
  [[nodiscard]] bool identical(const Value& other) const {
    return kind_ == other.kind_ && is_known() && bits_ == other.bits_ && ball_ == other.ball_ &&
           rational_ == other.rational_;
  }
  /// An integer, a fraction, a decimal with that many digits, "inf", "-inf" or "nan".
  [[nodiscard]] std::string str(int digits = 9) const;

 private:
  static constexpr std::uint64_t kNegative = 1;

  Value(Kind kind, std::uint64_t bits) : bits_(bits), kind_(kind) {}

  Rational rational_;
  std::shared_ptr<const Ball> ball_;
  std::uint64_t bits_ = 0;
  Kind kind_ = Kind::unknown;
};

}  // namespace kerneq::exact
