#include "base/apart.h"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <vector>

#include "base/budget.h"

namespace kerneq {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string never_end(const Options& /*options*/) {
  for (;;) pause();
}

class RunApart : public testing::Test {
 protected:
  void TearDown() override { EXPECT_LT(waitpid(-1, nullptr, WNOHANG), 0) << "a child is left"; }
};

TEST_F(RunApart, ALongResultComesBackWhole) {
  std::string bytes(1 << 20, '\0');
  bytes.back() = 'z';
  EXPECT_TRUE(run_apart([&](const Options&) { return bytes; }, {}) == bytes);
}

TEST_F(RunApart, WorkThatNeverPollsEndsAtItsTimeout) {
  EXPECT_THAT([] { return run_apart(never_end, {.timeout = 7}, {.seconds_used = 8}); },
              ThrowsMessage<LimitReached>(HasSubstr("time limit of 7 s")));
}

TEST_F(RunApart, WorkThatNeverPollsIsCancelled) {
  const std::atomic<bool> cancel = true;
  EXPECT_THROW((void)run_apart(never_end, {.cancel = &cancel}), Cancelled);
}

TEST_F(RunApart, MemoryCountsFromTheStartOfTheWork) {
  constexpr std::size_t kLimit = std::size_t{48} << 20U;
  const std::vector<char> held(2 * kLimit, 1);
  const Work wait = [](const Options& options) {
    const Budget budget(options);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    budget.poll();
    return "fits";
  };
  const Work copy = [&](const Options& options) {
    const std::string more(held.begin(), held.end());
    return never_end(options) + more;
  };
  EXPECT_EQ(run_apart(wait, {.max_memory = kLimit}), "fits");
  EXPECT_THAT([&] { return run_apart(copy, {.timeout = 60, .max_memory = kLimit}); },
              ThrowsMessage<LimitReached>(HasSubstr("memory limit of 48 MiB")));
}

TEST_F(RunApart, ACrashIsAReasonAndBadInputStaysBadInput) {
  const Work crash = [](const Options&) { return std::to_string(std::raise(SIGKILL)); };
  const Work refuse = [](const Options&) -> std::string { throw InputError({"a.toml", 3}, "wrong"); };
  EXPECT_THAT([&] { return run_apart(crash, {}); }, ThrowsMessage<Undecided>(HasSubstr("crashed (Killed)")));
  EXPECT_THAT([&] { return run_apart(refuse, {}); }, ThrowsMessage<InputError>(testing::StrEq("a.toml:3: wrong")));
}

}  // namespace
}  // namespace kerneq
