// The basic blocks of a kernel's code, numbered in the order of their positions.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <vector>

#include "ptx/kernel.h"

namespace kerneq::ptx {

constexpr std::uint32_t no_block = ~std::uint32_t{0};

struct Block {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  absl::InlinedVector<std::uint32_t, 2> successors;  ///< ascending
  absl::InlinedVector<std::uint32_t, 2> predecessors;
};

struct Graph {
  explicit Graph(const std::vector<Instruction>& code);

  std::vector<Block> blocks;
  std::vector<std::uint32_t> block_of;  ///< for each position
};

/// Whether it is an `exit` or a `trap`.
[[nodiscard]] bool ends_thread(const Instruction& instruction);

/// Whether the next instruction can run after this one without a jump.
[[nodiscard]] bool falls_through(const Instruction& instruction);

}  // namespace kerneq::ptx
