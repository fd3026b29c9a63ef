// The kerneq command: reads the arguments, calls the library, and turns what comes back into output and an exit code.
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "base/budget.h"
#include "base/files.h"
#include "base/signals.h"
#include "base/words.h"
#include "check/job.h"
#include "check/limited.h"
#include "cli/arguments.h"
#include "cli/python.h"
#include "report/sarif.h"
#include "report/terminal.h"
#include "spec/python.h"

namespace kerneq::cli {
namespace {

void tell(const std::string& message) { std::fputs((words::printable(message) + "\n").c_str(), stderr); }

class Command {
 public:
  explicit Command(Request request) : request_(std::move(request)) {}

  int run() {
    Options options = request_.options;
    std::signal(SIGINT, SIG_DFL);  // a shell has its background jobs ignore it
    const DeferredSignals deferred;
    options.cancel = &DeferredSignals::flag();
    options.on_progress = [this](const Progress& progress) {
      progress_.update(progress);
      progress_.draw(seconds());
    };
    try {
      if (request_.application) return run_application(options);
      spec_ = load_spec_apart(request_.file, request_.overrides, options);
      hand_over_if_needed();
      const Job job{spec_, request_.bound, options, seconds()};
      return job.bound ? finish(bound_by({}, job), options) : finish(check_by({}, job), options);
    } catch (...) {
      return fail(std::current_exception());
    }
  }

 private:
  int run_application(const Options& options) {
    if (request_.needs_python) hand_to_python(request_);
    RunReport ran = kerneq::run(*request_.application, options);
    spec_ = std::move(ran.spec);
    return finish(ran.report, options);
  }

  void hand_over_if_needed() {
    const bool has_python_side = spec::first_in_python(spec_) != nullptr;
    if (request_.needs_python_side && !has_python_side)
      throw InputError({request_.file.string()}, "--save and the options for autotuners need a side in Python");
    if (!has_python_side && !request_.needs_python) return;
    progress_.clear();
    hand_to_python(request_);
  }

  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  static const Verdict& outcome_of(const Report& report) { return report.verdict; }
  static const Bounds& outcome_of(const Bounds& bounds) { return bounds; }

  template <class Result>
  int finish(const Result& result, const Options& options) {
    if (*options.cancel) throw Cancelled();
    const int code = print(result);
    if (!request_.witness_file.empty()) save_witness(witness_inputs(outcome_of(result)), options);
    return code;
  }

  template <class Result>
  int print(const Result& report) {
    progress_.clear();
    const std::string text = request_.json ? to_json(spec_, report) : to_text(spec_, report, report::wants_colour());
    if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
      std::perror("kerneq: cannot write the report");
      return kExitBadInput;
    }
    if (!request_.sarif_file.empty() && !save_sarif(to_json(spec_, report))) return kExitBadInput;
    return exit_code(outcome_of(report));
  }

  /// Throws nothing, since a check that ended in an exception is reported too.
  [[nodiscard]] bool save_sarif(const std::string& json) const try {
    const Location origin{request_.file,
                          spec_.candidate.empty() || request_.application ? 0 : spec_.candidate.front().where.line};
    write_file(request_.sarif_file, report::to_sarif({{json}}, origin));
    return true;
  } catch (const std::exception& error) {
    tell(error.what());
    return false;
  }

  void save_witness(const Inputs* inputs, const Options& options) const {
    if (inputs != nullptr) {
      save_npz(spec_, *inputs, request_.witness_file, options.cancel);
    } else {
      tell("kerneq: this verdict has no witness, so " + request_.witness_file.string() + " was not written");
    }
  }

  int fail(const std::exception_ptr& failure) {
    progress_.clear();
    Report report;
    report.stats.seconds.total = seconds();
    try {
      std::rethrow_exception(failure);
    } catch (const InputError& error) {
      tell(error.what());
      return kExitBadInput;
    } catch (const Cancelled&) {
      tell("kerneq: interrupted");
      return kExitBadInput;  // the signal ends the process first
    } catch (const Undecided& error) {
      report.verdict = Unknown{error.what()};
    } catch (const std::bad_alloc&) {
      report.verdict = Unknown{"the machine ran out of memory"};
    } catch (const std::exception& error) {
      report.verdict = Unknown{std::string("an error inside kerneq: ") + error.what()};
    }
    if (request_.bound) return print(Bounds{.reason = std::get<Unknown>(report.verdict).reason, .check = report});
    return print(report);
  }

  Request request_;
  Spec spec_;
  report::ProgressLine progress_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace
}  // namespace kerneq::cli

int main(int argc, char** argv) {
  kerneq::do_any_job(argc, argv);
  const auto parsed = kerneq::cli::parse_arguments(argc, argv);
  const auto* request = std::get_if<kerneq::cli::Request>(&parsed);
  if (request == nullptr) return std::get<int>(parsed);
  if (request->runs_in_python) kerneq::cli::hand_to_python(*request);
  return kerneq::cli::Command(*request).run();
}
