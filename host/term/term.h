// The vocabulary of terms: their ids, sorts and operations.
//
// An id means something only in the store that made it. A variable has no node: its id spells out which element it is.
#pragma once

#include <compare>
#include <cstdint>
#include <utility>

namespace kerneq::term {

enum class Sort : std::uint8_t {
  real,
  word,  ///< a bit-vector of 1 to 64 bits
  truth,
};

/// A window on one tensor. Stream i, for i below the number of tensors, is tensor i from its first element.
enum class StreamId : std::uint32_t {};

/// See loops.h.
enum class LoopId : std::uint32_t {};

class TermId {
 public:
  /// What a term's cone contains.
  enum Flag : std::uint64_t {
    /// A value that was uninitialised or depends on the order of threads.
    kMarked = std::uint64_t{1} << 60U,
    /// An operation that is not finite everywhere: see `Operator::is_partial`.
    kPartial = std::uint64_t{1} << 59U,
    /// An infinity or NaN as the term itself or as an arm of its outer selects. It is nowhere else: see `Extended`.
    kNonFinite = std::uint64_t{1} << 58U,
  };
  static constexpr std::uint64_t kFlags = kMarked | kPartial | kNonFinite;
  static constexpr std::uint32_t kMaxStreams = 1U << 18U;

  constexpr TermId() = default;
  constexpr explicit TermId(std::uint64_t bits) : bits_(bits) {}

  static constexpr TermId node(Sort sort, std::uint32_t index, std::uint64_t flags = 0) {
    return TermId(static_cast<std::uint64_t>(sort) << kSortShift | flags | index);
  }
  static constexpr TermId variable(Sort sort, StreamId stream, std::int64_t offset) {
    return TermId(kVariable | static_cast<std::uint64_t>(sort) << kSortShift |
                  static_cast<std::uint64_t>(stream) << kOffsetBits | static_cast<std::uint64_t>(offset + kOffsetBias));
  }

  [[nodiscard]] constexpr std::uint64_t bits() const { return bits_; }
  [[nodiscard]] constexpr Sort sort() const { return static_cast<Sort>(bits_ >> kSortShift & 3U); }
  [[nodiscard]] constexpr bool has(std::uint64_t flags) const { return (bits_ & flags) != 0; }
  [[nodiscard]] constexpr bool is_variable() const { return has(kVariable); }
  /// Of a node. Operands have lower indices than their users.
  [[nodiscard]] constexpr std::uint32_t index() const { return static_cast<std::uint32_t>(bits_); }
  /// Of a variable.
  [[nodiscard]] constexpr StreamId stream() const { return StreamId(bits_ >> kOffsetBits & (kMaxStreams - 1)); }
  /// Of a variable: its element, counted from the start of its stream.
  [[nodiscard]] constexpr std::int64_t offset() const {
    return static_cast<std::int64_t>(bits_ & (2 * kOffsetBias - 1)) - kOffsetBias;
  }
  [[nodiscard]] constexpr TermId advanced(std::int64_t steps) const {
    return TermId(bits_ + static_cast<std::uint64_t>(steps));
  }

  constexpr auto operator<=>(const TermId&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, TermId term) {
    return Hash::combine(std::move(hash), term.bits_);
  }

 private:
  static constexpr std::uint64_t kVariable = std::uint64_t{1} << 63U;
  static constexpr unsigned kSortShift = 61;
  static constexpr unsigned kOffsetBits = 40;
  static constexpr std::int64_t kOffsetBias = std::int64_t{1} << (kOffsetBits - 1);

  std::uint64_t bits_ = 0;
};

// Every store starts with these. A literal that is 0 or 1, in any format, is `kZero` or `kOne`.
inline constexpr TermId kZero = TermId::node(Sort::real, 0);
inline constexpr TermId kOne = TermId::node(Sort::real, 1);
inline constexpr TermId kInfinity = TermId::node(Sort::real, 2, TermId::kNonFinite);
inline constexpr TermId kMinusInfinity = TermId::node(Sort::real, 3, TermId::kNonFinite);
inline constexpr TermId kNaN = TermId::node(Sort::real, 4, TermId::kNonFinite);
inline constexpr TermId kFalse = TermId::node(Sort::truth, 5);
inline constexpr TermId kTrue = TermId::node(Sort::truth, 6);

enum class Op : std::uint8_t {
  // Any sort.
  variable,  ///< real for a float tensor, and otherwise a word
  constant,  ///< a float literal, a word or a truth value
  mark,      ///< see `TermId::kMarked`; marks never reach `decide`
  select,    ///< (condition, then, otherwise)
  /// (variable, word of 64 bits): the element that lies so many places after the variable, whose own value plays no
  /// part. It may be the same element as any other of its tensor. A tensor goes on for ever both ways, within its
  /// bounds
  element,
  // See loops.h.
  carried,  ///< a real as a turn of a loop finds it
  pair,     ///< (real, real): a link in the list of a loop's recurrences, with no value of its own
  loop,     ///< (list): a real after a loop's last turn

  // Reals. A partial operation outside its domain gives what IEEE 754 gives, taking every zero as +0.
  add,
  subtract,
  multiply,
  divide,
  negate,
  sum,  ///< a sum of products: see `Run`
  max,  ///< of a NaN and a number, the number; `min` likewise
  min,
  abs,
  exp,
  exp2,
  log,
  log2,
  sqrt,
  sin,
  cos,
  asin,
  acos,
  atan,
  tanh,
  erf,
  erfinv_tanh,  ///< erfinv(tanh(x)), which unlike erfinv has no poles
  rgamma,       ///< 1 / gamma(x), likewise
  j0,           ///< Bessel functions
  j1,
  y0,
  y1,
  i0,
  i1,
  floor,
  rint,  ///< to the nearest integer, ties to even
  pow,   ///< as in C
  /// (real, word): the real as the machine holds it after an operation with that `Stamp`, which has no place. For
  /// `Accuracy::rounded` that is IEEE 754's rounding, with no greatest exponent. For any other it is a function of the
  /// real of which only the error is known
  round,
  from_signed,    ///< (word)
  from_unsigned,  ///< (word)
  from_bits,      ///< (word), decoded as the float type `format`
  rounded,  ///< (exact, word): a concrete float and its bits on the machine. Never an operand, nor seen by `decide`

  // Words. Arithmetic wraps; shifts by the width or more, and division by zero, are as in SMT-LIB.
  word_add,
  word_subtract,
  word_multiply,
  word_and,
  word_or,
  word_xor,
  shift_left,
  shift_right_unsigned,
  shift_right_signed,
  divide_unsigned,
  divide_signed,  ///< rounds toward zero
  remainder_unsigned,
  remainder_signed,  ///< has the sign of the dividend
  concat,            ///< (high, low)
  extract,           ///< (word): `width` bits from `first_bit` up
  sign_extend,       ///< (word)
  to_signed,         ///< (real with an integer value), saturated to the width; NaN gives 0
  to_unsigned,
  to_bits,  ///< (real), encoded as the float type `format`. Has no meaning for a value that the type cannot hold

  // Truth values. The three comparisons of reals are false if an operand is NaN.
  logical_not,
  logical_and,
  logical_or,
  less,
  less_equal,
  equal,
  differs,  ///< (real, real): not the same value, where NaN is the same as NaN
  word_equal,
  less_unsigned,
  less_signed,

  /// (real, word): the real, as an operation with that `Stamp` gives it. (real, literal): a constant and its value on
  /// the machine. Never seen by `decide`
  stamp,
};

/// Part of a sum: the products of left.advanced(i * left_step) and right.advanced(i * right_step), for i below `count`.
/// A plain addend has `kOne` on the right. A dot product of two strided vectors is one run, however long it is.
struct Run {
  TermId left;
  TermId right;
  std::int32_t left_step = 0;
  std::int32_t right_step = 0;
  std::uint32_t count = 1;

  [[nodiscard]] TermId left_at(std::uint32_t i) const { return left.advanced(std::int64_t{left_step} * i); }
  [[nodiscard]] TermId right_at(std::uint32_t i) const { return right.advanced(std::int64_t{right_step} * i); }

  /// Appends a product, if it continues the progression.
  bool extend(TermId next_left, TermId next_right) {
    if (count == 1) {
      left_step = static_cast<std::int32_t>(next_left.bits() - left.bits());
      right_step = static_cast<std::int32_t>(next_right.bits() - right.bits());
    }
    if (left_at(count) == next_left && right_at(count) == next_right) {
      ++count;
      return true;
    }
    if (count == 1) left_step = right_step = 0;
    return false;
  }

  bool operator==(const Run&) const = default;
};

}  // namespace kerneq::term
