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
#include "plain/plain.h"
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
    compile_plain_functions(spec);
    for (const auto* side : {&spec.reference, &spec.candidate}) {
      for (const Launch& launch : *side) {
        if (is_plain(launch)) continue;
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

  /// Puts launches in the place of each call of a function.
  Schedule schedule(std::span<const Launch> launches) {
    capture::Captured captured = run_host_functions(launches);
    std::ranges::move(captured.assumptions, std::back_inserter(kernels_.assumptions));
    const std::size_t tensors = kernels_.tensors.size();
    if (std::optional<Schedule> made = schedule(launches, captured, true)) return std::move(*made);
    kernels_.tensors.resize(tensors);
    return schedule(launches, captured, false).value();
  }

  [[nodiscard]] std::vector<std::string> sources() const {
    std::vector<std::string> names;
    for (const Build& build : builds_) names.push_back(build.first->source);
    for (const auto& [call, function] : functions_) names.push_back(call->source);
    return names;
  }

 private:
  [[nodiscard]] std::size_t module_of(const Launch& launch) const { return modules_.at(way_of(launch)); }
  [[nodiscard]] bool is_plain(const Launch& launch) const {
    return !launch.function.empty() && functions_.at(&launch).library;
  }

  void compile_plain_functions(const Spec& spec) {
    std::vector<const Launch*> calls;
    for (const auto* side : {&spec.reference, &spec.candidate}) {
      for (const Launch& launch : *side) {
        if (!launch.function.empty() && functions_.try_emplace(&launch).second) calls.push_back(&launch);
      }
    }
    budget_.parallel_for(calls.size(), [&](std::size_t i) {
      functions_.at(calls[i]) = plain::compile(*calls[i], spec.tensors, options_, budget_);
    });
  }

  capture::Captured run_host_functions(std::span<const Launch> launches) {
    std::vector<capture::Call> calls;
    std::string obstacles;
    for (const Launch& launch : launches) {
      if (launch.function.empty() || is_plain(launch)) continue;
      calls.push_back({&launch, &builds_[module_of(launch)].library, module_of(launch)});
      if (const std::string& obstacle = functions_.at(&launch).obstacle; !obstacle.empty())
        obstacles += "; " + obstacle;
    }
    try {
      return capture::capture(calls, kernels_.tensors, options_, budget_);
    } catch (const LimitReached&) {
      throw;
    } catch (const Undecided& reason) {
      throw Undecided(reason.what() + obstacles);
    }
  }

  plain::Launches launches_of_plain(const Launch& call, std::span<const Launch> earlier, bool may_presume) {
    const auto found = functions_.find(&call);
    const ptx::Module& module = found->second.library.value().module;
    const ptx::Kernel entry = linker_.link(module, found->second.entry, call.where_is("function"));
    plain::Launches made = plain::launches_of(call, entry, earlier, may_presume, kernels_.tensors, budget_);
    for (capture::Step& step : made.steps) step.module = builds_.size() + std::distance(functions_.begin(), found);
    return made;
  }

  /// Gives nothing if a trial does not bear out what was presumed of a plain function's loops.
  std::optional<Schedule> schedule(std::span<const Launch> launches, capture::Captured& captured, bool may_presume) {
    Schedule schedule;
    std::size_t doubtful = 0;  // the launches up to the last with a presumption
    const auto add = [&](capture::Step step) {
      const capture::Library* library = step.kernel ? nullptr : &builds_[step.module].library;
      std::map<std::string, std::size_t> variables = captured.variables[step.module];
      linker_.add(schedule, std::move(step), library, std::move(variables));
    };
    for (auto steps = captured.steps.begin(); const Launch& launch : launches) {
      if (launch.function.empty()) {
        add({.launch = launch, .module = module_of(launch)});
      } else if (is_plain(launch)) {
        plain::Launches made = launches_of_plain(launch, {launches.data(), &launch}, may_presume);
        for (capture::Step& step : made.steps) add(std::move(step));
        if (made.is_presumed) doubtful = schedule.launches.size();
      } else {
        for (const capture::Step& step : *steps++) add(step);
      }
    }
    if (doubtful == 0) return schedule;
    std::vector<Tensor> tensors = kernels_.tensors;
    tensors.push_back(exec::position_tensor());
    exec::Program trial(tensors, std::span(schedule.launches).first(doubtful),
                        std::span(schedule.kernels).first(doubtful));
    trial.run(options_, 1, budget_);
    return plain::turns_may_interfere(trial) ? std::nullopt : std::optional(std::move(schedule));
  }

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
  std::map<const Launch*, plain::Function> functions_;   ///< for each call; their modules come after those of `builds_`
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
