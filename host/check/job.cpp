#include "check/job.h"

#include "base/budget.h"
#include "check/limited.h"
#include "check/parcel.h"

namespace kerneq {
namespace {

Work work_of(const Job& job) {
  return [&job](const Options& options) {
    try {
      return job.bound ? pack(bound(job.spec, *job.bound, options)) : pack(check(job.spec, options));
    } catch (const InputError&) {
      throw;
    } catch (const Cancelled&) {
      throw;
    } catch (const std::exception& error) {
      throw Undecided(std::string("an error inside kerneq: ") + error.what());
    }
  };
}

Start start_of(const std::filesystem::path& program, const Job& job) {
  // A process that is held may be a fork of one that had started CUDA. The program can always start its own.
  const bool needs_own_driver = job.options.backend != Backend::cpu && has_loaded_cuda();
  const bool is_sent = !program.empty() && (needs_own_driver || !is_held(job.options, job.seconds_used));
  return {.seconds_used = job.seconds_used, .program = program, .request = is_sent ? pack(job) : ""};
}

}  // namespace

Report check_by(const std::filesystem::path& program, const Job& job) {
  return check_apart(work_of(job), job.options, start_of(program, job));
}

Bounds bound_by(const std::filesystem::path& program, const Job& job) {
  return bound_apart(work_of(job), job.options, start_of(program, job));
}

void do_any_job(int argc, char** argv) {
  const std::optional<std::string> request = request_of(argc, argv);
  if (!request) return;
  const Job job = unpack<Job>(*request);
  serve_request(argv, work_of(job), job.options, job.seconds_used);
}

}  // namespace kerneq
