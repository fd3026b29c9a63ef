// What the command does only for a person at a terminal: colour, and a progress line.
#pragma once

#include <mutex>
#include <string>

#include "kerneq/check.h"

namespace kerneq::report {

/// Whether standard output is a terminal that shows colour, and NO_COLOR is not set.
[[nodiscard]] bool wants_colour();

/// One line on standard error, redrawn in place. It stays away if that is no terminal, and during a quick check.
class ProgressLine {
 public:
  ProgressLine();

  [[nodiscard]] bool enabled() const { return enabled_; }
  /// Any thread may call this.
  void update(const Progress& progress);
  void draw(double seconds);
  void clear();

 private:
  bool enabled_;
  std::mutex mutex_;
  std::string status_ = "checking";
  std::string shown_;
};

}  // namespace kerneq::report
