// The values that an element of a tensor may take in a witness: those that its type holds, within its bounds.
#pragma once

#include "base/types.h"
#include "kerneq/spec.h"

namespace kerneq::exact {

class Domain {
 public:
  /// An inexact bound is taken as exclusive, which is right for either reading of it.
  explicit Domain(const Tensor& tensor);

  [[nodiscard]] bool empty() const { return least_ > greatest_; }
  [[nodiscard]] bool is_of_integers() const { return !is_float(type_); }
  [[nodiscard]] Number least() const { return least_; }
  [[nodiscard]] Number greatest() const { return greatest_; }
  [[nodiscard]] bool contains(Number value) const { return !empty() && nearest(value) == value; }
  [[nodiscard]] Number nearest(Number value) const;
  /// The next member above (`direction` 1) or below (-1) a member, or the member itself at the end.
  [[nodiscard]] Number next(Number member, int direction) const;
  /// `value` if it is a member, and otherwise a member near it that is easy to read.
  [[nodiscard]] Number plain(Number value) const;

 private:
  [[nodiscard]] Number step(Number held, int direction) const;
  [[nodiscard]] Number inside(const Bound& bound, int direction) const;

  Type type_;
  Number least_;
  Number greatest_;
};

}  // namespace kerneq::exact
