// The stand-in for the CUDA runtime and driver, which turns what the user's host code asks for into records.
//
// The files of this folder are joined, in the order of CMakeLists.txt, and compiled against the user's toolkit. The
// last is one of two hosts: program.cc for the functions of a check file, or extension.cc for `load_inline`. A function
// of CUDA that is not modelled is left undefined, so that it is found missing by its name.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <exception>
#include <functional>
#include <map>
#include <optional>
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

std::size_t library = 0;  ///< whose function is being called
std::vector<std::string> library_paths;
cudaError_t last_error = cudaSuccess;
std::size_t requests = 0;
bool is_whole_program = false;  ///< whether it is `main` that runs, and not functions that are given tensors

std::uint64_t number(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

// The host defines these.
/// Where the user's code is, for `Record::frames`.
Numbers frames();
/// Hands a record to kerneq, which may answer by adding to the job.
void deliver(const Record& record);
/// Leaves the user's code, by ending the process or by throwing `Abandoned`.
[[noreturn]] void abandon();
/// The stand-in's own function of that name, or null.
void* own_function(const char* name);

struct Abandoned : std::exception {};

/// For the calls that destructors make, where an exception would end the process. kerneq has the reason already.
template <class Call>
cudaError_t without_throwing(Call call) try {
  return call();
} catch (const Abandoned&) {
  return cudaErrorUnknown;
}

[[noreturn]] void end_with(Verb verb, const std::string& why) {
  deliver({verb, {}, why, frames()});
  abandon();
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

/// Whether a graph has taken the request, to make it later.
bool is_captured(const Record& request);
/// Delivers it, and keeps track of what it orders.
void submit(const Record& request);
/// Gives it the device's addresses for managed memory.
void settle_mirrors(Record& record);

cudaError_t note(Verb verb, Numbers numbers = {}, std::string text = {}, Numbers site = frames()) {
  if (const std::size_t most = is_whole_program ? kMostProgramRecords : kMostRecords; ++requests > most)
    give_up("makes more than " + std::to_string(most) + " requests of CUDA");
  for (const Loan& loan : loans) {
    if (std::memcmp(loan.from, loan.bytes.data(), loan.bytes.size()) != 0) {
      give_up("changes page-locked memory that an asynchronous copy may still be reading");
    }
  }
  Record record{verb, std::move(numbers), std::move(text), std::move(site)};
  if (is_captured(record)) return cudaSuccess;
  settle_mirrors(record);
  submit(record);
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
