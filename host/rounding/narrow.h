// What a program's PTX shows of its use of the 16-bit floats, which its terms do not record.
//
// This only says where a search is worth its time. It may see more than there is.
#pragma once

#include <optional>
#include <span>

#include "exec/program.h"

namespace kerneq::rounding {

struct NarrowUse {
  /// A value that is rounded to a 16-bit format again and again: in a loop, in a long chain, or by atomics.
  struct Accumulator {
    Type format = Type::f16;
    Location where;
  };

  std::optional<Accumulator> accumulator;  ///< the narrowest
  bool rounds_to_f16 = false;
  /// Whether an f16 may hold any kind of value on its way, and not only the output or a factor for tensor cores.
  bool computes_in_f16 = false;
};

[[nodiscard]] NarrowUse narrow_use(std::span<const exec::Linked> launches);

}  // namespace kerneq::rounding
