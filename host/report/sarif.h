// Reports as a SARIF 2.1.0 log, from which a code host puts each finding on its line in a pull request.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "kerneq/error.h"

namespace kerneq::report {

struct Reported {
  std::string json;     ///< the report of a check or of a bound
  std::string context;  ///< sentences that end each of its messages
};

/// `origin` is the line that asked for the checks, such as a check file's `[[candidate]]`. A finding goes there if it
/// has no line of its own that a pull request could show, and sources with relative names are looked for beside it.
[[nodiscard]] std::string to_sarif(const std::vector<Reported>& reports, const Location& origin);

}  // namespace kerneq::report
