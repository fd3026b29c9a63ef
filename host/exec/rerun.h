// The one way in which work is done again.
//
// The executor starts from the cheap assumption: that an input is never written, that an array is used in whole words,
// that a loop repeats. An attempt that finds one false corrects it where the next attempt will look, and gives no
// result. Corrections only ever go one way, so the attempts end.
//
// Within a CTA, whoever corrects an assumption sets `Context::must_rerun`, and leaves its access undone. The scheduler
// then starts no other action, and returns `Ending::rerun`.
#pragma once

#include <utility>

namespace kerneq::exec {

/// Calls `attempt` until the optional that it returns has a value.
template <class Attempt>
[[nodiscard]] auto rerun_until_done(Attempt attempt) {
  while (true) {
    if (auto result = attempt()) return std::move(*result);
  }
}

}  // namespace kerneq::exec
