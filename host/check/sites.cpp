#include "check/sites.h"

#include <fmt/core.h>

#include <filesystem>

namespace kerneq {
namespace {

std::string file_name_of(const Location& where) { return std::filesystem::path(where.file).filename(); }

}  // namespace

std::vector<std::uint32_t> chain_of(const ptx::Kernel& kernel, std::uint32_t location) {
  std::vector<std::uint32_t> chain;
  for (std::optional at = location; at; at = kernel.callers[*at]) chain.push_back(*at);
  return chain;
}

std::vector<Location> callers_of(const exec::Plan& plan, std::uint32_t location) {
  const std::vector<std::uint32_t> chain = chain_of(*plan.kernel, location);
  std::vector<Location> callers;
  for (const std::uint32_t call : std::span(chain).subspan(1)) callers.push_back(plan.kernel->locations[call]);
  const std::string source = plan.launch.source.filename();
  if (file_name_of(plan.launch.where) == source && file_name_of(plan.kernel->locations[chain.back()]) != source)
    callers.push_back(plan.launch.where);
  return callers;
}

std::string brief(const Location& where) { return Location{file_name_of(where), where.line}.str(); }

std::string thread_name(const exec::Plan& plan, const exec::Site& site) {
  const auto [x, y, z] = exec::position_in(plan.launch.block, plan.cluster().within_cta(site.thread));
  if (z != 0) return fmt::format("thread ({}, {}, {})", x, y, z);
  return y != 0 ? fmt::format("thread ({}, {})", x, y) : fmt::format("thread {}", x);
}

}  // namespace kerneq
