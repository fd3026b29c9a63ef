#include "run/checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace kerneq::whole {
namespace {

/// Each CTA that reads known integers has to be run. If that takes longer, they are left open.
constexpr double kQuickSeconds = 2;
constexpr double kMostLooseSeconds = 30;

}  // namespace

void add_new(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  for (const std::string& line : more) {
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
}

Checked Checker::check(const std::function<void(Excerpt&)>& fill, bool can_be_loosened) {
  const auto filled = [&](bool loosely) {
    Excerpt excerpt(executable_, loosely);
    fill(excerpt);
    return excerpt;
  };
  Excerpt exact = filled(false);
  const std::string kernel = exact.spec.candidate.back().kernel;
  if (can_be_loosened && !loosening_helps_.contains(kernel)) {
    Checked quick = run(exact, std::min(kQuickSeconds, budget_.seconds_left()));
    if (quick.report.stats.seconds.total < kQuickSeconds || !std::holds_alternative<Unknown>(quick.report.verdict))
      return quick;
    loosening_helps_[kernel] = true;
  }
  if (can_be_loosened && loosening_helps_[kernel]) {
    Checked loose = run(filled(true), std::min(kMostLooseSeconds, budget_.seconds_left() / 2));
    if (loose.passes()) return loose;
    loosening_helps_[kernel] = false;
  }
  return run(std::move(exact), budget_.seconds_left());
}

Checked Checker::run(Excerpt excerpt, double most_seconds) {
  budget_.poll();
  Options own = options_;
  if (std::isfinite(most_seconds)) own.timeout = std::max(most_seconds, 1e-3);
  if (own.explain) *own.explain /= fmt::format("check-{}", ++checks_);
  Report report = excerpt.check(own);

  Stats& sum = total_.stats;
  for (const auto count : {&Stats::cells, &Stats::classes, &Stats::ctas, &Stats::ctas_run, &Stats::thread_instructions,
                           &Stats::thread_instructions_run, &Stats::modular_multiplications}) {
    sum.*count += report.stats.*count;
  }
  for (const auto stage : {&Stats::Seconds::compile, &Stats::Seconds::execute, &Stats::Seconds::decide})
    sum.seconds.*stage += report.stats.seconds.*stage;
  if (report.stats.backend != Stats{}.backend) sum.backend = report.stats.backend;
  if (options_.explain) {
    const Launch& last = excerpt.spec.candidate.back();
    total_.steps.push_back(fmt::format("{}: {} and {} before it: {}, in {:.2f} s", last.where.str(), last.kernel,
                                       excerpt.spec.candidate.size() - 1, verdict_name(report.verdict),
                                       report.stats.seconds.total));
    total_.steps.insert(total_.steps.end(), report.steps.begin(), report.steps.end());
  }
  if (exit_code(report.verdict) == 0) {
    add_new(total_.assumptions, report.assumptions);
    add_new(total_.warnings, report.warnings);
  }
  return {std::move(excerpt), std::move(report)};
}

Report Checker::summed(Report last) const {
  add_new(last.assumptions, total_.assumptions);
  add_new(last.warnings, total_.warnings);
  add_new(last.warnings, executable_.warnings());
  last.steps = total_.steps;
  last.stats = total_.stats;
  return last;
}

}  // namespace kerneq::whole
