// The prover's values: a number times a product of powers of atoms.
//
// A sum is an atom too, and is multiplied out only on demand (see expand.h), so each term costs one step to read.
// Equal forms are equal functions wherever the terms that they came from are defined. Unequal ones may be equal too.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>

#include <cstdint>
#include <deque>
#include <memory_resource>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "decide/prove/scalars.h"

namespace kerneq::prove {

/// An atom's operands hold only atoms with lower ids.
enum class AtomId : std::uint32_t {};
enum class MonomialId : std::uint32_t { one };

struct Factor {
  AtomId atom{};
  Scalar exponent;  ///< not 0. A fraction implies that the atom is not negative

  bool operator==(const Factor&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, Factor factor) {
    return Hash::combine(std::move(hash), static_cast<std::uint64_t>(factor.atom) << 32U | factor.exponent.bits());
  }
};
using Factors = absl::InlinedVector<Factor, 8>;

struct Form {
  MonomialId monomial = MonomialId::one;  ///< `one` if the coefficient is 0
  Scalar coefficient;

  [[nodiscard]] static constexpr Form constant(Scalar value) { return {MonomialId::one, value}; }
  [[nodiscard]] static constexpr Form constant(std::int32_t value) { return constant(Scalar(value)); }
  [[nodiscard]] bool is_zero() const { return coefficient.is(0); }
  [[nodiscard]] bool is_constant() const { return monomial == MonomialId::one; }
  [[nodiscard]] std::uint64_t bits() const { return static_cast<std::uint64_t>(monomial) << 32U | coefficient.bits(); }

  auto operator<=>(const Form&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, Form form) {
    return Hash::combine(std::move(hash), form.bits());
  }
};

/// A sum of forms in the order of their monomials, which differ. None is 0.
using Polynomial = std::vector<Form>;

enum class Kind : std::uint8_t {
  opaque,       ///< a variable, or a term that is not looked into; the tag is its id
  lazy_sum,     ///< of its operands, as the program wrote it
  lazy_max,     ///< of its two operands, as the program wrote it
  polynomial,   ///< a sum that has been multiplied out
  maximum,      ///< of a set
  exponential,  ///< of a monomial; exp(c * m) is its c-th power
  logarithm,
  radicand,     ///< its operand, a prime or a product that is not negative, kept whole under a root
  positive,     ///< 1 if its operand is positive, and otherwise 0
  conjunction,  ///< 1 if all of its operands hold; see `Truth`
  application,  ///< of the function that the tag names
};

struct Atom {
  Kind kind = Kind::opaque;
  bool whole = false;        ///< always an integer
  bool boolean = false;      ///< always 0 or 1
  bool guarded = false;      ///< boolean, or a sum with such a factor, and so perhaps 0 on a whole arm of a select
  bool pending = false;      ///< a lazy maximum, or an exponential of something pending
  bool partial = false;      ///< perhaps not defined everywhere, so its range says nothing of other atoms
  std::uint32_t weight = 1;  ///< about the number of summands that it multiplies out to
  std::uint64_t tag = 0;
  std::span<const Form> operands;
  Interval range;
  std::uint64_t residue = 0;
  /// Of a lazy atom, the same value with nothing lazy but exponentials. Of a pending exponential, its argument so.
  std::optional<Form> resolved;
  /// Of a lazy sum, the first one that is proved to have its value, which may be itself.
  std::optional<AtomId> twin;
};

class Algebra {
 public:
  /// With `factorise`, small polynomials are split into their irreducible factors.
  Algebra(const Budget& budget, bool factorise);

  [[nodiscard]] Effort& effort() { return effort_; }
  [[nodiscard]] Scalars& scalars() { return scalars_; }
  [[nodiscard]] bool factorises() const { return factorise_; }

  /// The one atom with this kind, tag and operands. `range` and `whole` are added to what its kind implies.
  [[nodiscard]] AtomId intern(Kind kind, std::span<const Form> operands, std::uint64_t tag = 0, Interval range = {},
                              bool whole = false);
  /// References last as long as the algebra.
  [[nodiscard]] Atom& operator[](AtomId atom) { return atoms_[static_cast<std::size_t>(atom)]; }
  /// In the order of their atoms.
  [[nodiscard]] std::span<const Factor> factors(MonomialId monomial) const {
    return monomials_[static_cast<std::size_t>(monomial)];
  }
  /// The atom, if the monomial is its first power.
  [[nodiscard]] std::optional<AtomId> sole_atom(MonomialId monomial) const;

  [[nodiscard]] Form form(AtomId atom, Scalar exponent = Scalar(1)) { return product({{atom, exponent}}); }
  /// The factors may come in any order, and repeat.
  [[nodiscard]] Form product(Factors factors, Scalar coefficient = Scalar(1));
  [[nodiscard]] Form multiply(Form x, Form y);
  [[nodiscard]] Form scale(Form x, Scalar by);
  [[nodiscard]] Form negate(Form x) { return scale(x, Scalar(-1)); }
  /// For a negative exponent, `x` must hold nothing lazy or boolean.
  [[nodiscard]] Form raise(Form x, std::int32_t exponent);
  /// Sorts the summands, and adds like ones.
  [[nodiscard]] Polynomial collect(std::vector<Form> summands);

  [[nodiscard]] Interval range(Factor factor);
  [[nodiscard]] Interval range(Form x);
  [[nodiscard]] Interval range(std::span<const Form> summands);
  [[nodiscard]] bool is_whole(Form x);
  [[nodiscard]] std::uint32_t weight(Form x);
  /// Whether an atom of `x` has the property.
  [[nodiscard]] bool any(Form x, bool Atom::*property);

  /// The first lazy sum that had each residue.
  [[nodiscard]] absl::flat_hash_map<std::uint64_t, AtomId>& sums_by_residue() { return sums_by_residue_; }

 private:
  template <class T>
  absl::Span<const T> keep(absl::Span<const T> items);
  Form normalised(Factors factors, Scalar coefficient);
  void describe(Atom& atom);
  bool is_partial(Form x);
  std::uint64_t residue(Form x);

  Effort effort_;
  Scalars scalars_{effort_};
  bool factorise_;
  std::pmr::monotonic_buffer_resource arena_;
  std::deque<Atom> atoms_;
  std::vector<std::span<const Factor>> monomials_;
  absl::flat_hash_map<std::tuple<Kind, std::uint64_t, absl::Span<const Form>>, AtomId> atom_ids_;
  absl::flat_hash_map<absl::Span<const Factor>, MonomialId> monomial_ids_;
  absl::flat_hash_map<std::uint64_t, AtomId> sums_by_residue_;
};

}  // namespace kerneq::prove
