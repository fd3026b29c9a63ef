// Finds the `volatile` loads by which a thread may be waiting for another.
//
// Every `volatile` access is relaxed at the scope of the system (PTX ISA, "volatile Operation"), so it is no fault for
// one to meet another thread's write. But only a poll can correct for the order in which they came. If a result depends
// on what any other such load saw, then it depends on that order, which is reported as a race.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>

#include "ptx/kernel.h"

namespace kerneq::exec {

/// Their positions in the code.
[[nodiscard]] absl::flat_hash_set<std::uint32_t> find_polls(const ptx::Kernel& kernel);

}  // namespace kerneq::exec
