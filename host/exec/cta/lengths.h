// Settles a branch on one integer of small range, such as a length, by trying each of its values.
//
// An unrolled loop counts `n - n % 4` down to 0. Paths know nothing of arithmetic, and would follow it for ever.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "term/store.h"

namespace kerneq::exec {

class Lengths {
 public:
  explicit Lengths(const term::Store& store) : store_(store) {}

  /// Whether the condition holds, if that is the same wherever `known` does. Neither is marked.
  [[nodiscard]] std::optional<bool> settle(term::TermId condition, term::TermId known);

 private:
  /// A term at each value of the variable, or nothing if it depends on more. A condition may be `kEither`.
  using Column = std::vector<std::uint64_t>;
  using Table = absl::flat_hash_map<term::TermId, Column>;
  static constexpr std::uint64_t kEither = 2;

  [[nodiscard]] std::optional<bool> try_values(term::TermId condition, term::TermId known);
  [[nodiscard]] Column compute(const Table& table, term::TermId term, std::size_t count) const;

  const term::Store& store_;
  absl::flat_hash_map<term::TermId, Table> tables_;  ///< by variable
  absl::flat_hash_map<std::pair<term::TermId, term::TermId>, std::optional<bool>> settled_;
  std::size_t work_ = 0;
};

}  // namespace kerneq::exec
