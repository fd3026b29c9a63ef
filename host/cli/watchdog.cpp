#include "cli/watchdog.h"

#include <csignal>
#include <cstdlib>

namespace kerneq::cli {
namespace {

constexpr double kGraceSeconds = 1;
constexpr std::uint64_t kGraceBytes = std::uint64_t{64} << 20U;

std::atomic<bool> interrupted = false;
std::atomic<int> interrupting_signal = SIGINT;

void note_interrupt(int number) {
  interrupting_signal = number;
  interrupted = true;
}

}  // namespace

void Watchdog::watch() {
  const Usage now{budget_.seconds_used(), budget_.peak_bytes()};
  hooks_.tick(now.seconds);
  if (!budget_.spent()) return;
  if (!when_spent_) when_spent_ = now;
  if (now.seconds < when_spent_->seconds + kGraceSeconds && now.bytes < when_spent_->bytes + kGraceBytes) return;
  try {
    budget_.poll();
  } catch (...) {
    hooks_.abandon(std::current_exception());
  }
}

const std::atomic<bool>* catch_interrupts() {
  std::signal(SIGINT, note_interrupt);
  std::signal(SIGTERM, note_interrupt);
  if (std::signal(SIGHUP, note_interrupt) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // as nohup asks
  return &interrupted;
}

void die_of_interrupt() {
  std::signal(interrupting_signal, SIG_DFL);
  std::raise(interrupting_signal);
  std::_Exit(128 + interrupting_signal);
}

}  // namespace kerneq::cli
