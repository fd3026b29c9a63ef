// Where a register's value comes from, and where else that value is at hand.
//
// An answer always speaks of the latest time that an earlier instruction ran, and no answer is given where that is
// not certain. The blocks must have been ordered.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/budget.h"
#include "ptx/link/accesses.h"
#include "ptx/link/graph.h"

namespace kerneq::ptx {

/// The value of a register just before the instruction at a position.
struct Read {
  RegisterId reg{};
  std::uint32_t at = 0;
};

class Dataflow {
 public:
  Dataflow(const Kernel& kernel, const Budget& budget);

  [[nodiscard]] const Instruction& instruction(std::uint32_t position) const { return kernel_.code[position]; }
  /// The width of a register operand, and 0 for any other.
  [[nodiscard]] unsigned bits(const Operand& operand) const;
  /// Whether it is a `mov` from one register to another of the same width.
  [[nodiscard]] bool is_copy(std::uint32_t position) const;
  [[nodiscard]] bool starts_block(std::uint32_t position) const { return block_at(position).begin == position; }

  /// Whether every path to the position `later` passes `earlier` first.
  [[nodiscard]] bool strictly_dominates(std::uint32_t earlier, std::uint32_t later) const;
  /// Whether an instruction in [begin, end) may write the register.
  [[nodiscard]] bool is_written_in(RegisterId reg, std::uint32_t begin, std::uint32_t end) const;

  /// The unguarded instruction, other than a copy, that computed an operand of the instruction at `at`.
  [[nodiscard]] std::optional<std::uint32_t> origin(const Operand& operand, std::uint32_t at) const;
  /// The bits of an integer or a 0f literal, which may have been moved into a register.
  [[nodiscard]] std::optional<std::uint64_t> constant(const Operand& operand, std::uint32_t at) const;
  /// A register that still holds the value just before `at`: of those that it was copied through, the earliest.
  /// Every path to `at` must pass `read.at`.
  [[nodiscard]] std::optional<RegisterId> holder(Read read, std::uint32_t at) const;

 private:
  /// A block dominates those whose `first` is in its own [first, first + size).
  struct Subtree {
    std::uint32_t first = 0;
    std::uint32_t size = 1;
  };

  [[nodiscard]] const Block& block_at(std::uint32_t position) const { return graph_.blocks[graph_.block_of[position]]; }

  [[nodiscard]] std::optional<std::uint32_t> definition(Read read) const;

  [[nodiscard]] bool is_unchanged(Read read, std::uint32_t at) const;

  const Kernel& kernel_;
  Graph graph_;
  Accesses accesses_;
  std::vector<absl::InlinedVector<std::uint32_t, 2>> writers_;  ///< ascending positions, for each register
  std::vector<Subtree> dominated_;
};

}  // namespace kerneq::ptx
