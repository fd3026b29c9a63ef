// The way through for a whole program: build it, record it, walk the recording, and compare it with another.
#include "kerneq/run.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/apart.h"
#include "check/parcel.h"
#include "run/comparison.h"
#include "run/results.h"
#include "run/saving.h"
#include "run/units.h"

namespace kerneq::whole {
namespace {

class Run {
 public:
  Run(const Application& application, const Options& options)
      : application_(application),
        budget_(options),
        executable_(units_of(application), options, budget_),
        compiling_seconds_(budget_.seconds_used()),
        checker_(executable_, options, budget_) {}

  RunReport run() {
    Checked checked = outcome();
    Report report = checker_.summed(std::move(checked.report));
    for (const Explored& each : runs_) add_assumptions(each, report.assumptions);
    if (!application_.save.empty() && !checked.excerpt.spec.candidate.empty())
      std::ranges::move(save(checked.excerpt, executable_, application_.save), std::back_inserter(report.warnings));
    report.stats.seconds.compile += compiling_seconds_;
    report.stats.seconds.total = budget_.seconds_used();
    report.stats.peak_memory_bytes = budget_.peak_bytes();
    return {std::move(checked.excerpt.spec), std::move(report)};
  }

 private:
  Checked outcome() {
    runs_.push_back(explore(application_.arguments, checker_, memo_));
    if (application_.against && !runs_.front().walk->shows_fault())
      runs_.push_back(explore(*application_.against, checker_, memo_));
    if (runs_.back().walk->shows_fault()) {
      Checked fault = *runs_.back().walk->failure();
      if (runs_.size() > 1) std::get<Unsafe>(fault.report.verdict).program = Side::reference;
      return fault;
    }
    for (const Explored& each : runs_) {
      if (each.walk->failure()) return *each.walk->failure();
    }

    Checked checked = all_of(*runs_.front().walk);
    try {
      if (application_.against) checked = compare_runs(*runs_.back().walk, *runs_.front().walk, checker_);
      if (checked.excerpt.spec.candidate.empty()) throw Undecided("the program launches no kernel");
    } catch (const Undecided& reason) {
      checked.report.verdict = Unknown{reason.what()};
    }
    for (const Explored& each : runs_) {
      const std::optional<std::string>& reason = each.recording->captured().cut_short;
      if (reason && exit_code(checked.report.verdict) != 1) checked.report.verdict = Unknown{*reason};
    }
    return checked;
  }

  /// Each distinct launch of a run that is safe, with those that it depends on if they are to be saved.
  Checked all_of(const Walk& walk) {
    const History& history = walk.history();
    Slice slice = history.slice_before(history.phases().size(), {}, walk.distinct());
    if (application_.save.empty()) {
      std::set<std::size_t> shown;
      for (const std::size_t phase : walk.distinct()) {
        for (Steps steps = history.phases()[phase].steps; steps.begin < steps.end; ++steps.begin)
          shown.insert(steps.begin);
      }
      slice.steps.assign(shown.begin(), shown.end());
    }
    Checked checked{Excerpt(executable_, false), {.verdict = Safe{}}};
    for (const auto& [buffer, tensor] : checked.excerpt.add(Side::candidate, walk.recording(), walk.uploads(), slice)) {
      if (walk.is_result(buffer)) checked.excerpt.compare(tensor);
    }
    return checked;
  }

  static void add_assumptions(const Explored& run, std::vector<std::string>& assumptions) {
    const capture::Captured& captured = run.recording->captured();
    std::vector<std::string> own = captured.assumptions;
    std::set<std::string> fixed;
    for (const capture::Step& step : run.recording->steps()) {
      const auto source = run.recording->source_of(step);
      const auto target = run.recording->target_of(step);
      if (source && target && captured.uploads.contains(*source) && !run.walk->uploads().is_symbolic(*source))
        fixed.insert(run.recording->buffer(*target).name);
    }
    if (!fixed.empty())
      own.push_back("what the host copies to these has its actual values: " + absl::StrJoin(fixed, ", "));
    if (!captured.downloads.empty())
      own.emplace_back("what the host launches does not depend on the results that it reads; a few were tried");
    if (captured.may_go_further)
      own.emplace_back("the program printed what may be a failure, and would launch no more after a success");
    if (run.walk->has_abstracted()) own.emplace_back("the floats that one launch leaves for another are finite");
    add_new(assumptions, own);
  }

  const Application& application_;
  Budget budget_;
  Executable executable_;
  double compiling_seconds_;
  Checker checker_;
  Memo memo_;
  std::vector<Explored> runs_;  ///< the candidate's, and then the reference's
};

}  // namespace
}  // namespace kerneq::whole

namespace kerneq {

RunReport run(const Application& application, const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  try {
    return unpack<RunReport>(
        run_apart([&](const Options& own) { return pack(whole::Run(application, own).run()); }, options));
  } catch (const Undecided& reason) {
    RunReport ended{.report = {.verdict = Unknown{reason.what()}}};
    ended.report.stats.seconds.total = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return ended;
  }
}

}  // namespace kerneq
