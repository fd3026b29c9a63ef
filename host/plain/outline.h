// What one thread will do with given arguments, found without running it: which code it can reach, how many turns each
// loop takes, and where each access goes.
//
// A loop is walked three times: to find the registers that gain a constant in each turn, to guess the number of turns
// from its test, and to confirm that number with the loop's counter ranging over all of them.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/budget.h"
#include "plain/integers.h"

namespace kerneq::plain {

struct Loop {
  std::uint32_t head = 0;
  std::uint32_t end = 0;  ///< after its back edge
  /// The branch that is its one way out, if each turn passes that once.
  std::optional<std::uint32_t> exit;
  std::int64_t most_turns = Ranges::kLargest;
  /// Its counter in the last turn, if it has an `exit` and the number of turns is linear in outer counters.
  std::optional<Affine> last;
  std::map<ptx::RegisterId, std::int64_t> steps;  ///< what these gain in each turn
  std::vector<ptx::RegisterId> carried;           ///< the others that pass from turn to turn
  std::vector<ptx::RegisterId> results;           ///< that it writes, and that are read after it

  /// Counts the turns from 0.
  [[nodiscard]] Atom counter() const { return Atom{2} * head; }
  [[nodiscard]] bool contains(std::uint32_t position) const { return head <= position && position < end; }
};

/// Of one instruction, over all the times that it runs.
struct Finding {
  bool is_reached = false;
  std::optional<bool> guard;  ///< if it always has one value
  Known operand;              ///< the address of a load or a store, or the size of an allocation
};

struct Outline {
  std::vector<Finding> findings;  ///< by position
  std::vector<Loop> loops;        ///< by their heads, so that outer ones come first
  Ranges ranges;
};

[[nodiscard]] bool calls(const ptx::Instruction& instruction, std::string_view function);

/// The tensors in `untouched`, by position, hold what the check file says throughout. Gives nothing for code with jumps
/// into loops, or with instructions that no C++ gives.
[[nodiscard]] std::optional<Outline> outline_of(const ptx::Kernel& kernel, std::span<const Argument> arguments,
                                                std::span<const Tensor> tensors, const std::vector<bool>& untouched,
                                                const Budget& budget);

}  // namespace kerneq::plain
