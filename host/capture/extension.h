// Builds the sources of PyTorch's `load_inline` into a module of Python that has the stand-in in place of CUDA.
//
// Python's process may have the real CUDA loaded, and a call that reached it would be lost in silence. So the stand-in
// is linked in, with a function that gives up in the place of any other that the module names.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/budget.h"

namespace kerneq::capture {

struct ExtensionSources {
  std::string cuda;
  std::string cpp;
  std::vector<std::string> cuda_flags;
  std::vector<std::string> cpp_flags;
  std::filesystem::path framework;               ///< the folder of PyTorch
  std::vector<std::filesystem::path> libraries;  ///< to link with
  std::string arch;
  Location where;
};

struct Extension {
  std::string ptx;
  std::string library;
  std::string kernels;  ///< the job that describes them
};

/// Throws `InputError` if the sources do not compile, and `Undecided` if they name data of CUDA.
[[nodiscard]] Extension build_extension(const ExtensionSources& sources, const Options& options, const Budget& budget);

/// `Extension::kernels` again, with the registers of the function at this position.
[[nodiscard]] std::string kernels_with_registers(const ExtensionSources& sources, const std::string& text,
                                                 std::size_t position, const Options& options, const Budget& budget);

}  // namespace kerneq::capture
