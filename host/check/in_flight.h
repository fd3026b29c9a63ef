// Names the asynchronous operation that takes part in a race, and says what completes it.
#pragma once

#include <optional>
#include <string_view>

#include "exec/plan.h"

namespace kerneq {

struct InFlight {
  std::string_view name;        ///< such as "cp.async"
  std::string_view completion;  ///< what has to follow it before its memory is touched
};

/// None for an access that a thread makes itself.
[[nodiscard]] std::optional<InFlight> in_flight_at(const exec::Plan& plan, const exec::Site& site);

}  // namespace kerneq
