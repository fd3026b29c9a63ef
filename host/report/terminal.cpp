#include "report/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace kerneq::report {
namespace {

constexpr double kQuietSeconds = 0.25;

bool is_terminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

/// A line that wrapped could not be redrawn.
std::string fitted(const std::string& line) {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col == 0 ? line : line.substr(0, size.ws_col - 1);
}

}  // namespace

bool wants_colour() {
  const char* refusal = std::getenv("NO_COLOR");
  return is_terminal(STDOUT_FILENO) && (refusal == nullptr || *refusal == '\0');
}

ProgressLine::ProgressLine() : enabled_(is_terminal(STDERR_FILENO)) {}

void ProgressLine::update(const Progress& progress) {
  if (!enabled_) return;
  const std::scoped_lock lock(mutex_);
  status_ = progress.stage;
  if (progress.total != 0) status_ += fmt::format(" {}/{}", progress.done, progress.total);
}

void ProgressLine::draw(double seconds) {
  if (!enabled_ || seconds < kQuietSeconds) return;
  const std::scoped_lock lock(mutex_);
  const std::string line = "\r" + fitted(fmt::format("{:.1f} s  {}", seconds, status_)) + "\x1b[K";
  if (line != shown_) std::fputs(line.c_str(), stderr);
  shown_ = line;
}

void ProgressLine::clear() {
  if (!shown_.empty()) std::fputs("\r\x1b[K", stderr);
  shown_.clear();
}

}  // namespace kerneq::report
