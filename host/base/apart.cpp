#include "base/apart.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>

#include "base/budget.h"
#include "base/descendants.h"
#include "base/residence.h"
#include "base/signals.h"

namespace kerneq {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kTickMilliseconds = 4;
constexpr auto kNewsInterval = std::chrono::milliseconds(20);
constexpr double kGraceSeconds = 0.5;
constexpr std::uint64_t kGraceShareOfMemory = 16;

std::optional<Apart> this_process;

/// What the child writes to its parent: any number of `progress`, and then one of the others.
struct Message {
  enum class Kind : std::uint8_t { progress, result, input_error, undecided, out_of_memory, other_error };
  struct Head {
    Kind kind;
    std::uint64_t done;
    std::uint64_t total;
    std::uint64_t size;
  };
  Kind kind = Kind::progress;
  std::string text;
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

[[noreturn]] void cannot_start() {
  throw Undecided("a process for the check cannot be started: " + std::generic_category().message(errno));
}

/// Other forks may have copies of its ends, so that the end of the file means nothing.
class Channel {
 public:
  Channel() {
    if (pipe2(ends_.data(), O_CLOEXEC) != 0) cannot_start();
  }
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() {
    for (const int end : ends_) close(end);
  }

  void send(const Message& message) const {
    const Message::Head head{message.kind, message.done, message.total, message.text.size()};
    write_all({reinterpret_cast<const char*>(&head), sizeof head});
    write_all(message.text);
  }

  /// Waits for at most a tick, and says whether anything came.
  bool listen() {
    pollfd readable{.fd = ends_[0], .events = POLLIN};
    if (poll(&readable, 1, kTickMilliseconds) <= 0) return false;
    std::array<char, 1U << 16U> block;
    const ssize_t count = read(ends_[0], block.data(), block.size());
    if (count > 0) received_.append(block.data(), static_cast<std::size_t>(count));
    return count > 0;
  }

  std::optional<Message> next() {
    Message::Head head{};
    if (received_.size() < sizeof head) return std::nullopt;
    std::memcpy(&head, received_.data(), sizeof head);
    if (received_.size() < sizeof head + head.size) return std::nullopt;
    Message message{head.kind, received_.substr(sizeof head, head.size), head.done, head.total};
    received_.erase(0, sizeof head + head.size);
    return message;
  }

 private:
  void write_all(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = write(ends_[1], bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) std::_Exit(EXIT_FAILURE);
      if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
    }
  }

  std::array<int, 2> ends_{};
  std::string received_;
};

/// Empty if it cannot be made. Much work needs none, and the rest will say what is wrong with TMPDIR.
std::string new_folder() {
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  std::string name = std::filesystem::absolute(error ? "/tmp" : parent, error) / "kerneq-XXXXXX";
  return mkdtemp(name.data()) != nullptr ? name : "";
}

/// The same options, but news of one stage is passed on only so often.
Options telling(Options options, std::function<void(const Progress&)> tell) {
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

class Child {
 public:
  Child(const Options& options, const Forking& forking) : options_(options), forking_(forking) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { clear_up(); }

  std::string run(const Work& work) {
    const pid_t parent = getpid();
    inherited_bytes_ = residence_of(parent).data;
    process_ = forking_.fork();
    if (process_ < 0) cannot_start();
    if (process_ == 0) serve(work, parent);
    return result_of(wait());
  }

 private:
  void clear_up() {
    if (process_ > 0) descendants_.end(process_);
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
  }

  /// Nothing may return or be thrown into this process's copy of the caller.
  [[noreturn]] void serve(const Work& work, pid_t parent) noexcept {
    process_ = getpid();
    this_process = Apart{residence_of(process_).data, options_.timeout};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    // A signal for the whole group is the parent's to act on. Unlike SIG_IGN, this does not pass to a compiler.
    for (const int number : kEndingSignals) std::signal(number, [](int) {});
    if (!folder_.empty()) setenv("TMPDIR", folder_.c_str(), 1);
    std::thread([this, parent] { clear_up_after(parent); }).detach();

    Options own = telling(options_, [this](const Progress& progress) {
      channel_.send({Message::Kind::progress, std::string(progress.stage), progress.done, progress.total});
    });
    own.cancel = nullptr;
    if (own.timeout) *own.timeout -= forking_.seconds_used;
    channel_.send(outcome_of(work, own));
    // What the work has left running can be found only while this process lives.
    for (;;) pause();
  }

  /// For a parent that is killed outright, or exits while another of its threads is waiting here.
  void clear_up_after(pid_t parent) {
    while (getppid() == parent) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    const pid_t cleaner = ::fork();
    if (cleaner > 0) return;
    if (cleaner == 0) clear_up();
    std::_Exit(EXIT_FAILURE);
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
    const double seconds = forking_.seconds_used + std::chrono::duration<double>(Clock::now() - start_).count();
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
  const Forking& forking_;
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

std::string run_apart(const Work& work, const Options& options, const Forking& forking) {
  if (this_process) {
    Options own = telling(options, options.on_progress);
    if (own.timeout) *own.timeout -= forking.seconds_used;
    return work(own);
  }
  const DeferredSignals deferred;
  return Child(options, forking).run(work);
}

const std::optional<Apart>& apart() { return this_process; }

std::string time_limit_reached(double seconds) {
  return fmt::format("the time limit of {:g} s was reached; raise --timeout", seconds);
}

std::string memory_limit_reached(std::uint64_t bytes) {
  return fmt::format("the memory limit of {} MiB was reached; raise --max-memory", bytes >> 20U);
}

}  // namespace kerneq
