#include "base/descendants.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <thread>

#include "base/residence.h"

namespace kerneq {
namespace {

std::set<pid_t> all_processes() {
  std::set<pid_t> processes;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    if (pid_t process = 0; absl::SimpleAtoi(entry->path().filename().native(), &process)) processes.insert(process);
  }
  return processes;
}

struct Kinship {
  pid_t parent = 0;
  bool has_ended = false;
  bool is_copy = false;  ///< forked, and has started no program of its own
};

/// See proc_pid_stat(5).
std::optional<Kinship> kinship_of(pid_t process) {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::ostringstream whole;
  whole << std::ifstream(fmt::format("/proc/{}/stat", process)).rdbuf();
  std::istringstream fields(whole.str().substr(whole.str().rfind(')') + 1));
  char state = 0;
  pid_t parent = 0;
  long unused = 0;
  unsigned flags = 0;
  if (!(fields >> state >> parent >> unused >> unused >> unused >> unused >> flags)) return std::nullopt;
  return Kinship{parent, state == 'Z' || state == 'X', (flags & kForkedWithoutExec) != 0};
}

void reap(pid_t process) {
  while (waitpid(process, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace

bool is_a_copy(pid_t process) { return kinship_of(process).value_or(Kinship{}).is_copy; }

void Descendants::rule_out_existing() { strangers_ = all_processes(); }

void Descendants::look(pid_t child) {
  const std::set<pid_t> present = all_processes();
  std::erase_if(strangers_, [&](pid_t process) { return !present.contains(process); });
  std::erase_if(members_, [&](const auto& member) { return !present.contains(member.first); });
  // One whose parent is not known to be of either kind waits for a later pass, or a later look.
  for (std::size_t known = 0; known != strangers_.size() + members_.size() + 1;) {
    known = strangers_.size() + members_.size() + 1;
    for (const pid_t process : present) {
      if (process == child || process == getpid() || strangers_.contains(process) || members_.contains(process))
        continue;
      const std::optional<Kinship> kinship = kinship_of(process);
      if (!kinship) continue;
      if (kinship->parent == child || members_.contains(kinship->parent)) {
        members_[process] = residence_of(process).data;
      } else if (kinship->parent == 0 || strangers_.contains(kinship->parent)) {
        strangers_.insert(process);
      }
    }
  }
}

std::uint64_t Descendants::bytes(pid_t child) {
  look(child);
  std::uint64_t sum = 0;
  for (const auto& [process, inherited] : members_) {
    const std::optional<Kinship> kinship = kinship_of(process);
    const Residence now = residence_of(process);
    if (kinship) sum += kinship->is_copy ? now.data - std::min(now.data, inherited) : now.all;
  }
  return sum;
}

void Descendants::end(pid_t child) {
  constexpr int kMostRounds = 1000;
  // Stopped, it starts no more of them, and cannot take a killed compiler for one that has failed.
  kill(child, SIGSTOP);
  bool is_any_alive = true;
  for (int round = 0; is_any_alive && round < kMostRounds; ++round) {
    if (round > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    look(child);
    is_any_alive = false;
    for (const auto& member : members_) {
      kill(member.first, SIGKILL);
      const std::optional<Kinship> kinship = kinship_of(member.first);
      is_any_alive |= kinship && !kinship->has_ended;
    }
  }
  // A container often has no init that reaps orphans, so this process adopts them for a moment.
  int adopts = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &adopts);
  if (!members_.empty()) prctl(PR_SET_CHILD_SUBREAPER, 1);
  kill(child, SIGKILL);
  reap(child);
  if (!members_.empty()) prctl(PR_SET_CHILD_SUBREAPER, adopts);
  for (const auto& member : members_) waitpid(member.first, nullptr, is_any_alive ? WNOHANG : 0);
}

}  // namespace kerneq
