// Compare-and-swap loops at run time. Each takes one turn, from a guess that stands for any value, and succeeds.
//
// retries.h has shown from the code that failed turns leave no trace. What it cannot see there is checked here: that
// two addresses are the same, and that an attempt before the loop would have made the loop's update.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "exec/instructions/decoder.h"
#include "exec/protocol/fences.h"
#include "exec/protocol/folding.h"
#include "exec/protocol/retries.h"

namespace kerneq::exec {

class Swaps {
 public:
  explicit Swaps(Cta& cta) : cta_(cta) {}

  struct Attempt {
    Address address;
    Slot guess;
    Slot value;
    bool within_cta = false;
  };

  /// In place of a load of a guess. It reads nothing, and so races with nothing.
  void note_guess(Strand strand, const Address& address);
  /// An attempt that is taken to fail, so that the loop whose attempt is at `loop` makes the update.
  void put_off(Strand strand, const Attempt& attempt, std::uint32_t loop);
  /// Where the failure of such an attempt leads into its loop.
  void expect_put_off(Strand strand, std::uint32_t loop);
  /// `gives_up` is the condition on which the thread would have left the loop before its attempt.
  void swap(Strand strand, const Attempt& attempt, const Retry& retry, term::TermId gives_up);

 private:
  struct Earlier {
    std::optional<Fence::Location> location;
    Path path = Path::always;
    Value guess;
    Value value;
    bool within_cta = false;
  };

  /// None if the address depends on data.
  [[nodiscard]] std::optional<Fence::Location> locate(Strand strand, const Address& address);

  Cta& cta_;
  absl::flat_hash_map<std::pair<Strand, std::uint32_t>, std::optional<Fence::Location>> guessed_at_;  ///< by load
  absl::flat_hash_map<std::pair<Strand, std::uint32_t>, Earlier> put_off_;
};

/// Gives an instruction its part in an update or in a first attempt. Returns whether it has decoded the instruction.
[[nodiscard]] bool decode_update(Decoder& d, const Retry& retry);

}  // namespace kerneq::exec
