// The part of a function that some of its effects need.
#pragma once

#include <vector>

#include "plain/outline.h"
#include "ptx/link/accesses.h"

namespace kerneq::plain {

using Positions = std::vector<std::uint32_t>;

struct Slice {
  std::vector<bool> has_position;
  std::vector<bool> reads_register;
};

/// A function with its outline, in which every access that is reached has a known object.
class Body {
 public:
  Body(const ptx::Kernel& kernel, const Outline& outline) : kernel(kernel), outline(outline), accesses(kernel.code) {}

  /// The stores to tensors, and what would end the program, in order.
  [[nodiscard]] Positions effects() const;
  /// A slice has the arithmetic, the loads, the stores to local arrays and the branches that the effects depend on.
  [[nodiscard]] Slice slice(const Positions& effects) const;

  [[nodiscard]] bool runs(std::uint32_t at) const {
    return outline.findings[at].is_reached && outline.findings[at].guard != false;
  }
  [[nodiscard]] bool is_store(std::uint32_t at) const { return kernel.code[at].opcode == ptx::Opcode::st; }
  /// Of a load or a store.
  [[nodiscard]] const std::optional<Object>& object_at(std::uint32_t at) const {
    return outline.findings[at].operand.object;
  }
  /// Whether a load or a store moves one register or literal, and all of it.
  [[nodiscard]] bool has_whole_register(std::uint32_t at) const;
  /// The loops around a position, from the outermost.
  [[nodiscard]] std::vector<const Loop*> loops_around(std::uint32_t at) const;

  const ptx::Kernel& kernel;
  const Outline& outline;
  const ptx::Accesses accesses;

 private:
  [[nodiscard]] bool is_needed(std::uint32_t at, const Slice& slice, const std::vector<bool>& loads_variable) const;
};

}  // namespace kerneq::plain
