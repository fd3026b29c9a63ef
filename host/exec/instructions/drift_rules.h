// The drift of the result of an operation on concrete words, and the guards that make it right in every instance.
//
// Pinning the operands is always right. Each rule here is a case in which less will do.
#pragma once

#include "exec/cta/registers.h"

namespace kerneq::exec {

/// A concrete operand that has one drift in all the strands at hand.
struct Drifting {
  View view;
  Drift drift = Drift::none;
};

class DriftRules {
 public:
  DriftRules(Drifts& drifts, Strands strands, unsigned width) : drifts_(drifts), strands_(strands), width_(width) {}

  [[nodiscard]] Drift result(term::Op op, const Drifting& x, const Drifting& y);
  /// For a sum, a difference, or a multiple of `x`. It looks at no value but a factor.
  [[nodiscard]] std::optional<Drift> linear(term::Op op, const Drifting& x, const Drifting& y);
  /// Guards that the operand, as a signed or an unsigned number, is its value here plus its drift.
  void forbid_wrap(const Drifting& x, bool is_signed);

 private:
  [[nodiscard]] __int128_t number(const Drifting& x, Strand strand, bool is_signed) const {
    return is_signed ? __int128_t{sign_extend(x.view.bits(strand), width_)} : __int128_t{x.view.bits(strand)};
  }
  [[nodiscard]] std::pair<__int128_t, __int128_t> extremes(const Drifting& x, bool is_signed) const;
  [[nodiscard]] std::optional<std::uint64_t> constant(const Drifting& x) const;

  std::optional<Drift> divided(term::Op op, const Drifting& x, const Drifting& y);
  std::optional<Drift> masked(term::Op op, const Drifting& x, const Drifting& mask);
  std::optional<Drift> disjoint(term::Op op, const Drifting& x, const Drifting& y);
  std::optional<Drift> uniform(term::Op op, const Drifting& x, const Drifting& y);
  std::optional<Drift> steadied(term::Op op, const Drifting& x, const Drifting& mask);
  std::optional<Drift> fields(const Drifting& x, std::uint64_t mask);
  Drift quotient(const Drifting& x, bool is_signed, std::int64_t divisor);
  Drift low_bits(const Drifting& x, unsigned count);
  void keep_order(bool is_signed, const Drifting& x, const Drifting& y);
  void keep_equality(const Drifting& x, const Drifting& y);

  Drifts& drifts_;
  Strands strands_;
  unsigned width_;
};

}  // namespace kerneq::exec
