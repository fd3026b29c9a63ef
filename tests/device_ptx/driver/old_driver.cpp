// Stands in for NVIDIA's driver, libcuda.so.1. It is too old to use, and tells by its version whether it was inherited.
#include <unistd.h>

namespace {
const pid_t kLoader = getpid();
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int cuDriverGetVersion(int* version) {
  *version = getpid() == kLoader ? 10020 : 9000;
  return 0;
}
