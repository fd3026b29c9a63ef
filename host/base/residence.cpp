#include "base/residence.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace kerneq {

Residence residence_of(pid_t process) {
  Residence residence;
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string row; std::getline(status, row);) {
    if (!row.starts_with("Rss")) continue;
    const std::uint64_t bytes = std::stoull(row.substr(row.find(':') + 1)) << 10U;
    residence.all += bytes;
    if (!row.starts_with("RssFile")) residence.data += bytes;
  }
  return residence;
}

std::uint64_t memory_limit(const Options& options) {
  if (options.max_memory) return *options.max_memory;
  auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (std::uint64_t container = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> container) {
    bytes = std::min(bytes, container);
  }
  return bytes / 4 * 3;
}

}  // namespace kerneq
