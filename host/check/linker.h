// Turns steps into the launches of a schedule, and links each kernel once.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "capture/capture.h"
#include "check/kernels.h"
#include "check/maths_models.h"

namespace kerneq {

class Linker {
 public:
  /// Adds its warnings and assumptions to `notes`.
  Linker(const Options& options, const Budget& budget, Kernels& notes)
      : budget_(budget), notes_(notes), models_(options, budget, notes.warnings) {}

  /// `library` is the step's module.
  [[nodiscard]] std::shared_ptr<const ptx::Kernel> link(const capture::Step& step, const capture::Library& library);
  /// With no library, the step has a kernel of its own.
  void add(Schedule& schedule, capture::Step step, const capture::Library* library,
           std::map<std::string, std::size_t> variables);
  [[nodiscard]] ptx::Kernel link(const ptx::Module& module, const std::string& entry, const Location& where);

 private:
  const Budget& budget_;
  Kernels& notes_;
  MathsModels models_;
  std::map<std::tuple<std::size_t, std::string, decltype(Launch::externs)>, std::shared_ptr<ptx::Kernel>> linked_;
};

}  // namespace kerneq
