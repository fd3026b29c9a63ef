// Names the executor's sites as the user knows them: by thread, line and chain of calls.
#pragma once

#include <string>
#include <vector>

#include "exec/plan.h"
#include "kerneq/report.h"

namespace kerneq {

/// The location and those of the calls that it is inlined in, innermost first.
[[nodiscard]] std::vector<std::uint32_t> chain_of(const ptx::Kernel& kernel, std::uint32_t location);

/// The lines of those calls. For a kernel that is itself in a header, the host code's launch comes last.
[[nodiscard]] std::vector<Location> callers_of(const exec::Plan& plan, std::uint32_t location);

/// "tile.cuh:14", without the folder.
[[nodiscard]] std::string brief(const Location& where);

/// "thread 5" or "thread (5, 2)"
[[nodiscard]] std::string thread_name(const exec::Plan& plan, const exec::Site& site);

}  // namespace kerneq
