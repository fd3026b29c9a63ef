// Gives each sequence of words a name of one word, by hash-consing.
//
// A name is no digest: two sequences get one name only after they have been compared. It is an address, so it means
// nothing outside its table, and its order differs from run to run.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <memory_resource>
#include <mutex>
#include <span>
#include <string_view>

namespace kerneq::reduce {

/// Never 0.
using Name = std::int64_t;

class Names {
 public:
  Names() = default;
  /// One thread's view of a table that several share. It gives that table's names, and locks it only for new ones.
  explicit Names(Names* shared) : shared_(shared) {}

  [[nodiscard]] Name of(std::span<const std::int64_t> words);

 private:
  using Table = absl::flat_hash_set<std::string_view>;

  std::string_view kept(Table Names::*table, std::string_view bytes);
  Name of(Table Names::*table, std::span<const std::int64_t> words);

  Names* shared_ = nullptr;
  std::mutex mutex_;
  std::pmr::monotonic_buffer_resource arena_;
  Table short_;
  Table long_;  ///< each by the names of its parts
};

}  // namespace kerneq::reduce
