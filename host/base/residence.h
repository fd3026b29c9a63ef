// What a process holds in memory, and what a check may add to that.
//
// A forked process starts out with all of its parent's pages, and they are no part of its check.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "kerneq/check.h"

namespace kerneq {

/// What every check counts for kerneq's own code, however much of it the calling program had already loaded.
inline constexpr std::uint64_t kCodeBytes = std::uint64_t{16} << 20U;

struct Residence {
  std::uint64_t all = 0;
  std::uint64_t data = 0;  ///< without the pages of files, such as code
};

/// In bytes, which are 0 once the process has ended.
[[nodiscard]] Residence residence_of(pid_t process);

/// The one that the options give, or else three quarters of the machine's or the container's memory.
[[nodiscard]] std::uint64_t memory_limit(const Options& options);

}  // namespace kerneq
