#include "check/kernels.h"

#include <algorithm>
#include <functional>
#include <map>

#include "check/externs.h"
#include "check/maths_models.h"
#include "lower/lower.h"
#include "ptx/module.h"

namespace kerneq {

Kernels load_kernels(const Spec& spec, const Options& options, const Budget& budget) {
  const auto build = [](const Launch& launch) {
    return std::tie(launch.source, launch.arch, launch.defines, launch.flags);
  };
  std::vector<const Launch*> builds;
  const auto module_of = [&](const Launch& launch) {
    const auto known =
        std::ranges::find_if(builds, [&](const Launch* other) { return build(*other) == build(launch); });
    const auto position = static_cast<std::size_t>(known - builds.begin());
    if (position == builds.size()) builds.push_back(&launch);
    return position;
  };
  std::ranges::for_each(spec.reference, module_of);
  std::ranges::for_each(spec.candidate, module_of);

  Kernels kernels{.warnings = std::vector<std::string>(builds.size())};
  std::vector<ptx::Module> modules(builds.size());
  budget.progress({"compile", 0, builds.size()});
  budget.parallel_for(builds.size(), [&](std::size_t i) {
    const lower::Ptx ptx = lower::to_ptx(*builds[i], options, budget);
    kernels.warnings[i] = ptx.warnings;
    modules[i] = ptx::parse(ptx.text, ptx.name, budget);
  });
  std::erase(kernels.warnings, "");

  MathsModels models(options, budget, kernels.warnings);
  const ptx::ModelLoader load_models = std::bind_front(&MathsModels::load, &models);
  std::map<std::tuple<std::size_t, std::string, decltype(Launch::externs)>, std::shared_ptr<ptx::Kernel>> linked;
  const auto link = [&](const Launch& launch) {
    const std::size_t module = module_of(launch);
    auto& kernel = linked[{module, launch.kernel, launch.externs}];
    if (!kernel) {
      kernel = std::make_shared<ptx::Kernel>(
          ptx::link(modules[module], launch.kernel, launch.where_is("kernel"), budget, load_models));
      std::ranges::move(bind_externs(*kernel, modules[module], launch), std::back_inserter(kernels.assumptions));
    }
    return exec::Linked{kernel, module};
  };
  std::ranges::transform(spec.reference, std::back_inserter(kernels.reference), link);
  std::ranges::transform(spec.candidate, std::back_inserter(kernels.candidate), link);
  return kernels;
}

}  // namespace kerneq
