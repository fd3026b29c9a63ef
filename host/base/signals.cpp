#include "base/signals.h"

#include <unistd.h>

#include <mutex>

namespace kerneq {
namespace {

std::mutex deferring_mutex;
int deferrals = 0;
/// A process that another thread forks inherits the handler, but has nothing to clear up.
std::atomic<pid_t> deferring_process = 0;
std::atomic<int> deferred_signal = 0;
std::atomic<bool> has_signal = false;

void defer(int number) {
  if (deferring_process == getpid()) {
    deferred_signal = number;
    has_signal = true;
  } else {
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
}

void replace_handlers(sighandler_t from, sighandler_t to) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction now {};
    if (sigaction(number, nullptr, &now) == 0 && now.sa_handler == from) std::signal(number, to);
  }
}

}  // namespace

DeferredSignals::DeferredSignals() {
  const std::scoped_lock lock(deferring_mutex);
  if (deferring_process.exchange(getpid()) != getpid()) {
    deferrals = 0;
    has_signal = false;
  }
  ++deferrals;
  replace_handlers(SIG_DFL, defer);
}

DeferredSignals::~DeferredSignals() {
  const std::scoped_lock lock(deferring_mutex);
  if (--deferrals > 0) return;
  replace_handlers(defer, SIG_DFL);
  if (has_signal.exchange(false)) kill(getpid(), deferred_signal);
}

const std::atomic<bool>& DeferredSignals::flag() { return has_signal; }

}  // namespace kerneq
