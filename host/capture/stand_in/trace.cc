// The stand-in for the CUDA runtime and driver: a program that loads the user's host code, calls it, and writes down
// what it asks for.
//
// The files of this folder are joined, in the order of CMakeLists.txt, and compiled against the user's toolkit. A
// function that they do not define is found missing by the dynamic linker when it is first called.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "base/devices.h"
#include "base/tensor_map_rules.h"
#include "capture/protocol.h"

using namespace kerneq;
using namespace kerneq::capture;

namespace {

using Numbers = std::vector<std::uint64_t>;

constexpr std::size_t kMostRecords = 1 << 16;

std::FILE* trace = nullptr;
const pthread_t first_thread = pthread_self();
std::size_t library = 0;  ///< whose function is being called
std::vector<std::string> library_paths;
cudaError_t last_error = cudaSuccess;

std::uint64_t number(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

Numbers frames() {
  void* returns[48];
  Numbers offsets;
  for (int i = 0, count = backtrace(returns, 48); i < count; ++i) {
    if (Dl_info found; dladdr(returns[i], &found) != 0 && found.dli_fname == library_paths[library]) {
      offsets.push_back(number(returns[i]) - 1 - number(found.dli_fbase));
    }
  }
  return offsets;
}

void write_record(const Record& record) {
  const std::string bytes = serialized(record);
  if (std::fwrite(bytes.data(), 1, bytes.size(), trace) != bytes.size() || std::fflush(trace) != 0) _exit(1);
}

[[noreturn]] void end_with(Verb verb, const std::string& why) {
  write_record({verb, {}, why, frames()});
  _exit(0);
}
[[noreturn]] void refuse(const std::string& why) { end_with(Verb::refused, why); }
[[noreturn]] void give_up(const std::string& why) { end_with(Verb::gave_up, why); }
[[noreturn]] void not_modelled(const std::string& what) { give_up("uses " + what + ", which is not modelled"); }

/// The source of an asynchronous copy, which the device may read at any time until the host waits for it.
struct Loan {
  std::uint64_t stream;
  const char* from;
  std::string bytes;
};
std::vector<Loan> loans;

cudaError_t note(Verb verb, Numbers numbers = {}, std::string text = {}, Numbers site = frames()) {
  static std::size_t count = 0;
  if (pthread_equal(pthread_self(), first_thread) == 0) not_modelled("CUDA from several threads");
  if (++count > kMostRecords) give_up("makes more than " + std::to_string(kMostRecords) + " requests of CUDA");
  for (const Loan& loan : loans) {
    if (std::memcmp(loan.from, loan.bytes.data(), loan.bytes.size()) != 0) {
      give_up("changes page-locked memory that an asynchronous copy may still be reading");
    }
  }
  write_record({verb, std::move(numbers), std::move(text), std::move(site)});
  return cudaSuccess;
}

}  // namespace

extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorString(cudaError_t error) { return error == cudaSuccess ? "no error" : "a CUDA error"; }
const char* cudaGetErrorName(cudaError_t error) { return error == cudaSuccess ? "cudaSuccess" : "cudaError"; }

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}
CUresult cuGetErrorName(CUresult error, const char** text) { return cuGetErrorString(error, text); }

}  // extern "C"
