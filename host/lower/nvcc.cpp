#include "lower/nvcc.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "lower/aliases.h"
#include "lower/flags.h"
#include "lower/fp8.h"
#include "lower/maths.h"
#include "lower/own_lines.h"
#include "lower/process.h"
#include "lower/zig.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;

/// The user's own paths for those that nvcc has named, without any that are kerneq's.
std::vector<std::string> real_paths(const std::vector<std::string>& names, const Aliases& aliases,
                                    const fs::path& scratch) {
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    const std::string real = aliases.restored(name);
    if (!real.starts_with(scratch.native()) && real != kOwnLines) paths.push_back(aliases.folder() / real);
  }
  return paths;
}

/// nvcc writes a make rule with one prerequisite to a line.
std::vector<std::string> prerequisites(const std::string& rule) {
  std::vector<std::string> files;
  const std::string list = rule.substr(std::min(rule.find(" : "), rule.size() - 3) + 3);
  for (const auto line : absl::StrSplit(list, " \\\n"))
    files.push_back(absl::StrReplaceAll(absl::StripAsciiWhitespace(line), {{"\\ ", " "}}));
  return files;
}

/// nvcc writes no rule beside preprocessed text, but that names each file that it enters: `# 1 "a.h" 1`.
std::vector<std::string> files_entered(const std::string& text, const fs::path& source) {
  std::set<std::string> files{source};
  for (const auto line : absl::StrSplit(text, '\n')) {
    constexpr std::size_t kStart = 5;
    if (!absl::StartsWith(line, "# 1 \"") || absl::StartsWith(line, "# 1 \"<")) continue;
    const std::size_t end = line.rfind('"');
    std::string name;
    if (absl::StartsWith(line.substr(end), "\" 1") && absl::CUnescape(line.substr(kStart, end - kStart), &name))
      files.insert(name);
  }
  return {files.begin(), files.end()};
}

/// The file to give to nvcc.
fs::path source_of(const Invocation& invocation, const fs::path& scratch, Aliases& aliases) {
  if (invocation.generated.empty()) return aliases.of_source(invocation.source);
  fs::path generated = scratch / "generated-by-kerneq.cu";
  write_file(generated, (invocation.source.empty() ? "" : aliases.include(invocation.source)) + invocation.generated);
  return generated;
}

/// Takes what the preprocessor's `-v` printed out of `output`.
std::vector<std::string> take_search_path(std::string& output) {
  std::vector<std::string> folders;
  std::string rest;
  bool is_listing = false;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(output, '\n'))) {
    std::string name;
    if (line.starts_with("#include ") && line.ends_with("search starts here:")) {
      is_listing = true;
    } else if (line == "End of search list.") {
      is_listing = false;
    } else if (line.starts_with("ignoring ") && line.ends_with('"')) {
      name = line.substr(line.find('"') + 1, line.size() - line.find('"') - 2);
    } else if (is_listing && line.starts_with(' ')) {
      name = line.substr(1);
    } else if (!line.starts_with("  as it is a non-system directory") && !line.starts_with("clang -cc1 version")) {
      rest += line + '\n';
    }
    if (!name.empty()) folders.push_back(name);
  }
  output = std::move(rest);
  return folders;
}

/// What the compilers from wheels need to be told.
std::vector<std::string> flags_for_wheels(const Invocation& invocation, const fs::path& scratch, Aliases& aliases) {
  std::vector<std::string> flags;
  if (is_from_wheel(invocation.nvcc)) flags.emplace_back("-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK");
  const std::optional<fs::path> zig = zig_for(invocation);
  if (!zig) return flags;
  if (invocation.product == Product::library || invocation.product == Product::program)
    throw InputError(aliases.named_at(),
                     "running host code needs g++, and there is none on PATH; install g++ and binutils");
  flags.insert(flags.end(), {"-ccbin", write_zig_driver(aliases.of_path(*zig), scratch)});
  return flags;
}

}  // namespace

ChangeTime change_time(const fs::path& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return {status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

Invocation plan(const Launch& launch) {
  const std::optional<fs::path> nvcc = find_nvcc();
  if (!nvcc) {
    const std::string chosen = environment("KERNEQ_NVCC");
    throw InputError(
        launch.where_is("source"),
        fmt::format("{} needs nvcc, and {}; run pip install 'kerneq[cuda]', install the CUDA Toolkit, set "
                    "KERNEQ_NVCC to its nvcc, or give a .ptx file",
                    launch.source.filename().string(),
                    chosen.empty() ? "there is none on PATH" : "KERNEQ_NVCC=" + chosen + " is no program"));
  }
  const fs::path source = fs::absolute(launch.source);
  fs::path folder = fs::absolute(launch.where.file.empty() ? source : fs::path(launch.where.file)).parent_path();
  if (std::error_code error; !is_directory(folder, error)) folder = source.parent_path();

  Invocation invocation{.nvcc = *nvcc,
                        .source = fs::weakly_canonical(source.parent_path()) / source.filename(),
                        .folder = fs::weakly_canonical(folder),
                        .flags = {"-ptx", "-lineinfo", "--keep-device-functions", "-x", "cu", "-arch=" + launch.arch}};
  for (const auto& [name, value] : launch.defines) invocation.flags.push_back(fmt::format("-D{}={}", name, value));
  invocation.flags.insert(invocation.flags.end(), launch.flags.begin(), launch.flags.end());
  return invocation;
}

std::optional<fs::path> zig_for(const Invocation& invocation) {
  if (find_on_path("g++") || chooses_host_compiler(all_flags(invocation.flags, invocation.folder))) return std::nullopt;
  return find_zig(invocation.nvcc);
}

Compiled compile(const Invocation& invocation, const Location& named_at, const Budget& budget) {
  const ScratchFolder scratch;
  Aliases aliases(scratch.path(), invocation.folder, named_at);
  const fs::path prelude = scratch.path() / "maths.h";
  const fs::path rule = scratch.path() / "inputs.d";
  const fs::path source = source_of(invocation, scratch.path(), aliases);
  const fs::path ptx = scratch.path() / source.filename().replace_extension("ptx");
  const bool is_text = invocation.product == Product::text;
  const fs::path product = invocation.product == Product::ptx || is_text ? ptx : scratch.path() / "product";
  const bool has_ptx = invocation.product != Product::program;
  const fs::path headers = scratch.path() / "include";
  write_file(prelude, maths_prelude());
  write_file(headers / "cuda_fp8.h", kFp8Header);
  for (const char* name : {"cuda_fp6.h", "cuda_fp4.h"}) write_file(headers / name, fmt::format(kSubByteHeader, name));

  Command command{.arguments = {aliases.of_path(invocation.nvcc), "-I", headers, "-include", prelude, "-o", product,
                                source, "-Xcompiler=-Xpreprocessor,-v"},
                  .folder = invocation.folder,
                  .scratch = scratch.path(),
                  .variables = inert_variables(aliases)};
  if (!is_text) command.arguments.insert(command.arguments.end(), {"-MD", "-MF", rule});
  command.variables["LANGUAGE"] = "C";  // The preprocessor's list of folders is read.
  for (const auto& flags : {inert_flags(all_flags(invocation.flags, invocation.folder, named_at), aliases),
                            flags_for_wheels(invocation, scratch.path(), aliases)}) {
    command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
  }
  if (invocation.product == Product::library) {
    command.arguments.insert(command.arguments.end(), {"--keep", "--keep-dir", scratch.path()});
  }
  Outcome outcome = run(command, budget);
  const std::vector<std::string> search_path = take_search_path(outcome.output);
  outcome.output = aliases.restored(outcome.output);
  absl::StripTrailingAsciiWhitespace(&outcome.output);
  if (!outcome.succeeded || !exists(has_ptx ? ptx : product) || (!is_text && !exists(rule))) {
    throw InputError(named_at, fmt::format("nvcc could not compile {}:\n{}",
                                           (has_ptx ? invocation.source : source).filename().string(),
                                           outcome.output.empty() ? "it wrote no PTX and no message" : outcome.output));
  }

  const std::string text = has_ptx ? read_file(ptx, kMaxSourceBytes, named_at) : "";
  const std::vector<std::string> inputs =
      is_text ? files_entered(text, source) : prerequisites(read_file(rule, kMaxSourceBytes, named_at));
  Compiled compiled{.ptx = absl::StrReplaceAll(aliases.restored_in_ptx(is_text ? text : cut_maths_stubs(text)),
                                               {{prelude.string(), "maths.h"}}),
                    .warnings = std::move(outcome.output),
                    .inputs = real_paths(inputs, aliases, scratch.path()),
                    .search_path = real_paths(search_path, aliases, scratch.path()),
                    .started = change_time(prelude)};
  if (product != ptx) compiled.binary = read_file(product, kMaxSourceBytes, named_at);
  return compiled;
}

}  // namespace kerneq::lower
