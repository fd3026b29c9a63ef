#include "lower/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cctype>
#include <csignal>
#include <cstdlib>
#include <fstream>

#include "base/files.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;

constexpr auto kPause = std::chrono::milliseconds(4);
constexpr unsigned kPausesPerMemoryCheck = 12;
constexpr std::uint64_t kMaxOutputBytes = std::uint64_t{1} << 30;

struct Census {
  int living = 0;
  std::uint64_t resident_bytes = 0;
};

Census take_census(pid_t group) {
  Census census;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (std::isdigit(static_cast<unsigned char>(name.front())) == 0 || getpgid(std::stoi(name)) != group) continue;
    // A process that has ended, reaped or not, has no pages.
    std::uint64_t mapped = 0;
    std::uint64_t resident = 0;
    std::ifstream(entry->path() / "statm") >> mapped >> resident;
    census.living += mapped != 0 ? 1 : 0;
    census.resident_bytes += resident * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  }
  return census;
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(const Command& command, const fs::path& log) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment{"TMPDIR=" + command.scratch.string()};
  if (command.speaks_english) environment.emplace_back("LANGUAGE=C");
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view setting = *variable;
    if (!setting.starts_with("TMPDIR=") && !(command.speaks_english && setting.starts_with("LANGUAGE=")))
      environment.emplace_back(setting);
  }

  const std::vector<char*> words = c_strings(arguments);
  const std::vector<char*> variables = c_strings(environment);
  const auto redirect = [](int stream, const char* file, int flags) {
    const int opened = open(file, flags, 0600);
    return opened == stream || (dup2(opened, stream) == stream && close(opened) == 0);
  };

  // posix_spawn can change the folder only from glibc 2.29 on. The child shares `error` until it runs the program.
  volatile int error = 0;
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
  const pid_t child = vfork();
  if (child == 0) {
    if (setpgid(0, 0) == 0 && redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
        redirect(STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_APPEND) &&
        dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 && chdir(command.folder.c_str()) == 0)
      execve(words.front(), words.data(), variables.data());
    error = errno;
    _exit(EXIT_FAILURE);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
  if (child > 0 && error == 0) return child;
  const std::string why = std::generic_category().message(child < 0 ? errno : error);
  if (child > 0) waitpid(child, nullptr, 0);
  throw InputError({}, fmt::format("cannot run {}: {}", arguments.front(), why));
}

/// The leader is reaped last, so that the group's number cannot pass to another process while it is in use here.
class ProcessGroup {
 public:
  explicit ProcessGroup(pid_t leader) : leader_(leader) {}
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup() {
    constexpr int kMostPauses = 250;
    kill(-leader_, SIGKILL);
    for (int i = 0; i < kMostPauses && take_census(leader_).living > 0; ++i) std::this_thread::sleep_for(kPause);
    while (waitpid(leader_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  /// Waits for the leader, and says whether it succeeded.
  [[nodiscard]] bool wait(const Budget& budget) const {
    for (unsigned pauses = 1;; ++pauses) {
      siginfo_t ended{};
      // A host that ignores SIGCHLD hides the status; the caller then goes by what the program left.
      if (waitid(P_PID, leader_, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 && errno == ECHILD) return true;
      if (ended.si_pid != 0) return ended.si_code == CLD_EXITED && ended.si_status == 0;
      if (pauses % kPausesPerMemoryCheck == 0) budget.reserve(take_census(leader_).resident_bytes);
      budget.poll();
      std::this_thread::sleep_for(kPause);
    }
  }

 private:
  pid_t leader_;
};

}  // namespace

Outcome run(const Command& command, const Budget& budget) {
  const fs::path log = command.scratch / "output.log";
  const bool succeeded = ProcessGroup(spawn(command, log)).wait(budget);
  return {succeeded, read_file(log, kMaxOutputBytes)};
}

ScratchFolder::ScratchFolder() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  std::string name = fs::absolute(error ? "/tmp" : parent) / "kerneq-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    const std::string why = std::generic_category().message(errno);
    throw InputError({}, fmt::format("cannot make the folder {}: {}; set TMPDIR to a writable one", name, why));
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace kerneq::lower
