#include "check/limited.h"

#include <dlfcn.h>

#include <chrono>
#include <memory>

#include "base/budget.h"
#include "check/parcel.h"
#include "eval/backend.h"

namespace kerneq {
namespace {

/// Null unless it is loaded already.
std::unique_ptr<void, int (*)(void*)> cuda_driver() {
  return {dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), dlclose};
}

/// `without_verdict` makes a result from the report of a check that was ended.
template <class Result, class WithoutVerdict>
Result result_apart(const Work& work, const Options& options, const Start& how, WithoutVerdict without_verdict) {
  const bool fork_loses_cuda = how.program.empty() && !is_held(options, how.seconds_used) && has_started_cuda();
  if (fork_loses_cuda && options.backend == Backend::cuda) return unpack<Result>(work(options));
  const Work in_child = [&](const Options& own) {
    if (fork_loses_cuda) {
      eval::give_up_gpu(
          "this program has started CUDA, which the check's own process cannot inherit; ask for Backend::cuda to "
          "check in this one");
    }
    return work(own);
  };
  const auto start = std::chrono::steady_clock::now();
  try {
    return unpack<Result>(run_apart(in_child, options, how));
  } catch (const Undecided& reason) {
    Report report{.verdict = Unknown{reason.what()}};
    report.stats.seconds.total = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return without_verdict(std::move(report));
  }
}

}  // namespace

Report check_apart(const Work& work, const Options& options, const Start& how) {
  return result_apart<Report>(work, options, how, std::identity());
}

Bounds bound_apart(const Work& work, const Options& options, const Start& how) {
  return result_apart<Bounds>(work, options, how, [](const Report& report) {
    return Bounds{.reason = std::get<Unknown>(report.verdict).reason, .check = report};
  });
}

Spec load_spec_apart(const std::filesystem::path& file, const Shape& overrides, const Options& options) {
  return unpack<Spec>(run_apart([&](const Options&) { return pack(load_spec(file, overrides)); }, options));
}

bool has_loaded_cuda() { return cuda_driver() != nullptr; }

bool has_started_cuda() {
  const auto driver = cuda_driver();
  if (!driver) return false;
  const auto count_devices = reinterpret_cast<int (*)(int*)>(dlsym(driver.get(), "cuDeviceGetCount"));
  int count = 0;
  return count_devices != nullptr && count_devices(&count) == 0;
}

}  // namespace kerneq
