// Holds the command to its limits, and to Ctrl-C, even while a library call that cannot be interrupted is running.
//
// Work normally stops itself, through `Budget::poll`. Only work that has not done so after a short grace is abandoned,
// and since a thread cannot be stopped, that must end the process.
#pragma once

#include <functional>
#include <future>

#include "base/budget.h"

namespace kerneq::cli {

class Watchdog {
 public:
  struct Hooks {
    std::function<void(double seconds)> tick;
    /// Gets the `LimitReached` or `Cancelled` that the work should have thrown. It must not return or throw.
    std::function<void(std::exception_ptr)> abandon;
  };

  Watchdog(const Options& options, Hooks hooks) : budget_(options), hooks_(std::move(hooks)) {}

  /// Runs `work` on another thread, and returns or throws what it does.
  template <typename Work>
  auto run(Work work) {
    auto result = std::async(std::launch::async, std::move(work));
    while (result.wait_for(kTick) != std::future_status::ready) watch();
    return result.get();
  }

  [[nodiscard]] const Budget& budget() const { return budget_; }

 private:
  static constexpr auto kTick = std::chrono::milliseconds(10);

  void watch();

  struct Usage {
    double seconds;
    std::uint64_t bytes;
  };

  Budget budget_;
  Hooks hooks_;
  std::optional<Usage> when_spent_;
};

/// Has SIGINT, SIGTERM and SIGHUP set the flag that is returned.
[[nodiscard]] const std::atomic<bool>* catch_interrupts();

/// Ends the process by the signal that was caught, as a shell expects.
[[noreturn]] void die_of_interrupt();

}  // namespace kerneq::cli
