// The time, memory and cores that one check may use.
//
// Nothing is stopped from outside: each loop that can run long calls `poll`, which costs one load.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "kerneq/check.h"

namespace kerneq {

/// Ends a check with the verdict `unknown`; `what()` is the reason.
class Undecided : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The time or the memory is used up.
class LimitReached : public Undecided {
 public:
  using Undecided::Undecided;
};

class Budget {
 public:
  explicit Budget(const Options& options = {});

  /// Throws `LimitReached` or `Cancelled` if the check must end.
  void poll() const {
    if (spent()) stop();
  }
  /// Whether `poll` would throw.
  [[nodiscard]] bool spent() const { return state_.load(std::memory_order_relaxed) != State::running; }
  /// Throws `LimitReached` if `bytes` more would not fit. Call it before a large allocation.
  void reserve(std::uint64_t bytes) const;

  [[nodiscard]] double seconds_used() const;
  /// Infinite if there is no timeout.
  [[nodiscard]] double seconds_left() const;
  [[nodiscard]] std::uint64_t bytes_left() const;
  /// The largest resident size of the process that was seen.
  [[nodiscard]] std::uint64_t peak_bytes() const;
  [[nodiscard]] unsigned threads() const { return threads_; }

  void progress(const Progress& progress) const;

  /// Calls `work` on 0 to count - 1, on all threads. If calls throw, the lowest one's exception is rethrown.
  /// A call from inside `work` runs on the calling thread alone.
  void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) const;

 private:
  enum class State : std::uint8_t { running, timed_out, out_of_memory, cancelled };

  [[noreturn]] void stop() const;
  void look() const;

  Options options_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  unsigned threads_;
  std::uint64_t max_bytes_;
  mutable std::atomic<State> state_ = State::running;
  mutable std::atomic<std::uint64_t> peak_ = 0;
  mutable std::mutex progress_mutex_;
  std::jthread watcher_;
};

}  // namespace kerneq
