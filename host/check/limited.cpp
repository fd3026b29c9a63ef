#include "check/limited.h"

#include <dlfcn.h>

#include <chrono>

#include "base/budget.h"
#include "check/parcel.h"

namespace kerneq {
namespace {

/// `without_verdict` makes a result from the report of a check that was ended.
template <class Result, class WithoutVerdict>
Result result_apart(const Work& work, Options options, const Start& how, WithoutVerdict without_verdict) {
  if (!apart() && how.program.empty() && has_started_cuda()) {
    if (options.backend == Backend::cuda) return unpack<Result>(work(options));
    options.backend = Backend::cpu;
  }
  const auto start = std::chrono::steady_clock::now();
  try {
    return unpack<Result>(run_apart(work, options, how));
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

bool has_started_cuda() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return false;
  const auto count_devices = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  int count = 0;
  const bool has_started = count_devices != nullptr && count_devices(&count) == 0;
  dlclose(driver);
  return has_started;
}

}  // namespace kerneq
