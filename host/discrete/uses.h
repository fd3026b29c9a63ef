// Says in which readings each stamped term is used. This is where "rounding decides something discrete" is defined.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <optional>
#include <vector>

#include "term/cone.h"

namespace kerneq::discrete {

using Position = term::Cone::Position;

/// A term over the reals, or as the machine holds it.
enum Reading : std::uint8_t { kExact, kHeld };

struct Root {
  term::TermId term;
  Reading reading;
};

/// The operations that are compared on the way to an address or an integer, in the templates seen so far, by their
/// stamps. A later launch has copies of their terms, and no note of that.
using ComparedStamps = absl::flat_hash_set<std::uint64_t>;

/// The format, if the term is a rounded sum with a magic constant in it.
[[nodiscard]] std::optional<Type> rounded_by_magic(const term::Store& store, term::TermId real);

class Uses {
 public:
  /// Where one program rounds to bf16 with a mask, every rounding to that format counts.
  Uses(const term::Store& store, std::span<const Root> roots, term::Sensitivities sensitivities,
       ComparedStamps& compared);

  [[nodiscard]] const term::Cone& cone() const { return cone_; }
  [[nodiscard]] bool needs_value(Position position, Reading reading) const { return needs_[position].value[reading]; }
  [[nodiscard]] bool needs_sign(Position position, Reading reading) const { return needs_[position].sign[reading]; }
  [[nodiscard]] Reading reading_of_operand(Position user, std::size_t operand, Reading of_user) const;
  [[nodiscard]] Reading reading_of_sign(Position real, Reading of_user) const {
    return needs_[real].has_decisive_sign ? kHeld : of_user;
  }
  /// Whether the term divides by something whose zero may be -0, and that counts.
  [[nodiscard]] bool has_signed_pole(Position position, Reading reading) const;
  /// The float whose sign bit the term is, if it is one.
  [[nodiscard]] std::optional<Position> sign_tested_by(Position position) const;

 private:
  struct Needs {
    std::array<bool, 2> value{};
    std::array<bool, 2> sign{};
    bool is_integral = false;        ///< made of integers from data and of constants alone
    bool is_decisive = false;        ///< the operand of something discrete, or under one
    bool has_decisive_sign = false;  ///< its sign bit leads to an address
    bool has_signed_pole = false;    ///< over the reals
  };

  void mark_noted_words(ComparedStamps& compared);
  [[nodiscard]] bool decides(Position user, std::size_t operand) const;
  [[nodiscard]] bool is_integral(Position position) const;
  void pass_down(Position position, Reading reading);

  const term::Store& store_;
  term::Cone cone_;
  bool counts_bf16_;
  std::vector<Needs> needs_;
};

}  // namespace kerneq::discrete
