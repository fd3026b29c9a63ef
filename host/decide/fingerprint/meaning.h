// Gives each term a meaning in the fields of a lane, by compiling a cone to a program.
//
// Whatever holds in the fields must hold over the reals, so all that is not plain algebra is a keyed hash of its
// arguments, which acts as a new variable. Residues are never ordered or tested: that would make relu(x) equal x.
//
//   exp(a)             g^a, with a computed in the field of exponents; inside an exponent, a hash of that power
//   exp2, log2, tanh   exp(ln2 * a), log(a) / ln2 and 1 - 2 / (exp(2a) + 1), where ln2 is the hash log(2)
//   max, min, abs      a hash of the set of values: see `Extrema`
//   a < b, a == b      hashes of a - b and of its square; a <= b is not (b < a), and `differs` is not (a == b).
//                      If an operand may be infinite or NaN, each relation is a hash of both operands instead
//   not, and, or       1 - c, c * d and c + d - c * d; select(c, a, b) is b + c * (a - b)
//   words              +, -, *, truncation and constant shifts to the left are polynomials, right modulo 2^width.
//                      Everything else sees a word through a hash whose key has the widths
//   infinities, NaN    three hashes
//   x[i + index]       a hash of the tensor and of i + index
//   loops              loops of the tape. Beside a running maximum they carry the sum of its elements' hashes
//
// Variables and hashes have independent residues in the two fields. A hash always reads the field of values.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/budget.h"
#include "decide/fingerprint/extrema.h"
#include "eval/program.h"
#include "term/cone.h"

namespace kerneq::decide {

/// An output of the program, and the position or the element that it belongs to.
struct Probe {
  std::uint32_t subject = 0;
  std::uint32_t output = 0;
};

struct Compiled {
  eval::Program program;
  std::vector<eval::Value> roots;
  std::vector<Probe> terms;     ///< the roots, or every term
  std::vector<Probe> divisors;  ///< what the term at a position divides by
  std::vector<Probe> elements;  ///< of the sets of extrema
  bool named_dots = false;
};

/// Throws `Undecided` if the cone has a mark.
[[nodiscard]] Compiled compile(const term::Store& store, const term::Cone& cone, std::span<const term::TermId> roots,
                               bool inner_nodes, const Extrema& extrema, const Budget& budget);

/// How the terms of a template depend on its instance.
struct Parameters {
  std::span<const std::uint32_t> shifts;  ///< by stream without steps: an argument, or `eval::kAbsent`
  std::span<const std::uint32_t> turns;   ///< by loop: an argument
  /// Takes a run that `is_dot` for a new variable, named by its first product, its strides and its length. That costs
  /// one hash, and misses the identities that split the run.
  bool names_dots = false;
};

/// For a frozen store that may have loops. Output i is root i, `guarded`, and there are no probes.
[[nodiscard]] Compiled compile(const term::Store& store, std::span<const term::TermId> roots,
                               const Parameters& parameters, const Budget& budget);

}  // namespace kerneq::decide
