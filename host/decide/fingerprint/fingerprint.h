// Fingerprints: the values of terms at random points modulo random primes, condensed to a digest each.
//
// Equal fingerprints mean, but for a small chance, equal functions wherever every partial operation is defined.
// Unequal ones prove nothing, because most functions are only hashed. `meaning.h` says which identities hold.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/budget.h"
#include "kerneq/check.h"
#include "kerneq/evaluator.h"
#include "term/cone.h"
#include "term/store.h"

namespace kerneq::decide {

/// Comparable only with digests of the same `Fingerprints`. Terms of different sorts or widths have different ones.
struct Digest {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  auto operator<=>(const Digest&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Digest& digest) {
    return Hash::combine(std::move(hash), digest.low);
  }
};

using eval::Agreement;

struct FingerprintRequest {
  /// Whether every term of the cone gets a digest, and not the roots alone. The error bound covers only roots.
  bool inner_nodes = false;
  /// The pairs that the whole check compares, over all its cones.
  std::uint64_t total_pairs = 1;
};

class Fingerprints {
 public:
  /// `roots` are unmarked terms of `cone`, which must outlive this object. Only reads `store`.
  Fingerprints(const term::Store& store, const term::Cone& cone, std::span<const term::TermId> roots,
               const Options& options, const Budget& budget, const FingerprintRequest& request = {});

  /// None if too few lanes were left for the term, or if it is an inner node and those were not asked for.
  [[nodiscard]] const std::optional<Digest>& digest_at(term::Cone::Position position) const {
    return digests_[position];
  }
  [[nodiscard]] const std::optional<Digest>& digest(term::TermId term) const {
    return digest_at(cone_->position(term));
  }
  [[nodiscard]] Agreement compare(term::TermId a, term::TermId b) const;

  /// Log2 of the chance that any of `total_pairs` pairs like these roots agrees wrongly: at most -64, or none where
  /// no bound is known. The bound of a whole check is the greatest over its cones.
  [[nodiscard]] std::optional<double> log2_error_bound() const { return log2_error_bound_; }
  [[nodiscard]] std::uint64_t modular_multiplications() const { return modular_multiplications_; }
  /// `cpu` or `cuda`.

 private:
  const term::Cone* cone_;
  std::vector<std::optional<Digest>> digests_;
  std::optional<double> log2_error_bound_;
  std::uint64_t modular_multiplications_ = 0;
};

}  // namespace kerneq::decide
