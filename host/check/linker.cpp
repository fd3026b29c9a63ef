#include "check/linker.h"

#include <algorithm>
#include <functional>

#include "check/constants.h"
#include "check/externs.h"

namespace kerneq {

ptx::Kernel Linker::link(const ptx::Module& module, const std::string& entry, const Location& where) {
  return ptx::link(module, entry, where, budget_, std::bind_front(&MathsModels::load, &models_));
}

std::shared_ptr<const ptx::Kernel> Linker::link(const capture::Step& step, const capture::Library& library) {
  const Launch& launch = step.launch;
  auto& kernel = linked_[{step.module, launch.kernel, launch.externs}];
  if (!kernel) {
    kernel = std::make_shared<ptx::Kernel>(link(library.module, launch.kernel, launch.where_is("kernel")));
    std::ranges::move(bind_externs(*kernel, library.module, launch), std::back_inserter(notes_.assumptions));
    restore_zero_initialisers(*kernel, library.ptx->inputs);
  }
  return kernel;
}

void Linker::add(Schedule& schedule, capture::Step step, const capture::Library* library,
                 std::map<std::string, std::size_t> variables) {
  exec::Linked linked{step.kernel, step.module, {}, std::move(step.queueing), std::move(step.is_absent)};
  std::optional<Resources>& resources = schedule.resources.emplace_back();
  if (!linked.kernel) {
    linked.variables = std::move(variables);
    linked.kernel = link(step, *library);
    // No GPU is to run what was made in memory.
    if (!step.launch.module) resources.emplace(step.launch, *linked.kernel, library->module, library->ptx);
  }
  schedule.launches.push_back(std::move(step.launch));
  schedule.kernels.push_back(std::move(linked));
}

}  // namespace kerneq
