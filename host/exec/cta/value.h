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
  product,   ///< a couple of variables in `format`, multiplied
  pair,      ///< the bits of a couple of reals in `format`, the first lowest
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

  /// Faster than an initialiser, which compilers build in memory a field at a time.
  [[nodiscard]] static Tag of(Kind kind, Type format) {
    return std::bit_cast<Tag>(static_cast<std::uint64_t>(format) << 56U | static_cast<std::uint64_t>(kind) << 48U);
  }
  bool operator==(const Tag& other) const {
    return std::bit_cast<std::uint64_t>(*this) == std::bit_cast<std::uint64_t>(other);
  }
};

static_assert(std::endian::native == std::endian::little, "`Tag::of` counts on the order of bit-fields");

struct Value {
  std::uint64_t bits = 0;
  Tag tag;

  [[nodiscard]] bool is_concrete() const { return tag.kind == Kind::concrete; }
  [[nodiscard]] bool is_float() const { return tag.kind >= Kind::real && tag.kind <= Kind::product; }
  [[nodiscard]] bool is_term() const { return !is_concrete() && (tag.kind < Kind::sum || tag.kind > Kind::pair); }
  /// If `is_term`.
  [[nodiscard]] term::TermId term() const { return term::TermId(bits); }
  [[nodiscard]] Value with(Drift drift) const {
    Value value = *this;
    value.tag.drift = drift;
    return value;
  }
  bool operator==(const Value&) const = default;
};

}  // namespace kerneq::exec
