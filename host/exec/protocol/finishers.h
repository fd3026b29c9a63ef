// Tells whether it matters which CTA draws the last ticket from a counter.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "exec/protocol/member.h"

namespace kerneq::exec {

class Finishers {
 public:
  explicit Finishers(std::span<const Tensor> inputs) : store_(inputs) {}

  /// The same for two members if their last legs make the same accesses, as well ordered, and leave the same terms.
  [[nodiscard]] std::size_t conduct(const Member& member);

 private:
  using Key = std::vector<std::int64_t>;

  /// Adds to `columns` those whose shifts it used.
  [[nodiscard]] Key describe(const Member& member, std::vector<Column>& columns);

  term::Store store_;
  absl::flat_hash_map<const Template*, std::vector<Column>> columns_;
  absl::flat_hash_map<std::pair<const Template*, Key>, std::size_t> by_shifts_;
  absl::flat_hash_map<Key, std::size_t> numbers_;
};

}  // namespace kerneq::exec
