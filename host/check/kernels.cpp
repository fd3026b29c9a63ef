#include "check/kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "capture/capture.h"
#include "check/constants.h"
#include "check/externs.h"
#include "check/maths_models.h"
#include "check/syntax.h"
#include "exec/grid/positions.h"
#include "lower/lower.h"
#include "ptx/module.h"

namespace kerneq {
namespace {

/// One source, compiled in one way.
struct Build {
  const Launch* first = nullptr;
  std::vector<const Launch*> calls;  ///< of host functions
  capture::Library library;          ///< with no calls, only its module and PTX
};

auto way_of(const Launch& launch) {
  return std::tie(launch.source.native(), launch.arch, launch.defines, launch.flags);
}

class Loader {
 public:
  Loader(const Spec& spec, const Options& options, const Budget& budget, Kernels& kernels)
      : options_(options), budget_(budget), kernels_(kernels), models_(options, budget, kernels.warnings) {
    for (const auto* side : {&spec.reference, &spec.candidate}) {
      for (const Launch& launch : *side) {
        const std::size_t module = modules_.try_emplace(way_of(launch), builds_.size()).first->second;
        if (module == builds_.size()) builds_.push_back({&launch});
        if (!launch.function.empty()) builds_[module].calls.push_back(&launch);
      }
    }
    budget.progress({"compile", 0, builds_.size()});
    budget.parallel_for(builds_.size(), [&](std::size_t i) { builds_[i].library = compile(builds_[i]); });
    for (const Build& build : builds_) {
      if (!build.library.ptx->warnings.empty()) kernels.warnings.push_back(build.library.ptx->warnings);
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
      exec::Linked linked{step.kernel, step.module, {}, std::move(step.queueing), std::move(step.is_absent)};
      std::optional<Resources>& resources = schedule.resources.emplace_back();
      if (!linked.kernel) {
        const capture::Library& library = builds_[step.module].library;
        linked.variables = captured.variables[step.module];
        linked.kernel = link(step.launch, step.module);
        // No GPU is to run what was made in memory.
        if (!step.launch.module) resources.emplace(step.launch, *linked.kernel, library.module, library.ptx);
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

  [[nodiscard]] std::vector<std::string> sources() const {
    std::vector<std::string> names;
    for (const Build& build : builds_) names.push_back(build.first->source);
    return names;
  }

 private:
  [[nodiscard]] std::size_t module_of(const Launch& launch) const { return modules_.at(way_of(launch)); }

  [[nodiscard]] capture::Library compile(const Build& build) const {
    if (!build.calls.empty()) return capture::build_library(build.calls, options_, budget_);
    if (build.first->module) return {.module = *build.first->module, .ptx = std::make_shared<const lower::Ptx>()};
    const auto ptx = std::make_shared<const lower::Ptx>(lower::to_ptx(*build.first, options_, budget_));
    return {.module = read_ptx(*ptx, build.first->arch, options_, budget_), .ptx = ptx};
  }

  std::shared_ptr<const ptx::Kernel> link(const Launch& launch, std::size_t position) {
    const capture::Library& library = builds_[position].library;
    auto& kernel = linked_[{position, launch.kernel, launch.externs}];
    if (!kernel) {
      kernel = std::make_shared<ptx::Kernel>(ptx::link(library.module, launch.kernel, launch.where_is("kernel"),
                                                       budget_, std::bind_front(&MathsModels::load, &models_)));
      std::ranges::move(bind_externs(*kernel, library.module, launch), std::back_inserter(kernels_.assumptions));
      restore_zero_initialisers(*kernel, library.ptx->inputs);
    }
    return kernel;
  }

  const Options& options_;
  const Budget& budget_;
  Kernels& kernels_;
  MathsModels models_;
  std::vector<Build> builds_;
  std::map<decltype(way_of({})), std::size_t> modules_;  ///< positions in `builds_`
  std::map<std::tuple<std::size_t, std::string, decltype(Launch::externs)>, std::shared_ptr<ptx::Kernel>> linked_;
};

void consult_ptxas(Kernels& kernels, const Options& options, const Budget& budget) {
  std::vector<const Resources*> distinct;
  std::set<decltype(distinct[0]->question())> seen;
  for (const Schedule* schedule : {&kernels.reference, &kernels.candidate}) {
    for (const std::optional<Resources>& each : schedule->resources) {
      if (each && seen.insert(each->question()).second) distinct.push_back(&*each);
    }
  }
  std::vector<char> has_passed(distinct.size());
  budget.parallel_for(distinct.size(), [&](std::size_t i) {
    has_passed[i] = static_cast<char>(distinct[i]->passes_ptxas(options, budget));
  });
  for (std::size_t i = 0; i < distinct.size(); ++i) {
    if (has_passed[i] != 0) continue;
    kernels.assumptions.push_back(
        fmt::format("{} can be assembled for its block: no ptxas was found that knows its version and target",
                    distinct[i]->name()));
  }
}

}  // namespace

Kernels load_kernels(const Spec& spec, const Options& options, const Budget& budget) {
  Kernels kernels{.tensors = spec.tensors};
  Loader loader(spec, options, budget, kernels);
  kernels.reference = loader.schedule(spec.reference);
  kernels.candidate = loader.schedule(spec.candidate);
  consult_ptxas(kernels, options, budget);
  bind_constants(kernels, loader.sources());
  kernels.tensors.push_back(exec::position_tensor());
  return kernels;
}

}  // namespace kerneq
