#include "lower/digest.h"

#include <sys/stat.h>

#include <map>
#include <mutex>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <xxhash.h>

#include <array>
#include <set>

#include "base/files.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

constexpr std::array kVariables{"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN",      "CPATH",
                                "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH",    "GCC_EXEC_PREFIX", "COMPILER_PATH",
                                "INCLUDES",           "SYSTEM_INCLUDES",   "CUDAFE_FLAGS",    "NVVM_FLAGS"};

/// How many folders deep an `#include` is followed when looking for a header that could hide another.
constexpr int kIncludeDepth = 6;

/// Tells one build of a program from another without reading or running it.
std::string identity(const fs::path& program) {
  std::error_code error;
  const fs::path file = canonical(program, error);
  if (error) return "none\n";
  return fmt::format("{} {} {}\n", file.string(), file_size(file, error),
                     last_write_time(file, error).time_since_epoch().count());
}

fs::path toolkit_root(const Invocation& invocation) {
  return weakly_canonical(invocation.nvcc).parent_path().parent_path();
}

/// Every part of a flag or variable that could be a path. Taking too many costs nothing but a look.
std::set<fs::path> paths_in_flags(const Invocation& invocation) {
  std::vector<std::string> flags = invocation.flags;
  for (const char* variable : kVariables) flags.push_back(environment(variable));
  std::set<fs::path> paths;
  for (const std::string& flag : flags) {
    std::vector<std::string> parts = absl::StrSplit(flag, absl::ByAnyChar(" ,=:\""));
    for (const auto part : absl::StrSplit(flag, absl::ByAnyChar(",=:"))) parts.emplace_back(part);
    for (std::string& part : parts) {
      for (const std::string_view prefix : {"-I", "-isystem", "-iquote", "-idirafter", "@"}) {
        if (part.starts_with(prefix)) part.erase(0, prefix.size());
      }
      if (!part.empty() && part.front() != '-') paths.insert(invocation.folder / part);
    }
  }
  return paths;
}

void add_components(const fs::path& path, Names& names) {
  for (const fs::path& component : path) names.insert(component);
}

/// `__has_include` depends on a header without reading it.
void add_probed_headers(std::string_view text, Names& names) {
  constexpr std::string_view kProbe = "__has_include";
  for (std::size_t at = text.find(kProbe); at != std::string_view::npos; at = text.find(kProbe, at + 1)) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    const std::size_t start = line.find_first_of("<\"") + 1;
    if (start != 0) add_components(line.substr(start, line.find_first_of(">\"", start) - start), names);
  }
}

/// Adds the files under `folder` that are reached through `names` alone.
void add_namesakes(const fs::path& folder, const Names& names, int depth, Names& found) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (!names.contains(entry->path().filename())) continue;
    if (std::error_code ignored; !entry->is_directory(ignored)) {
      found.insert(entry->path());
    } else if (depth > 0) {
      add_namesakes(entry->path(), names, depth - 1, found);
    }
  }
}

}  // namespace

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string digest_of_command(const Invocation& invocation) {
  std::string text = digest(invocation.source.string()) + digest(invocation.folder.string());
  for (const std::string& flag : invocation.flags) text += digest(flag);
  for (const char* variable : kVariables) text += digest(environment(variable));
  const fs::path root = toolkit_root(invocation);
  text += identity(invocation.nvcc) + identity(root / "nvvm/bin/cicc") + identity(root / "bin/nvcc.profile");
  text += identity(find_on_path("gcc").value_or(""));
  // A flag may name a host compiler, or a file of more flags.
  for (const fs::path& path : paths_in_flags(invocation)) {
    if (std::error_code error; is_regular_file(path, error)) text += identity(path);
  }
  return digest(text);
}

namespace {

/// A process that makes many checks reads each of the system's headers again only if it has been touched.
std::string digest_of_installed(const fs::path& file) {
  using Version = std::array<std::int64_t, 4>;
  static std::mutex mutex;
  static std::map<std::string, std::pair<Version, std::string>> known;
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return digest(read_file(file, kMaxSourceBytes));
  const Version version{static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_ctim.tv_sec,
                        status.st_ctim.tv_nsec};
  const std::scoped_lock lock(mutex);
  auto& entry = known[file];
  if (entry.first != version) entry = {version, digest(read_file(file, kMaxSourceBytes))};
  return entry.second;
}

}  // namespace

std::string digest_of_inputs(const Invocation& invocation, const std::vector<std::string>& inputs) {
  const std::string toolkit = toolkit_root(invocation) / "targets/";
  std::set<fs::path> folders = paths_in_flags(invocation);
  folders.insert({invocation.folder, invocation.source.parent_path()});
  std::string text;
  Names names;
  for (const fs::path file : inputs) {
    add_components(file, names);
    const std::string name = file.lexically_normal();
    if (name.starts_with("/usr/include/") || name.starts_with("/usr/lib/") || name.starts_with(toolkit)) {
      text += digest_of_installed(file);
      continue;
    }
    const std::string content = read_file(file, kMaxSourceBytes);
    text += digest(content);
    folders.insert(file.parent_path());
    add_probed_headers(content, names);
  }
  Names namesakes;
  for (const fs::path& folder : folders) add_namesakes(folder, names, kIncludeDepth, namesakes);
  return digest(text + absl::StrJoin(namesakes, "\n"));
}

}  // namespace kerneq::lower
