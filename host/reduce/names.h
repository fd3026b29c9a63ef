// Gives each sequence of words a name of one word, by hash-consing.
//
// A name is no digest: two sequences get one name only after they have been compared. It is an address, so it means
// nothing outside its table, and its order differs from run to run.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace kerneq::reduce {

/// Never 0.
using Name = std::int64_t;

class Names {
 public:
  Names();
  /// One thread's view of a table that several share. It gives that table's names, and takes no lock for recent ones.
  explicit Names(Names* shared);
  ~Names();

  [[nodiscard]] Name of(std::span<const std::int64_t> words);

 private:
  struct Key;
  struct Table;

  Name of(std::span<const std::int64_t> words, std::uint8_t depth);

  std::shared_ptr<Table> table_;
  std::vector<Key> recent_;  ///< by hash
};

}  // namespace kerneq::reduce
