// Where the cache's entries lie, and how their total size is kept within KERNEQ_CACHE_SIZE.
//
// Each entry is one file in a subfolder of the cache, and nothing outside that is ever removed. An entry appears whole
// and is read at once, so it may be removed at any time. Its modification time is its last use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace kerneq::lower {

class Store {
 public:
  /// With no cache chosen, it is KERNEQ_CACHE_DIR, or kerneq under XDG_CACHE_HOME or ~/.cache. Throws `InputError` if
  /// KERNEQ_CACHE_SIZE is no size.
  explicit Store(const std::filesystem::path& chosen);

  /// Empty if there is no cache.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  /// None if the entry is missing or damaged.
  [[nodiscard]] std::optional<std::string> read(const std::string& name) const;
  /// Makes room if that fills the store. Does nothing if the entry cannot be written.
  void write(const std::string& name, std::string_view body) const;

 private:
  void trim() const;

  std::filesystem::path folder_;
  std::uint64_t limit_;
};

}  // namespace kerneq::lower
