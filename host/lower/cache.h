// Remembers what nvcc made, by the content of all that went into it.
//
// An entry's name covers what is known beforehand: the source, the flags, the environment and the compilers. The entry
// has the preprocessor's `Lookups`, with a digest of what they gave.
// The cache only ever saves time: an entry that cannot be read or written, or is damaged, is a miss.
#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "lower/nvcc.h"
#include "lower/store.h"

namespace kerneq::lower {

/// What `make` gives, or gave before for this key, which must hold all that it depends on.
[[nodiscard]] std::string remembered(const std::filesystem::path& folder, std::string_view key,
                                     const std::function<std::string()>& make);

class CacheEntry {
 public:
  /// `folder` is as for `Store`.
  CacheEntry(const std::filesystem::path& folder, Invocation invocation, std::string_view source);

  [[nodiscard]] std::optional<Compiled> load() const;
  void store(const Compiled& compiled) const;

  /// Other claims on the entry wait until the first has ended, unless the file system has no locks.
  class Claim {
   public:
    /// Waits, and throws what `Budget::poll` throws.
    Claim(const CacheEntry& entry, const Budget& budget);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

   private:
    std::filesystem::path name_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  };

 private:
  Store store_;
  Invocation invocation_;
  std::string source_digest_;
  std::optional<std::string> command_digest_;
  std::string name_;  ///< empty if nothing can be cached
};

}  // namespace kerneq::lower
