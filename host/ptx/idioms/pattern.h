// Trees of instructions, matched along the flow of data from the last one backwards.
//
// Copies are looked through, constants may be in registers, `.rn` and `.ftz` make no difference, and nor does the
// order of the operands that commute. A step that is used twice is written twice.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ptx/link/dataflow.h"

namespace kerneq::ptx {

/// For each input of a pattern, a register that holds it at the matched instruction.
using Inputs = std::array<std::optional<RegisterId>, 4>;

class Pattern {
 public:
  /// Any register, and the same value wherever the same number appears.
  [[nodiscard]] static Pattern input(unsigned number);
  /// Anything at all.
  [[nodiscard]] static Pattern any();
  /// The first that matches.
  [[nodiscard]] static Pattern one_of(std::vector<Pattern> choices);
  /// These 32 bits.
  [[nodiscard]] static Pattern constant(std::uint32_t bits);
  /// The result of an instruction, spelled without `.rn` and `.ftz`, with these sources.
  [[nodiscard]] static Pattern op(std::string_view spelling, std::vector<Pattern> sources);

  /// Matches an `op` pattern against the instruction at `position`, whatever its guard.
  [[nodiscard]] std::optional<Inputs> match(const Dataflow& dataflow, std::uint32_t position) const;

 private:
  enum class Kind : std::uint8_t { input, any, one_of, constant, op };
  struct Matcher;

  Pattern(Kind kind, std::uint32_t value) : kind_(kind), value_(value) {}

  Kind kind_;
  std::uint32_t value_;
  Instruction shape_;
  std::vector<Pattern> sources_;
};

}  // namespace kerneq::ptx
