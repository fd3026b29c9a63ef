#include "cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace kerneq::cli {
namespace {

constexpr double kQuietSeconds = 0.25;

bool is_terminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

bool wants_colour() {
  const char* refusal = std::getenv("NO_COLOR");
  return is_terminal(STDOUT_FILENO) && (refusal == nullptr || *refusal == '\0');
}

ProgressLine::ProgressLine() : enabled_(is_terminal(STDOUT_FILENO) && is_terminal(STDERR_FILENO)) {}

void ProgressLine::update(const Progress& progress) {
  if (!enabled_) return;
  const std::scoped_lock lock(mutex_);
  status_ = progress.stage;
  if (progress.total != 0) status_ += fmt::format(" {}/{}", progress.done, progress.total);
}

void ProgressLine::draw(double seconds) {
  if (!enabled_ || seconds < kQuietSeconds) return;
  const std::scoped_lock lock(mutex_);
  const std::string line = fmt::format("\r{:.1f} s  {}\x1b[K", seconds, status_);
  if (line != shown_) std::fputs(line.c_str(), stderr);
  shown_ = line;
}

void ProgressLine::clear() {
  if (!shown_.empty()) std::fputs("\r\x1b[K", stderr);
  shown_.clear();
}

}  // namespace kerneq::cli
