// An interval that encloses a real number, and owns its Arb handle.
#pragma once

#include <flint/flint.h>
#include <flint/fmpq.h>

// Arb is part of FLINT from version 3 on.
#if __FLINT_VERSION >= 3
#include <flint/arb.h>
#include <flint/arb_hypgeom.h>
#else
#include <arb.h>
#include <arb_hypgeom.h>
#endif

namespace kerneq::term {

/// Bits in the midpoint of a ball.
using Precision = long;

class Ball {
 public:
  Ball() { arb_init(&value_); }
  explicit Ball(double value) : Ball() { arb_set_d(&value_, value); }
  Ball(const fmpq* value, Precision precision) : Ball() { arb_set_fmpq(&value_, value, precision); }
  Ball(const Ball& other) : Ball() { arb_set(&value_, &other.value_); }
  Ball(Ball&& other) noexcept : Ball() { arb_swap(&value_, &other.value_); }
  Ball& operator=(Ball other) noexcept {
    arb_swap(&value_, &other.value_);
    return *this;
  }
  ~Ball() { arb_clear(&value_); }

  [[nodiscard]] arb_ptr get() { return &value_; }
  [[nodiscard]] arb_srcptr get() const { return &value_; }

 private:
  arb_struct value_;
};

}  // namespace kerneq::term
