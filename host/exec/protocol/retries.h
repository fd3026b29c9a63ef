// Finds the loops that try an atomic again until it gives what they want: waits, locks and compare-and-swap updates.
//
// A loop counts only if a failed attempt leaves no trace. Then how often it failed cannot matter, and the executor may
// go straight to the attempt that succeeds.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ptx/kernel.h"
#include "term/word_values.h"

namespace kerneq::exec {

/// A comparison of what an attempt read with some other word.
struct Relation {
  term::Op op = term::Op::word_equal;
  unsigned width = 32;
  bool swapped = false;  ///< so that what was read is on the right
  bool negated = false;

  [[nodiscard]] bool holds(std::uint64_t read, std::uint64_t other) const {
    return (term::word_result(op, width, swapped ? other : read, swapped ? read : other) != 0) != negated;
  }
  bool operator==(const Relation&) const = default;
};

struct Retry {
  enum class Kind : std::uint8_t {
    wait,           ///< only reads
    lock,           ///< writes one value, by an exchange or a compare-and-swap
    update,         ///< swaps in a function of its last guess
    first_attempt,  ///< does that once, and goes on to an update if it fails
  };
  Kind kind = Kind::wait;
  // Positions in the kernel's code.
  std::uint32_t attempt = 0;
  std::uint32_t test = 0;  ///< a `setp`
  std::uint32_t head = 0;  ///< of an update: where a turn starts; of a first attempt: where its outcome is used
  std::uint32_t loop = 0;  ///< of a first attempt: the attempt of its update
  std::vector<std::uint32_t> loads;  ///< of guesses
  /// A branch by which a thread leaves an update without an attempt, as it does if its guess is the maximum already.
  struct Exit {
    std::uint32_t branch = 0;
    bool if_taken = true;
  };
  std::optional<Exit> exit;

  unsigned other_operand = 2;  ///< of the test
  bool test_on_success = true;
  Relation success;
  std::optional<ptx::RegisterId> guess;  ///< of an update; none if each turn loads its guess
};

[[nodiscard]] std::vector<Retry> find_retries(const ptx::Kernel& kernel);

}  // namespace kerneq::exec
