// The kerneq command: reads the arguments, calls the library, and turns what comes back into output and an exit code.
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "base/budget.h"
#include "base/signals.h"
#include "check/job.h"
#include "check/limited.h"
#include "cli/arguments.h"
#include "cli/python.h"
#include "cli/terminal.h"
#include "report/words.h"
#include "spec/python.h"

namespace kerneq::cli {
namespace {

void tell(const std::string& message) { std::fputs((report::printable(message) + "\n").c_str(), stderr); }

class Command {
 public:
  Command(Request request, char** arguments) : request_(std::move(request)), arguments_(arguments) {}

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
      spec_ = load_spec_apart(request_.file, request_.overrides, options);
      if (request_.needs_python || spec::first_in_python(spec_) != nullptr) hand_to_python(arguments_);
      if (request_.needs_python_side)
        throw InputError({request_.file.string()}, "--save and the options for autotuners need a side in Python");
      const Job job{spec_, request_.bound, options, seconds()};
      return job.bound ? finish(bound_by({}, job), options) : finish(check_by({}, job), options);
    } catch (...) {
      return fail(std::current_exception());
    }
  }

 private:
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
    const std::string text = request_.json ? to_json(spec_, report) : to_text(spec_, report, wants_colour());
    if (std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return exit_code(outcome_of(report));
    std::perror("kerneq: cannot write the report");
    return kExitBadInput;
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
  char** arguments_;
  Spec spec_;
  ProgressLine progress_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace
}  // namespace kerneq::cli

int main(int argc, char** argv) {
  kerneq::do_any_job(argc, argv);
  if (argc > 1 && kerneq::cli::runs_in_python(argv[1])) kerneq::cli::hand_to_python(argv);
  const auto parsed = kerneq::cli::parse_arguments(argc, argv);
  if (const auto* request = std::get_if<kerneq::cli::Request>(&parsed))
    return kerneq::cli::Command(*request, argv).run();
  return std::get<int>(parsed);
}
