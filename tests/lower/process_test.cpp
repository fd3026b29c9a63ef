#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "lower/fixture.h"

namespace kerneq::lower {
namespace {

/// Leaves an orphan in a session of its own, whose number it then writes to the file "pid".
constexpr const char* kLeavesAnOrphan =
    R"(touch "$TMPDIR/file"; (setsid sh -c 'echo $$ > draft; mv draft pid; exec sleep 600' &)
       until [ -e pid ]; do sleep 0.01; done; )";

bool comes_true(const std::function<bool()>& claim) {
  for (int tries = 0; tries < 3000 && !claim(); ++tries) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return claim();
}

class Programs : public Lower {
 protected:
  Programs() { create_directory(path("tmp")); }

  Outcome run_script(const std::string& script) {
    const Variable temporary("TMPDIR", path("tmp"));
    const ScratchFolder scratch;
    return run({{"/bin/sh", "-c", script}, folder.path(), scratch.path()}, Budget(options));
  }

  [[nodiscard]] bool is_all_gone() const {
    return !fs::exists("/proc/" + std::to_string(std::stoi(read_file(path("pid"), 100)))) && is_empty(path("tmp"));
  }
};

TEST_F(Programs, TheStatusAndBothOutputsComeBack) {
  const Outcome failure = run_script("echo out; echo error >&2; exit 3");
  EXPECT_FALSE(failure.succeeded);
  EXPECT_EQ(failure.output, "out\nerror\n");
  EXPECT_TRUE(run_script("true").succeeded);
  EXPECT_FALSE(run_script("kill -SEGV $$").succeeded);
}

TEST_F(Programs, AnOrphanInAnotherSessionEndsWithTheProgram) {
  EXPECT_TRUE(run_script(kLeavesAnOrphan).succeeded);
  EXPECT_TRUE(is_all_gone());
}

TEST_F(Programs, NothingOutlivesAProcessThatASignalKills) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGKILL}) {
    remove(path("pid"));
    const pid_t child = fork();
    if (child == 0) {
      std::signal(signal, SIG_DFL);
      run_script(std::string(kLeavesAnOrphan) + "sleep 600");
      std::_Exit(0);
    }
    EXPECT_TRUE(comes_true([&] { return exists(path("pid")); }));
    kill(child, signal);
    waitpid(child, nullptr, 0);
    EXPECT_TRUE(comes_true([&] { return is_all_gone(); })) << signal;
  }
}

TEST_F(Programs, TheMemoryOfAnOrphanCounts) {
  options.max_memory = Budget().peak_bytes() + (std::uint64_t{64} << 20U);
  options.timeout = 60;
  const std::string hog = "(setsid sh -c 'echo $$ > pid; exec dd if=/dev/zero of=/dev/null bs=1G' &); sleep 600";
  EXPECT_THAT([&] { run_script(hog); }, ThrowsMessage<LimitReached>(HasSubstr("memory limit")));
  EXPECT_TRUE(is_all_gone());
}

}  // namespace
}  // namespace kerneq::lower
