// Says where a float is -0, by the rules of IEEE 754, as a condition on terms that have one zero.
//
// An input has a hidden tensor of flags beside it. Its element is -0 where it is 0 and its flag is 1.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "discrete/uses.h"
#include "exec/grid/template.h"

namespace kerneq::discrete {

/// For one reading of the terms of a cone.
class Zeros {
 public:
  /// `values` has the image of each position in the store of `made`.
  Zeros(const term::Store& source, exec::Template& made, const term::Cone& cone,
        const std::vector<term::TermId>& values)
      : source_(source),
        made_(made),
        store_(made.store),
        cone_(cone),
        values_(values),
        minus_zeros_(cone.size(), term::kFalse) {}

  /// For a position that has its value, and whose operands have been found. A value that `is_held` may underflow.
  void find(Position position, bool is_held);
  [[nodiscard]] term::TermId is_minus_zero(Position position) const { return minus_zeros_[position]; }
  /// The condition that the sign bit is set. No NaN has one.
  [[nodiscard]] term::TermId sign(Position position);
  /// The condition that the value is an odd integer.
  [[nodiscard]] term::TermId is_odd(Position position);

 private:
  [[nodiscard]] term::TermId is_zero(Position position);
  [[nodiscard]] term::TermId flag_of(Position input);
  [[nodiscard]] term::TermId sign_at_zero(Position position);
  [[nodiscard]] term::TermId of_stamp(Position position, bool is_held);
  [[nodiscard]] std::optional<Position> sole_argument(Position call) const;

  const term::Store& source_;
  exec::Template& made_;
  term::Store& store_;
  const term::Cone& cone_;
  const std::vector<term::TermId>& values_;
  std::vector<term::TermId> minus_zeros_;
};

}  // namespace kerneq::discrete
