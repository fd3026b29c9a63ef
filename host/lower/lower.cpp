#include "lower/lower.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include "base/files.h"
#include "lower/cache.h"
#include "lower/nvcc.h"

namespace kerneq::lower {
namespace {

Ptx as_given(const Launch& launch, std::string text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  Ptx ptx{.text = std::move(text), .name = launch.source.string()};
  if (!launch.defines.empty() || !launch.flags.empty()) {
    ptx.warnings = fmt::format("{}: defines and flags have no effect on a PTX file", launch.where.str());
  }
  return ptx;
}

}  // namespace

Ptx to_ptx(const Launch& launch, const Options& options, const Budget& budget) {
  budget.poll();
  if (std::error_code error; is_regular_file(launch.source, error)) {
    const std::uint64_t bytes = file_size(launch.source, error);
    if (bytes <= kMaxSourceBytes) budget.reserve(bytes);
  }
  std::string source = read_file(launch.source, kMaxSourceBytes, launch.where_is("source"));
  if (absl::EqualsIgnoreCase(launch.source.extension().string(), ".ptx")) return as_given(launch, std::move(source));

  const Invocation invocation = plan(launch);
  const CacheEntry entry(options.cache, invocation, source);
  std::optional<Compiled> compiled = entry.load();
  if (!compiled) {
    compiled = compile(invocation, launch.where_is("source"), budget);
    entry.store(*compiled);
  }
  return {std::move(compiled->ptx), launch.source.string() + " (as PTX)", std::move(compiled->warnings)};
}

}  // namespace kerneq::lower
