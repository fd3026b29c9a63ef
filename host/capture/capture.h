// Turns calls of host functions into launches: the functions are run, with no GPU, against a stand-in for CUDA.
//
// Copies and memsets become launches too, of kernels of our own, and allocations become scratch tensors.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "capture/library.h"
#include "capture/protocol.h"
#include "capture/resources.h"
#include "exec/grid/rivals.h"

namespace kerneq::capture {

struct Call {
  const Launch* launch = nullptr;  ///< that names the function
  const Library* library = nullptr;
  std::size_t module = 0;  ///< the library's number among the check's modules
};

struct Step {
  /// Its `where` is the line of host code that asked for it.
  Launch launch;
  /// One of ours. With none, `launch.kernel` is the symbol of an entry of `module`.
  std::shared_ptr<const ptx::Kernel> kernel;
  std::size_t module = 0;
  exec::Queueing queueing;
  exec::IsAbsent is_absent;
  std::shared_ptr<const Record> request;    ///< that `kernel` was made for
  std::shared_ptr<const std::string> text;  ///< and its PTX
};

/// Data that a whole program has copied from the host.
struct Upload {
  std::uint64_t digest = 0;
  bool is_zero = false;
  std::shared_ptr<const std::string> bytes;  ///< all of them, or the first few
};

/// Results that it has copied to the host.
struct Download {
  bool is_managed = false;
  std::vector<std::uint64_t> site;  ///< as `Record::frames`
};

/// How to run a whole program.
struct Main {
  std::string_view binary;  ///< the host code of all its libraries
  std::vector<std::filesystem::path> sources;
  std::vector<std::string> arguments;
  /// What the program's downloads give it, by their order; and the byte that fills the others.
  std::map<std::uint64_t, std::string> results;
  std::uint8_t made_up_byte = 0xff;
  Assemblies* assemblies = nullptr;  ///< kept from one run to the next
};

struct Captured {
  std::vector<std::vector<Step>> steps;  ///< for each call
  /// For each module, the tensors of the variables that the host names, by their symbols.
  std::map<std::size_t, std::map<std::string, std::size_t>> variables;
  std::vector<std::string> assumptions;

  // Of a whole program, all of whose steps are its first call's.
  std::map<std::size_t, Upload> uploads;      ///< by tensor
  std::map<std::size_t, Download> downloads;  ///< likewise
  std::optional<std::string> cut_short;       ///< why it may have more steps than these
  bool may_go_further = false;                ///< with other results
};

/// The calls are those of one program, and share a process. Appends what they allocate to `tensors`. Throws
/// `InputError` for a request that CUDA refuses, and `Undecided` for one that is not modelled. With `main`,
/// there is a call for each library of a program, and what is not modelled only cuts it short.
[[nodiscard]] Captured capture(std::span<const Call> calls, std::vector<Tensor>& tensors, const Options& options,
                               const Budget& budget, const Main* main = nullptr);

}  // namespace kerneq::capture
