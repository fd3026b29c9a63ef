#include "lower/toolkit.h"

#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNvccInWheel = "/nvidia/cu13/bin/nvcc";

std::optional<fs::path> first_program(const std::vector<fs::path>& files) {
  for (const fs::path& file : files) {
    if (std::error_code error; is_regular_file(file, error) && access(file.c_str(), X_OK) == 0) return absolute(file);
  }
  return std::nullopt;
}

/// This code is in site-packages/kerneq/bin/kerneq, or in a module in site-packages/kerneq.
fs::path site_packages() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&site_packages), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  if (object != nullptr && *object->l_name != '\0') return fs::path(object->l_name).parent_path().parent_path();
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path().parent_path();
}

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<fs::path> find_on_path(const std::string& name) {
  const std::string folders = environment("PATH");
  std::vector<fs::path> files;
  for (const auto folder : absl::StrSplit(folders, ':', absl::SkipEmpty()))
    files.push_back(fs::path(std::string(folder)) / name);
  return first_program(files);
}

std::optional<fs::path> find_nvcc() {
  if (const std::string chosen = environment("KERNEQ_NVCC"); !chosen.empty()) {
    const std::optional<fs::path> file = first_program({chosen});
    return file ? file : find_on_path(chosen);
  }
  if (auto found = find_on_path("nvcc")) return found;
  std::vector<fs::path> files;
  for (const std::string& root : {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (!root.empty()) files.emplace_back(root + "/bin/nvcc");
  }
  files.push_back(site_packages() += kNvccInWheel);
  return first_program(files);
}

std::optional<fs::path> find_ptxas() {
  if (const auto nvcc = find_nvcc()) {
    std::error_code error;
    if (fs::path beside = canonical(*nvcc, error).parent_path() / "ptxas"; !error && exists(beside)) return beside;
  }
  return find_on_path("ptxas");
}

std::optional<fs::path> find_zig(const fs::path& nvcc) {
  std::vector<fs::path> files{site_packages() / "ziglang/zig"};
  if (is_from_wheel(nvcc))
    files.emplace_back(nvcc.native().substr(0, nvcc.native().rfind(kNvccInWheel)) + "/ziglang/zig");
  return first_program(files);
}

bool is_from_wheel(const fs::path& nvcc) { return nvcc.native().ends_with(kNvccInWheel); }

}  // namespace kerneq::lower
