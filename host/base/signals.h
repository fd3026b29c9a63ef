// Puts off the death of the process by SIGINT, SIGTERM or SIGHUP until its checks have cleared up.
//
// A signal that the program handles or ignores is left to it.
#pragma once

#include <atomic>
#include <csignal>

namespace kerneq {

/// When the last one in the process is destroyed, a signal that has come meanwhile takes its course.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();

  /// True once a signal has come. It suits `Options::cancel`.
  [[nodiscard]] static const std::atomic<bool>& flag();
};

}  // namespace kerneq
