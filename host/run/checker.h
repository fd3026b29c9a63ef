// Makes the checks of one program within its limits, and adds up their reports.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "run/excerpt.h"

namespace kerneq::whole {

struct Checked {
  Excerpt excerpt;
  Report report;

  [[nodiscard]] bool passes() const { return exit_code(report.verdict) == 0; }
};

/// Appends those of `more` that `lines` lacks.
void add_new(std::vector<std::string>& lines, const std::vector<std::string>& more);

class Checker {
 public:
  Checker(Executable& executable, const Options& options, const Budget& budget)
      : executable_(executable), options_(options), budget_(budget) {}

  /// Checks the excerpt that `fill` makes. With `can_be_loosened`, a slow one is also tried with its integers left
  /// open.
  [[nodiscard]] Checked check(const std::function<void(Excerpt&)>& fill, bool can_be_loosened);

  /// With the work of all checks, and the assumptions and warnings of those that passed.
  [[nodiscard]] Report summed(Report last) const;
  [[nodiscard]] Executable& executable() const { return executable_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Budget& budget() const { return budget_; }

 private:
  Checked run(Excerpt excerpt, double most_seconds);

  Executable& executable_;
  const Options& options_;
  const Budget& budget_;
  Report total_;
  std::size_t checks_ = 0;
  std::map<std::string, bool> loosening_helps_;  ///< for the kernels that are slow on known integers
};

}  // namespace kerneq::whole
