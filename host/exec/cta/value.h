// What a register or a piece of memory holds in one thread.
#pragma once

#include <bit>
#include <cstdint>

#include "exec/fault.h"
#include "exec/grid/drift.h"
#include "term/term.h"

namespace kerneq::exec {

enum class Kind : std::uint8_t {
  concrete,  ///< the bits themselves, zero above the width
  real,      ///< a real term, in `format`
  rounded,   ///< the same, and the term is an `Op::rounded`
  sum,       ///< an accumulator, in `format`
  word,      ///< a word term
  truth,     ///< a truth term; every symbolic value of one bit is one
};

/// Arithmetic on two pointers gives a value whose allocation only its address can tell.
inline constexpr AllocationId kAnyAllocation{0xffff};

/// Bit-fields keep it in one machine register.
struct alignas(8) Tag {
  Drift drift : 32 = Drift::none;     ///< of a concrete value or a word
  AllocationId allocation : 16 = {};  ///< that a pointer came from
  Kind kind : 8 = Kind::concrete;
  Type format : 8 = Type::f64;

  bool operator==(const Tag& other) const {
    return std::bit_cast<std::uint64_t>(*this) == std::bit_cast<std::uint64_t>(other);
  }
};

struct Value {
  std::uint64_t bits = 0;
  Tag tag;

  [[nodiscard]] bool is_concrete() const { return tag.kind == Kind::concrete; }
  [[nodiscard]] bool is_float() const { return tag.kind >= Kind::real && tag.kind <= Kind::sum; }
  [[nodiscard]] term::TermId term() const { return term::TermId(bits); }
  [[nodiscard]] Value with(Drift drift) const {
    Value value = *this;
    value.tag.drift = drift;
    return value;
  }
  bool operator==(const Value&) const = default;
};

}  // namespace kerneq::exec
