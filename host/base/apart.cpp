#include "base/apart.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>
#include <vector>

#include "base/budget.h"
#include "base/channel.h"
#include "base/descendants.h"
#include "base/plain_paths.h"
#include "base/residence.h"
#include "base/signals.h"

namespace kerneq {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kServe = "--serve-parent";
constexpr int kPleaseStop = SIGUSR2;
constexpr auto kNewsInterval = std::chrono::milliseconds(20);
constexpr double kGraceSeconds = 0.5;
constexpr auto kGraceAfterCancelling = std::chrono::seconds(1);
constexpr std::uint64_t kGraceShareOfMemory = 16;

std::optional<Apart> this_process;
std::atomic<bool> is_asked_to_stop = false;

/// Empty if it cannot be made. Much work needs none, and the rest will say what is wrong with TMPDIR.
std::string new_folder() {
  std::string name = scratch_root() / "kerneq-XXXXXX";
  return mkdtemp(name.data()) != nullptr ? name : "";
}

/// The options for work that is apart. News of one stage is passed to `tell` only so often.
Options options_apart(Options options, double seconds_used, std::function<void(const Progress&)> tell) {
  options.cancel = &is_asked_to_stop;
  if (options.timeout) *options.timeout -= seconds_used;
  options.on_progress = [tell = std::move(tell), stage = std::string(),
                         due = Clock::time_point()](const Progress& progress) mutable {
    if (!tell || (progress.stage == stage && Clock::now() < due)) return;
    stage = progress.stage;
    due = Clock::now() + kNewsInterval;
    tell(progress);
  };
  return options;
}

Message outcome_of(const Work& work, const Options& options) {
  try {
    return {Message::Kind::result, work(options)};
  } catch (const InputError& error) {
    return {Message::Kind::input_error, error.what()};
  } catch (const Undecided& reason) {
    return {Message::Kind::undecided, reason.what()};
  } catch (const std::bad_alloc&) {
    return {Message::Kind::out_of_memory};
  } catch (const std::exception& error) {
    return {Message::Kind::other_error, error.what()};
  }
}

std::string result_of(Message outcome) {
  if (outcome.kind == Message::Kind::input_error) throw InputError({}, outcome.text);
  if (outcome.kind == Message::Kind::undecided) throw Undecided(outcome.text);
  if (outcome.kind == Message::Kind::out_of_memory) throw Undecided("the machine ran out of memory");
  if (outcome.kind == Message::Kind::other_error) throw std::runtime_error(outcome.text);
  return std::move(outcome.text);
}

void clear_up(Descendants& descendants, pid_t child, const std::string& folder) {
  if (child > 0) descendants.end(child);
  std::error_code ignored;
  if (!folder.empty()) std::filesystem::remove_all(folder, ignored);
}

/// What a child is given by its parent.
struct Parent {
  pid_t process;
  int channel;
  std::string folder;
};

/// For a parent that is killed outright, or exits while another of its threads is waiting for this child.
void clear_up_after(const Parent& parent) {
  while (getppid() == parent.process) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const pid_t child = getpid();
  const pid_t cleaner = fork();
  if (cleaner > 0) return;
  if (Descendants descendants; cleaner == 0) clear_up(descendants, child, parent.folder);
  std::_Exit(EXIT_FAILURE);
}

Clock::time_point deadline_of(const Options& options, double seconds_used) {
  constexpr double kNever = 1e9;
  const std::chrono::duration<double> left(std::min(options.timeout.value_or(kNever) - seconds_used, kNever));
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(left);
}

/// A check frees and allocates large blocks in turn, and fresh pages from the system cost more than its work on them.
void keep_freed_memory(std::uint64_t limit) {
  constexpr std::uint64_t kShareOfLimit = 64;
  constexpr std::uint64_t kMost = 32U << 20U;
  const auto bytes = static_cast<int>(std::min(limit / kShareOfLimit, kMost));
  mallopt(M_MMAP_THRESHOLD, bytes);
  mallopt(M_TRIM_THRESHOLD, 2 * bytes);
  mallopt(M_TOP_PAD, bytes / 2);
}

/// Nothing may return or be thrown into a fork's copy of the caller.
[[noreturn]] void serve(const Parent& parent, const Work& work, const Options& options, double seconds_used) noexcept {
  this_process =
      Apart{residence_of(getpid()).data, options.timeout, deadline_of(options, seconds_used), memory_limit(options)};
  keep_freed_memory(memory_limit(options));
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // A signal for the whole group is the parent's to act on. Unlike SIG_IGN, this does not pass to a compiler.
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) std::signal(number, [](int) {});
  std::signal(kPleaseStop, [](int) { is_asked_to_stop = true; });
  if (!parent.folder.empty()) setenv("TMPDIR", parent.folder.c_str(), 1);
  std::thread(clear_up_after, parent).detach();

  const Options own = options_apart(options, seconds_used, [&](const Progress& progress) {
    send_message(parent.channel, {Message::Kind::progress, std::string(progress.stage), progress.done, progress.total});
  });
  send_message(parent.channel, outcome_of(work, own));
  // What the work has left running can be found only while this process lives.
  for (;;) pause();
}

/// The program reads the request from its standard input, and its standard output is the channel.
pid_t spawn(const Start& how, const Parent& parent) {
  const int request = memfd_create("request", MFD_CLOEXEC);
  if (request < 0) return -1;
  write_all(request, how.request);
  lseek(request, 0, SEEK_SET);
  std::array<std::string, 4> words{how.program, kServe, std::to_string(parent.process), parent.folder};
  const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), words[3].data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, parent.channel, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, request, STDIN_FILENO);
  // Only a program that is starting can ask malloc for huge pages.
  std::string huge_pages = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1";
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  if (std::getenv("GLIBC_TUNABLES") == nullptr) environment.push_back(huge_pages.data());
  environment.push_back(nullptr);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  close(request);
  errno = error;
  return error == 0 ? child : -1;
}

class Child {
 public:
  Child(const Options& options, const Start& how) : options_(options), how_(how) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { clear_up(descendants_, process_, folder_); }

  std::string run(const Work& work) {
    const Parent parent{getpid(), channel_.far_end(), folder_};
    descendants_.rule_out_existing();
    if (how_.program.empty()) inherited_bytes_ = residence_of(parent.process).data;
    process_ = how_.program.empty() ? how_.fork() : spawn(how_, parent);
    if (process_ < 0)
      throw Undecided("no process can be started for the check: " + std::generic_category().message(errno));
    if (process_ == 0) serve(parent, work, options_, how_.seconds_used);
    return result_of(outcome());
  }

 private:
  Message outcome() {
    try {
      return wait();
    } catch (const Undecided&) {
      throw;
    } catch (...) {
      let_it_stop();
      throw;
    }
  }

  /// Work that polls then removes what it has begun outside its folder, such as an entry of the cache.
  void let_it_stop() {
    kill(process_, kPleaseStop);
    for (const auto end = Clock::now() + kGraceAfterCancelling; Clock::now() < end && !how_it_ended();) {
      channel_.listen();
      while (const std::optional<Message> message = channel_.next()) {
        if (message->kind != Message::Kind::progress) return;
      }
    }
  }

  Message wait() {
    Message news{.text = "prepare"};
    for (auto due = Clock::now() + kNewsInterval;;) {
      const std::optional<std::string> crash = how_it_ended();
      const bool has_spoken = channel_.listen();
      while (std::optional<Message> message = channel_.next()) {
        if (message->kind != Message::Kind::progress) return std::move(*message);
        news = std::move(*message);
        tell(news);
      }
      if (Clock::now() >= due) {
        tell(news);
        descendants_bytes_ = descendants_.bytes(process_);
        due = Clock::now() + kNewsInterval;
      }
      enforce_limits();
      if (crash && !has_spoken) throw Undecided(*crash);
    }
  }

  void tell(const Message& news) const {
    if (options_.on_progress) options_.on_progress({news.text, news.done, news.total});
  }

  void enforce_limits() const {
    if (DeferredSignals::flag() || (options_.cancel != nullptr && *options_.cancel)) throw Cancelled();
    const double seconds = how_.seconds_used + std::chrono::duration<double>(Clock::now() - start_).count();
    if (options_.timeout && seconds > *options_.timeout + kGraceSeconds)
      throw LimitReached(time_limit_reached(*options_.timeout));
    const std::uint64_t added = std::max(residence_of(process_).data, inherited_bytes_) - inherited_bytes_;
    const std::uint64_t bytes = kCodeBytes + added + descendants_bytes_;
    if (bytes - bytes / kGraceShareOfMemory > max_bytes_) throw LimitReached(memory_limit_reached(max_bytes_));
  }

  /// It is not reaped yet, so that its number cannot pass to another process.
  [[nodiscard]] std::optional<std::string> how_it_ended() const {
    siginfo_t ended{};
    if (waitid(P_PID, process_, &ended, WEXITED | WNOHANG | WNOWAIT) < 0) return "the check crashed";
    if (ended.si_pid == 0) return std::nullopt;
    if (ended.si_code == CLD_EXITED) return fmt::format("the check crashed (exit code {})", ended.si_status);
    return fmt::format("the check crashed ({}){}", strsignal(ended.si_status),
                       ended.si_status == SIGKILL ? "; it may have run out of memory" : "");
  }

  const Options& options_;
  const Start& how_;
  Clock::time_point start_ = Clock::now();
  std::uint64_t max_bytes_ = memory_limit(options_);
  Channel channel_;
  Descendants descendants_;
  std::string folder_ = new_folder();
  pid_t process_ = -1;
  std::uint64_t inherited_bytes_ = 0;
  std::uint64_t descendants_bytes_ = 0;
};

}  // namespace

std::string run_apart(const Work& work, const Options& options, const Start& how) {
  if (how.request.empty() && is_held(options, how.seconds_used))
    return work(options_apart(options, how.seconds_used, options.on_progress));
  const DeferredSignals deferred;
  return Child(options, how).run(work);
}

std::optional<std::string> request_of(int argc, char** argv) {
  if (argc != 4 || std::string_view(argv[1]) != kServe) return std::nullopt;
  std::ostringstream request;
  request << std::ifstream("/proc/self/fd/0", std::ios::binary).rdbuf();
  return std::move(request).str();
}

void serve_request(char** argv, const Work& work, const Options& options, double seconds_used) {
  const Parent parent{std::stoi(argv[2]), fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), argv[3]};
  dup2(STDERR_FILENO, STDOUT_FILENO);
  serve(parent, work, options, seconds_used);
}

bool is_held(const Options& options, double seconds_used) {
  if (!this_process || (options.max_memory && *options.max_memory < this_process->max_bytes)) return false;
  // The same deadline, worked out in two processes, differs a little.
  return !options.timeout || deadline_of(options, seconds_used - kGraceSeconds) >= this_process->deadline;
}

const std::optional<Apart>& apart() { return this_process; }

std::string time_limit_reached(double seconds) {
  return fmt::format("the time limit of {:g} s was reached; raise --timeout", seconds);
}

std::string memory_limit_reached(std::uint64_t bytes) {
  return fmt::format("the memory limit of {} MiB was reached; raise --max-memory", bytes >> 20U);
}

}  // namespace kerneq
