#include "cli/watchdog.h"

#include <gmock/gmock.h>

namespace kerneq::cli {
namespace {

/// Runs work that never looks at its budget, and ends only when the watchdog gives up on it.
void run_deaf_work(const Options& options) {
  std::promise<void> abandoned;
  std::once_flag once;
  const auto abandon = [&](const std::exception_ptr& why) {
    std::call_once(once, [&] { abandoned.set_exception(why); });
  };
  Watchdog(options, {.tick = [](double) {}, .abandon = abandon}).run([&] { abandoned.get_future().get(); });
}

TEST(Watchdog, WorkThatIgnoresALimitIsAbandoned) {
  EXPECT_THAT([] { run_deaf_work({.timeout = 0.01}); },
              testing::ThrowsMessage<LimitReached>(testing::HasSubstr("time")));
  EXPECT_THAT([] { run_deaf_work({.max_memory = 1}); },
              testing::ThrowsMessage<LimitReached>(testing::HasSubstr("memory")));
}

TEST(Watchdog, WorkThatIgnoresAnInterruptIsAbandoned) {
  const std::atomic<bool> cancel = true;
  EXPECT_THROW(run_deaf_work({.cancel = &cancel}), Cancelled);
}

}  // namespace
}  // namespace kerneq::cli
