#include "lower/lower.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "lower/cache.h"
#include "lower/maths.h"
#include "lower/objects.h"

namespace kerneq::lower {
namespace {

constexpr std::array kWithoutRuntime{"-cudart=none", "-cudadevrt=none", "--no-device-link"};

Ptx as_compiled(const Invocation& invocation, std::string_view source, const Launch& launch, const Options& options,
                const Budget& budget) {
  Compiled compiled = compile_once(invocation, source, launch, options, budget);
  return {std::move(compiled.ptx),    launch.source.string() + " (as PTX)", std::move(compiled.warnings),
          std::move(compiled.binary), std::move(compiled.inputs),           invocation};
}

/// With a virtual architecture nothing is assembled. With lazy binding, a missing function matters only if it is
/// called.
Invocation with_host_code(Invocation invocation, const Launch& launch) {
  const std::string arch = "compute_" + launch.arch.substr(3);
  std::erase_if(invocation.flags, [](const std::string& flag) {
    return flag == "-ptx" || flag.starts_with("-arch=") || flag.starts_with("-lcu");
  });
  invocation.flags.insert(invocation.flags.end(), kWithoutRuntime.begin(), kWithoutRuntime.end());
  invocation.flags.insert(invocation.flags.end(),
                          {"-arch=" + arch, "-code=" + arch, "-Xcompiler=-fPIC,-g1,-fno-gnu-unique"});
  return invocation;
}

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

Compiled compile_once(const Invocation& invocation, std::string_view source, const Launch& launch,
                      const Options& options, const Budget& budget) {
  const CacheEntry entry(options.cache, invocation, source);
  if (std::optional<Compiled> known = entry.load()) return std::move(*known);
  // Another process may be compiling the same, as in a sweep.
  const CacheEntry::Claim claim(entry, budget);
  if (std::optional<Compiled> known = entry.load()) return std::move(*known);
  Compiled compiled = compile(invocation, launch.where_is("source"), budget);
  entry.store(compiled);
  return compiled;
}

Ptx to_ptx(const Launch& launch, const Options& options, const Budget& budget) {
  budget.poll();
  if (std::error_code error; is_regular_file(launch.source, error)) {
    const std::uint64_t bytes = file_size(launch.source, error);
    if (bytes <= kMaxSourceBytes) budget.reserve(bytes);
  }
  std::string source = read_file(launch.source, kMaxSourceBytes, launch.where_is("source"));
  if (absl::EqualsIgnoreCase(launch.source.extension().string(), ".ptx")) return as_given(launch, std::move(source));

  return as_compiled(plan(launch), source, launch, options, budget);
}

Ptx to_library(const Launch& launch, const std::string& epilogue, const Options& options, const Budget& budget) {
  const std::string source = read_file(launch.source, kMaxSourceBytes, launch.where_is("source"));
  Invocation invocation = plan(launch);
  invocation.product = Product::library;
  invocation.generated = epilogue;
  invocation.flags.insert(invocation.flags.end(), {"-shared", "-Xlinker=-z,lazy"});
  return as_compiled(with_host_code(std::move(invocation), launch), source, launch, options, budget);
}

Ptx to_object(const Unit& unit, const Options& options, const Budget& budget) {
  const std::string source = read_file(unit.way.source, kMaxSourceBytes, unit.way.where);
  Invocation invocation = plan(unit.way);
  invocation.folder = std::filesystem::weakly_canonical(unit.folder);
  invocation.product = unit.language == "cu" ? Product::library : Product::program;
  *std::ranges::find(invocation.flags, "cu") = unit.language;
  // The program's own reference is often most of its time. A call that became a jump would lose its line.
  const auto is_level = [](const std::string& flag) {
    return flag.starts_with("-O") || flag.starts_with("--optimize");
  };
  if (std::ranges::none_of(invocation.flags, is_level)) invocation.flags.emplace_back("-O3");
  invocation.flags.insert(invocation.flags.end(),
                          {"-c", "-Xcompiler=-fno-optimize-sibling-calls,-fno-semantic-interposition"});
  return as_compiled(with_host_code(std::move(invocation), unit.way), source, unit.way, options, budget);
}

std::string to_host_text(const Launch& launch, bool is_cuda, const Options& options, const Budget& budget) {
  const std::string source = read_file(launch.source, kMaxSourceBytes, launch.where_is("source"));
  Invocation invocation = plan(launch);
  invocation.product = Product::text;
  std::vector<std::string>& flags = invocation.flags;
  *std::ranges::find(flags, "-ptx") = "-E";
  if (!is_cuda) *std::ranges::find(flags, "cu") = "c++";
  flags.insert(flags.end(), {"-U__CUDA_ARCH__", "-Xcompiler=-dI"});
  return compile_once(invocation, source, launch, options, budget).ptx;
}

Ptx host_code_to_ptx(const Launch& launch, const std::string& text, const Options& options, const Budget& budget) {
  constexpr std::array<std::string_view, 10> kUnwanted{
      "use_fast_math", "expt-relaxed-constexpr", "G", "device-debug", "w", "disable-warnings", "std=c++03", "std=c++11",
      "std=c++14",     "Werror=all-warnings"};
  Invocation invocation = plan(launch);
  invocation.source.clear();
  invocation.generated = text;
  std::erase_if(invocation.flags, [&](std::string_view flag) {
    return flag.starts_with('-') && std::ranges::count(kUnwanted, flag.substr(flag.starts_with("--") ? 2 : 1)) > 0;
  });
  invocation.flags.insert(invocation.flags.end(), {"-fmad=false", "-ftz=false", "-prec-div=true", "-prec-sqrt=true",
                                                   "-Werror=cross-execution-space-call"});
  return as_compiled(invocation, {}, launch, options, budget);
}

std::string plain_ptx(Invocation invocation, const Options& options, const Budget& budget) {
  invocation.flags.push_back("-D" + std::string(kWithoutPrelude));
  return compile_once(invocation, read_file(invocation.source, kMaxSourceBytes), {}, options, budget).ptx;
}

Ptx compile_own_source(std::string_view source, std::vector<std::string> flags, const Options& options,
                       const Budget& budget) {
  flags.push_back("-D" + std::string(kWithoutPrelude));
  const Launch launch{.source = "/generated-by-kerneq.cu", .flags = std::move(flags)};
  Invocation invocation = plan(launch);
  invocation.source.clear();
  invocation.folder = invocation.nvcc.parent_path();
  invocation.generated = source;
  return as_compiled(invocation, {}, launch, options, budget);
}

std::string to_program(std::string_view source, const Launch& launch, const Options& options, const Budget& budget) {
  const std::filesystem::path nvcc = plan(launch).nvcc;
  Invocation invocation{.nvcc = nvcc,
                        .folder = nvcc.parent_path(),
                        .flags = {"-x", "c++", "-std=c++17", "-w", "-Xcompiler=-rdynamic", "-ldl"},
                        .product = Product::program,
                        .generated = std::string(source)};
  invocation.flags.insert(invocation.flags.end(), kWithoutRuntime.begin(), kWithoutRuntime.end());
  return compile_once(invocation, {}, launch, options, budget).binary;
}

}  // namespace kerneq::lower
