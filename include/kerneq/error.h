// The exceptions that leave the library. Running out of time or memory is not one of them: that is a verdict.
#pragma once

#include <stdexcept>
#include <string>

namespace kerneq {

/// A line of a check file, of CUDA source or of PTX. Line 0 stands for the whole file.
struct Location {
  std::string file;
  int line = 0;

  /// "kernels.cu:14", or as much of that as is known.
  [[nodiscard]] std::string str() const { return line > 0 ? file + ":" + std::to_string(line) : file; }
  bool operator==(const Location&) const = default;
};

/// The input is wrong. `what()` reads "file:line: cause".
class InputError : public std::runtime_error {
 public:
  InputError(const Location& where, const std::string& cause)
      : std::runtime_error(where.file.empty() ? cause : where.str() + ": " + cause) {}
};

/// The caller set `Options::cancel`.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("interrupted") {}
};

}  // namespace kerneq
