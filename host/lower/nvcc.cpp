#include "lower/nvcc.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "lower/fp8.h"
#include "lower/maths.h"
#include "lower/process.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& file) {
  std::error_code error;
  return is_regular_file(file, error) && access(file.c_str(), X_OK) == 0;
}

/// nvcc writes a make rule with one prerequisite to a line.
std::vector<std::string> prerequisites(const std::string& rule, const fs::path& folder, const fs::path& scratch) {
  std::vector<std::string> files;
  const std::string list = rule.substr(std::min(rule.find(" : "), rule.size() - 3) + 3);
  for (const auto line : absl::StrSplit(list, " \\\n")) {
    const fs::path file = folder / absl::StrReplaceAll(absl::StripAsciiWhitespace(line), {{"\\ ", " "}});
    if (file.parent_path() != scratch && file.parent_path().parent_path() != scratch) files.push_back(file);
  }
  return files;
}

/// The file to give to nvcc.
fs::path source_of(const Invocation& invocation, const fs::path& scratch) {
  if (invocation.generated.empty()) return invocation.source;
  fs::path generated = scratch / "generated-by-kerneq.cu";
  AtomicFile file(generated);
  if (!invocation.source.empty()) file.write(fmt::format("#include \"{}\"\n", invocation.source.string()));
  file.write(invocation.generated);
  file.commit();
  return generated;
}

/// Takes what the preprocessor's `-v` printed out of `output`.
std::vector<std::string> take_search_path(std::string& output, const fs::path& folder, const fs::path& scratch) {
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
    if (!name.empty() && !name.starts_with(scratch.native())) folders.push_back(folder / name);
  }
  output = std::move(rest);
  return folders;
}

}  // namespace

ChangeTime change_time(const fs::path& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return {status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<fs::path> find_on_path(const std::string& name) {
  const std::string folders = environment("PATH");
  for (const auto folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    if (const fs::path file = fs::path(std::string(folder)) / name; is_program(file)) return fs::absolute(file);
  }
  return std::nullopt;
}

std::optional<fs::path> find_nvcc() {
  if (const std::string chosen = environment("KERNEQ_NVCC"); !chosen.empty()) {
    return is_program(chosen) ? fs::absolute(chosen) : find_on_path(chosen);
  }
  if (auto found = find_on_path("nvcc")) return found;
  for (const std::string& root : {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (!root.empty() && is_program(root + "/bin/nvcc")) return fs::absolute(root + "/bin/nvcc");
  }
  return std::nullopt;
}

Invocation plan(const Launch& launch) {
  const std::optional<fs::path> nvcc = find_nvcc();
  if (!nvcc) {
    const std::string chosen = environment("KERNEQ_NVCC");
    throw InputError(
        launch.where_is("source"),
        fmt::format("{} needs nvcc, and {}; install the CUDA Toolkit, set KERNEQ_NVCC to its nvcc, or give "
                    "a .ptx file",
                    launch.source.filename().string(),
                    chosen.empty() ? "there is none on PATH" : "KERNEQ_NVCC=" + chosen + " is no program"));
  }
  const fs::path source = fs::absolute(launch.source);
  // nvcc pastes the path into shell commands of its own.
  if (source.string().find_first_of("$`\"\\\n") != std::string::npos) {
    throw InputError(
        launch.where_is("source"),
        fmt::format("nvcc cannot take the path {}: it has one of $ ` \" \\ or a line break", source.string()));
  }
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

Compiled compile(const Invocation& invocation, const Location& named_at, const Budget& budget) {
  const ScratchFolder scratch;
  const fs::path prelude = scratch.path() / "maths.h";
  const fs::path rule = scratch.path() / "inputs.d";
  const fs::path source = source_of(invocation, scratch.path());
  const fs::path ptx = scratch.path() / source.filename().replace_extension("ptx");
  const fs::path product = invocation.product == Product::ptx ? ptx : scratch.path() / "product";
  const bool has_ptx = invocation.product != Product::program;
  AtomicFile header(prelude);
  header.write(maths_prelude());
  header.commit();
  const fs::path headers = scratch.path() / "include";
  create_directory(headers);
  AtomicFile fp8(headers / "cuda_fp8.h");
  fp8.write(kFp8Header);
  fp8.commit();

  Command command{
      .arguments = {invocation.nvcc, "-I", headers, "-include", prelude, "-MD", "-MF", rule, "-o", product, source},
      .folder = invocation.folder,
      .scratch = scratch.path(),
      .speaks_english = true};
  command.arguments.emplace_back("-Xcompiler=-Xpreprocessor,-v");
  command.arguments.insert(command.arguments.end(), invocation.flags.begin(), invocation.flags.end());
  if (invocation.product == Product::library) {
    command.arguments.insert(command.arguments.end(), {"--keep", "--keep-dir", scratch.path()});
  }
  Outcome outcome = run(command, budget);
  std::vector<std::string> search_path = take_search_path(outcome.output, invocation.folder, scratch.path());
  absl::StripTrailingAsciiWhitespace(&outcome.output);
  if (!outcome.succeeded || !exists(has_ptx ? ptx : product) || !exists(rule)) {
    throw InputError(named_at, fmt::format("nvcc could not compile {}:\n{}",
                                           (has_ptx ? invocation.source : source).filename().string(),
                                           outcome.output.empty() ? "it wrote no PTX and no message" : outcome.output));
  }

  Compiled compiled{
      .ptx = absl::StrReplaceAll(cut_maths_stubs(has_ptx ? read_file(ptx, kMaxSourceBytes, named_at) : ""),
                                 {{prelude.string(), "maths.h"}}),
      .warnings = std::move(outcome.output),
      .inputs = prerequisites(read_file(rule, kMaxSourceBytes, named_at), invocation.folder, scratch.path()),
      .search_path = std::move(search_path),
      .started = change_time(prelude)};
  if (product != ptx) compiled.binary = read_file(product, kMaxSourceBytes, named_at);
  return compiled;
}

}  // namespace kerneq::lower
