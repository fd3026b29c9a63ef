#include "base/budget.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <limits>
#include <vector>

#include "base/apart.h"
#include "base/residence.h"

namespace kerneq {
namespace {

constexpr auto kWatchInterval = std::chrono::milliseconds(4);

/// The memory limit counts from here: from where the process was forked, or else from now.
std::uint64_t most_data_bytes(const Options& options) {
  const std::uint64_t before = apart() ? apart()->inherited_bytes : residence_of(getpid()).data;
  const std::uint64_t limit = std::min(memory_limit(options), std::numeric_limits<std::uint64_t>::max() - before);
  return limit > kCodeBytes ? before + limit - kCodeBytes : 0;
}

unsigned usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return static_cast<unsigned>(CPU_COUNT(&cores));
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

Budget::Budget(const Options& options)
    : options_(options),
      threads_(options.threads != 0 ? options.threads : usable_cores()),
      max_bytes_(most_data_bytes(options)) {
  look();
  watcher_ = std::jthread([this](const std::stop_token& token) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any wake;
    while (!wake.wait_for(lock, token, kWatchInterval, [&] { return token.stop_requested(); })) look();
  });
}

void Budget::look() const {
  const Residence now = residence_of(getpid());
  if (now.all > peak_) peak_ = now.all;
  if (options_.cancel != nullptr && *options_.cancel) state_ = State::cancelled;
  if (spent()) return;
  if (seconds_left() <= 0) state_ = State::timed_out;
  if (now.data > max_bytes_) state_ = State::out_of_memory;
}

void Budget::stop() const {
  if (state_ == State::cancelled) throw Cancelled();
  if (state_ == State::out_of_memory) throw LimitReached(memory_limit_reached(memory_limit(options_)));
  const double own = options_.timeout.value_or(0);
  throw LimitReached(time_limit_reached(apart() ? apart()->timeout.value_or(own) : own));
}

void Budget::reserve(std::uint64_t bytes) const {
  constexpr std::uint64_t kWorthALook = 1U << 20U;
  if (bytes >= kWorthALook && bytes > bytes_left() && !spent()) state_ = State::out_of_memory;
  poll();
}

double Budget::seconds_used() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

double Budget::seconds_left() const {
  return options_.timeout ? *options_.timeout - seconds_used() : std::numeric_limits<double>::infinity();
}

std::uint64_t Budget::bytes_left() const { return max_bytes_ - std::min(max_bytes_, residence_of(getpid()).data); }

std::uint64_t Budget::peak_bytes() const { return std::max(peak_.load(), residence_of(getpid()).all); }

void Budget::progress(const Progress& progress) const {
  if (!options_.on_progress) return;
  const std::scoped_lock lock(progress_mutex_);
  options_.on_progress(progress);
}

void Budget::parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) const {
  static thread_local bool inside = false;
  if (count <= 1 || threads_ == 1 || inside) {
    for (std::size_t i = 0; i < count; ++i) work(i);
    return;
  }
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t first_failed = count;
  std::exception_ptr failure;
  const auto drain = [&] {
    inside = true;
    for (std::size_t i = next++; i < count; i = next++) {
      try {
        work(i);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (i > first_failed) continue;
        first_failed = i;
        failure = std::current_exception();
      }
    }
    inside = false;
  };
  {
    std::vector<std::jthread> workers;
    for (std::size_t i = 1; i < std::min<std::size_t>(threads_, count); ++i) workers.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kerneq
