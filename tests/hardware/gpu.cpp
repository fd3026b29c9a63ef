#include "hardware/gpu.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <stdexcept>

namespace kerneq::testing {
namespace {

void* driver() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library;
}

/// The arguments must have the sizes that cuda.h gives them.
template <class... Arguments>
int status_of(const char* function, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(driver(), function))(arguments...);
}

template <class... Arguments>
void call(const char* function, Arguments... arguments) {
  if (const int status = status_of(function, arguments...); status != 0)
    throw std::runtime_error(fmt::format("{} fails with status {}", function, status));
}

int start_gpu() {
  constexpr int kMajor = 75;
  constexpr int kMinor = 76;
  int device = 0;
  if (driver() == nullptr || status_of("cuInit", 0U) != 0 || status_of("cuDeviceGet", &device, 0) != 0) return 0;
  void* context = nullptr;
  call("cuDevicePrimaryCtxRetain", &context, device);
  call("cuCtxSetCurrent", context);
  int major = 0;
  int minor = 0;
  call("cuDeviceGetAttribute", &major, kMajor, device);
  call("cuDeviceGetAttribute", &minor, kMinor, device);
  return 10 * major + minor;
}

}  // namespace

int gpu_capability() {
  static const int capability = start_gpu();
  return capability;
}

Column run_on_gpu(const std::string& ptx, const std::vector<Column>& columns, unsigned cta_threads) {
  void* module = nullptr;
  void* kernel = nullptr;
  call("cuModuleLoadData", &module, ptx.c_str());
  call("cuModuleGetFunction", &kernel, module, "kernel0");
  Column result(columns.back().size());
  const std::size_t bytes = result.size() * sizeof result[0];
  std::vector<std::uint64_t> addresses(columns.size());
  std::vector<void*> arguments;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    call("cuMemAlloc_v2", &addresses[i], bytes);
    call("cuMemcpyHtoD_v2", addresses[i], columns[i].data(), bytes);
    arguments.push_back(&addresses[i]);
  }
  const auto ctas = static_cast<unsigned>(result.size() / cta_threads);
  void* const none = nullptr;
  call("cuLaunchKernel", kernel, ctas, 1U, 1U, cta_threads, 1U, 1U, 0U, none, arguments.data(), none);
  call("cuMemcpyDtoH_v2", result.data(), addresses.back(), bytes);
  for (const std::uint64_t address : addresses) call("cuMemFree_v2", address);
  call("cuModuleUnload", module);
  return result;
}

}  // namespace kerneq::testing
