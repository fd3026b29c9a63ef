// What a program's PTX shows of its use of floats narrower than f32, which its terms do not record.
//
// This only says where a search is worth its time. It may see more than there is.
#pragma once

#include <optional>
#include <span>

#include "exec/program.h"

namespace kerneq::rounding {

struct NarrowUse {
  /// A value that is rounded to such a format again and again: in a loop, a long chain or many launches, or by atomics.
  struct Accumulator {
    Type format = Type::f16;
    Location where;
  };

  std::optional<Accumulator> accumulator;  ///< the narrowest
  bool rounds_to_f16 = false;
  /// Whether an f16 may hold any kind of value on its way, and not only the output or a factor for tensor cores.
  bool computes_in_f16 = false;
};

/// The narrow format that the instruction rounds its result to, if it does.
[[nodiscard]] std::optional<Type> narrow_result(const ptx::Instruction& instruction);

[[nodiscard]] NarrowUse narrow_use(std::span<const exec::Linked> launches);

}  // namespace kerneq::rounding
