// A program, built: its host code as one shared library, and the kernels of each source in CUDA.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "capture/capture.h"
#include "check/linker.h"
#include "lower/objects.h"

namespace kerneq::whole {

class Executable {
 public:
  /// Throws `InputError`.
  Executable(std::vector<lower::Unit> units, const Options& options, const Budget& budget);

  /// Runs `main`, and appends what it allocates to `tensors`.
  [[nodiscard]] capture::Captured run(capture::Main main, std::vector<Tensor>& tensors);

  [[nodiscard]] const lower::Unit& unit(std::size_t module) const { return units_[module]; }
  [[nodiscard]] const capture::Library& library(std::size_t module) const { return libraries_[module]; }
  [[nodiscard]] Linker& linker() { return linker_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return notes_.warnings; }

 private:
  [[nodiscard]] std::string link(std::span<const lower::Ptx> objects) const;

  const Options& options_;
  const Budget& budget_;
  std::vector<lower::Unit> units_;
  std::vector<capture::Library> libraries_;  ///< of the first units, which are those in CUDA
  std::string binary_;
  capture::Assemblies assemblies_;
  Kernels notes_;
  Linker linker_;
};

}  // namespace kerneq::whole
