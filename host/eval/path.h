// The interpreter, compiled for one instruction set.
#pragma once

#include <cstdint>

#include "kerneq/tape.h"

namespace kerneq::eval {

/// The instances that the CPU runs in lockstep: enough that a vector which they all read comes from memory for free,
/// and few enough that their own stay in the second-level cache.
inline constexpr std::uint32_t kLockstep = 8;

struct Path {
  using Run = void (*)(const Frame& frame, Cursor& cursor, const Instruction* instructions, std::uint32_t count,
                       std::int64_t fuel);

  const char* name;
  std::uint32_t width;  ///< lanes at a time
  Run run_one;
  Run run_group;  ///< of up to `kLockstep` instances
};

template <class Lane, std::uint32_t kGroup>
void interpret(const Frame& frame, Cursor& cursor, const Instruction* instructions, std::uint32_t count,
               std::int64_t fuel) {
  Interpreter<Lane, kGroup>(frame, cursor).run(instructions, count, fuel);
}

template <class Lane>
constexpr Path path_of(const char* name) {
  return {name, Lane::kWidth, interpret<Lane, 1>, interpret<Lane, kLockstep>};
}

}  // namespace kerneq::eval
