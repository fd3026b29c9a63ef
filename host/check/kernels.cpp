#include "check/kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "capture/capture.h"
#include "check/constants.h"
#include "check/linker.h"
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
      : options_(options), budget_(budget), kernels_(kernels), linker_(options, budget, kernels) {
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
      const capture::Library* library = step.kernel ? nullptr : &builds_[step.module].library;
      std::map<std::string, std::size_t> variables = captured.variables[step.module];
      linker_.add(schedule, std::move(step), library, std::move(variables));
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

  const Options& options_;
  const Budget& budget_;
  Kernels& kernels_;
  Linker linker_;
  std::vector<Build> builds_;
  std::map<decltype(way_of({})), std::size_t> modules_;  ///< positions in `builds_`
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

Kernels load_kernels(const Spec& spec, const Options& options, const Budget& budget, const Prepared* prepared) {
  Kernels kernels{.tensors = spec.tensors};
  if (prepared != nullptr) {
    kernels.reference = prepared->reference;
    kernels.candidate = prepared->candidate;
    kernels.tracks_variables = true;
  } else {
    Loader loader(spec, options, budget, kernels);
    kernels.reference = loader.schedule(spec.reference);
    kernels.candidate = loader.schedule(spec.candidate);
    bind_constants(kernels, loader.sources());
  }
  consult_ptxas(kernels, options, budget);
  kernels.tensors.push_back(exec::position_tensor());
  return kernels;
}

}  // namespace kerneq
