#include "check/kernels.h"

#include <algorithm>
#include <functional>
#include <map>

#include "capture/capture.h"
#include "check/externs.h"
#include "check/maths_models.h"
#include "lower/lower.h"
#include "ptx/module.h"

namespace kerneq {
namespace {

/// One source, compiled in one way.
struct Build {
  const Launch* first = nullptr;
  std::vector<const Launch*> calls;  ///< of host functions
  capture::Library library;          ///< with no calls, only its module and warnings
};

/// For a kernel whose constants the host writes: constant memory is global memory that kernels only read.
void make_constants_global(ptx::Kernel& kernel) {
  for (ptx::Variable& variable : kernel.variables) {
    if (variable.space == ptx::Space::constant) variable.space = ptx::Space::global;
  }
  for (ptx::Instruction& instruction : kernel.code) {
    if (instruction.opcode == "isspacep")
      throw Undecided("isspacep is not modelled beside constants that the host writes");
    std::ranges::replace(instruction.modifiers, std::string("const"), std::string("global"));
  }
}

class Loader {
 public:
  Loader(const Spec& spec, const Options& options, const Budget& budget, Kernels& kernels)
      : options_(options), budget_(budget), kernels_(kernels), models_(options, budget, kernels.warnings) {
    for (const auto* side : {&spec.reference, &spec.candidate}) {
      for (const Launch& launch : *side) {
        const std::size_t module = module_of(launch);
        if (module == builds_.size()) builds_.push_back({&launch});
        if (!launch.function.empty()) builds_[module].calls.push_back(&launch);
      }
    }
    budget.progress({"compile", 0, builds_.size()});
    budget.parallel_for(builds_.size(), [&](std::size_t i) { builds_[i].library = compile(builds_[i]); });
    for (const Build& build : builds_) {
      if (!build.library.warnings.empty()) kernels.warnings.push_back(build.library.warnings);
    }
  }

  /// Puts what its host functions ask for in the place of their calls.
  Schedule schedule(std::span<const Launch> launches) {
    std::vector<capture::Call> calls;
    for (const Launch& launch : launches) {
      if (!launch.function.empty()) calls.push_back({&launch, &builds_[module_of(launch)].library, module_of(launch)});
    }
    capture::Captured captured = capture::capture(calls, kernels_.tensors, options_, budget_);
    std::ranges::move(captured.assumptions, std::back_inserter(kernels_.assumptions));

    Schedule schedule;
    const auto add = [&](capture::Step step) {
      exec::Linked linked{step.kernel, step.module, {}, std::move(step.rivals), std::move(step.absent)};
      if (!linked.kernel) {
        linked.variables = captured.variables[step.module];
        linked.kernel = link(step.launch, step.module, linked.variables);
      }
      schedule.launches.push_back(std::move(step.launch));
      schedule.kernels.push_back(std::move(linked));
    };
    for (auto steps = captured.steps.begin(); const Launch& launch : launches) {
      if (launch.function.empty()) {
        add({.launch = launch, .module = module_of(launch)});
      } else {
        for (capture::Step& step : *steps++) add(std::move(step));
      }
    }
    return schedule;
  }

 private:
  [[nodiscard]] std::size_t module_of(const Launch& launch) const {
    const auto way = [](const Launch& of) { return std::tie(of.source, of.arch, of.defines, of.flags); };
    return std::ranges::find_if(builds_, [&](const Build& build) { return way(*build.first) == way(launch); }) -
           builds_.begin();
  }

  [[nodiscard]] capture::Library compile(const Build& build) const {
    if (!build.calls.empty()) return capture::build_library(build.calls, options_, budget_);
    const lower::Ptx ptx = lower::to_ptx(*build.first, options_, budget_);
    return {.module = ptx::parse(ptx.text, ptx.name, budget_), .warnings = ptx.warnings};
  }

  std::shared_ptr<const ptx::Kernel> link(const Launch& launch, std::size_t position,
                                          const std::map<std::string, std::size_t>& named_by_host) {
    const ptx::Module& module = builds_[position].library.module;
    auto& kernel = linked_[{position, launch.kernel, launch.externs}];
    if (!kernel) {
      kernel = std::make_shared<ptx::Kernel>(ptx::link(module, launch.kernel, launch.where_is("kernel"), budget_,
                                                       std::bind_front(&MathsModels::load, &models_)));
      std::ranges::move(bind_externs(*kernel, module, launch), std::back_inserter(kernels_.assumptions));
    }
    if (std::ranges::none_of(kernel->variables, [&](const ptx::Variable& variable) {
          return variable.space == ptx::Space::constant && named_by_host.contains(variable.symbol);
        })) {
      return kernel;
    }
    auto changed = std::make_shared<ptx::Kernel>(*kernel);
    make_constants_global(*changed);
    return changed;
  }

  const Options& options_;
  const Budget& budget_;
  Kernels& kernels_;
  MathsModels models_;
  std::vector<Build> builds_;
  std::map<std::tuple<std::size_t, std::string, decltype(Launch::externs)>, std::shared_ptr<ptx::Kernel>> linked_;
};

}  // namespace

Kernels load_kernels(const Spec& spec, const Options& options, const Budget& budget) {
  Kernels kernels{.tensors = spec.tensors};
  Loader loader(spec, options, budget, kernels);
  kernels.reference = loader.schedule(spec.reference);
  kernels.candidate = loader.schedule(spec.candidate);
  return kernels;
}

}  // namespace kerneq
