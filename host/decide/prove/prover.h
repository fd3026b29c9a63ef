// Proves terms equal by normal forms, within a count of steps.
//
// A proof holds wherever every partial operation in the two terms is defined; the caller answers for the rest.
// "Not proved" says nothing about the terms.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/budget.h"
#include "term/store.h"

namespace kerneq::prove {

class Reader;

/// Reals with one key are 0 on the same inputs, and elsewhere have the same sign unless just one of them is `negated`.
struct Sign {
  std::uint32_t key = 0;
  bool negated = false;
};

/// Keeps what it has proved, for the next questions about the same store, which may grow. One for each thread.
class Prover {
 public:
  Prover(const term::Store& store, const Budget& budget);
  Prover(const Prover&) = delete;
  Prover& operator=(const Prover&) = delete;
  ~Prover();

  /// The terms have one sort and width.
  [[nodiscard]] bool equal(term::TermId a, term::TermId b, std::uint64_t steps);
  /// One for each real; none where the steps ran out. They can be compared only with each other.
  [[nodiscard]] std::vector<std::optional<Sign>> signs(std::span<const term::TermId> reals, std::uint64_t steps);

  /// The steps taken so far; one is about a tenth of a microsecond.
  [[nodiscard]] std::uint64_t spent() const { return spent_; }

 private:
  template <class Claim>
  bool attempt(std::uint64_t steps, Claim claim);

  const term::Store& store_;
  const Budget& budget_;
  std::array<std::unique_ptr<Reader>, 2> readers_;
  /// The reader that proved the last claim goes first, since neighbouring classes are alike.
  std::size_t favourite_ = 0;
  std::uint64_t spent_ = 0;
};

}  // namespace kerneq::prove
