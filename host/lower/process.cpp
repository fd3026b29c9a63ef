#include "lower/process.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <random>

#include "base/descendants.h"
#include "base/files.h"
#include "base/plain_paths.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kMaxOutputBytes = std::uint64_t{1} << 30;

/// Runs "$3"... in the folder "$1" with its output in "$2", and answers with its status. Once the socket is closed it
/// kills its children until there are none, since it adopts the children of each. Waiting for `(:)` reaps them.
constexpr std::string_view kRunAndEnd = R"(exec 3<&0
{ (cd -P "$1" && shift 2 && exec "$@") </dev/null >>"$2" 2>&1 3<&-; echo $? >&3; } &
read -r _
rounds=0
while read -r children </proc/$$/task/$$/children; [ -n "$children" ] && [ $((rounds += 1)) -lt 10000 ]; do
  kill -KILL $children
  (:)
done
kill -KILL 0
)";

/// A program that has yet to be killed may write to the folder during the first try.
constexpr std::string_view kRemove = R"(read -r _
[ ! -e "$1" ] || command -p rm -rf "$1" || { command -p sleep 1; command -p rm -rf "$1"; }
)";

std::vector<pid_t> descendants_of(pid_t root) {
  std::vector<pid_t> family{root};
  for (std::size_t i = 0; i < family.size(); ++i) {
    std::error_code error;
    for (fs::directory_iterator thread(fmt::format("/proc/{}/task", family[i]), error), end; !error && thread != end;
         thread.increment(error)) {
      std::ifstream children(thread->path() / "children");
      for (pid_t child = 0; children >> child;) family.push_back(child);
    }
  }
  return {family.begin() + 1, family.end()};
}

/// Of the programs that all threads are running.
std::atomic<std::uint64_t> bytes_of_all_programs = 0;

class Program {
 public:
  Program(const std::vector<std::string>& arguments, const Variables& variables)
      : guardian_(kRunAndEnd, arguments, variables) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    // The guardian takes a generation at a time, which is too slow for a program that is filling the memory.
    for (const pid_t process : descendants_of(guardian_.process())) kill(process, SIGKILL);
    bytes_of_all_programs -= bytes_;
  }

  /// Says whether it succeeded. The less memory is left, the more often this looks.
  [[nodiscard]] bool wait(const Budget& budget) {
    constexpr std::uint64_t kMostBytesPerMillisecond = std::uint64_t{32} << 20U;
    constexpr std::uint64_t kLongestPause = 20;
    for (;;) {
      const std::uint64_t used = measure();
      budget.reserve(used);
      const std::uint64_t room = std::max(budget.bytes_left(), used) - used;
      const std::chrono::milliseconds pause(
          std::clamp<std::uint64_t>(room / kMostBytesPerMillisecond, 2, kLongestPause));
      if (const std::optional<std::string> status = guardian_.listen(pause)) return status == "0\n";
    }
  }

 private:
  /// Gives the new `bytes_of_all_programs`.
  std::uint64_t measure() {
    std::uint64_t bytes = 0;
    for (const pid_t process : descendants_of(guardian_.process())) {
      std::uint64_t mapped = 0;
      std::uint64_t resident = 0;
      std::ifstream(fmt::format("/proc/{}/statm", process)) >> mapped >> resident;
      if (is_a_copy(process)) resident -= std::min(resident, inherited_.try_emplace(process, resident).first->second);
      bytes += resident * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    }
    return bytes_of_all_programs += bytes - std::exchange(bytes_, bytes);
  }

  Guardian guardian_;
  std::uint64_t bytes_ = 0;
  std::map<pid_t, std::uint64_t> inherited_;  ///< the pages that each fork had when it was first seen
};

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

Outcome run(const Command& command, const Budget& budget) {
  const std::string& program = command.arguments.front();
  if (access(program.c_str(), X_OK) != 0) throw InputError({}, fmt::format("cannot run {}: {}", program, last_error()));
  const fs::path log = command.scratch / "output.log";
  std::vector<std::string> arguments{absolute(command.folder), absolute(log)};
  arguments.insert(arguments.end(), command.arguments.begin(), command.arguments.end());
  Variables variables = command.variables;
  variables["TMPDIR"] = command.scratch;
  const bool succeeded = Program(arguments, variables).wait(budget);

  // What a program says or leaves when it cannot write must not be taken for its answer.
  std::error_code error;
  if (const fs::space_info room = space(command.scratch, error); room.available == 0 && room.capacity != 0) {
    throw InputError({}, fmt::format("the disk of {} is full; free some of it, or set TMPDIR to another",
                                     command.scratch.parent_path().string()));
  }
  if (const std::uint64_t bytes = file_size(log, error); !error) budget.reserve(bytes);
  return {succeeded, read_file(log, kMaxOutputBytes)};
}

// The guardian comes first, so that the folder is never without one.
ScratchFolder::ScratchFolder()
    : path_(scratch_root() / fmt::format("kerneq-{:08x}{:08x}", std::random_device()(), std::random_device()())),
      guardian_(kRemove, {path_}) {
  if (mkdir(path_.c_str(), S_IRWXU) == 0) return;
  throw InputError({}, fmt::format("cannot make the folder {}: {}; set TMPDIR to a writable one whose path has only "
                                   "letters, digits and _-./+",
                                   path_.string(), last_error()));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace kerneq::lower
