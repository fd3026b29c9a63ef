// What the rungs of the ladder relied on and spent, added up over batches.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "decide/decide.h"

namespace kerneq::decide {

class Agrees;

struct Tally {
  Evidence evidence = Evidence::proof;
  /// The greatest over the identity tests that were relied on; infinite if one has none.
  double log2_error_bound = -std::numeric_limits<double>::infinity();
  double difference_bound = 0;
  std::size_t proofs = 0;
  /// How many classes or conditions each series of steps settled.
  std::map<std::string, std::size_t> steps;
  std::uint64_t modular_multiplications = 0;

  void rely_on(const Agrees& proof);
  void rely_on_test(std::optional<double> bound);
  void add(const Tally& other);
  /// `subject` is what the steps settled, in the singular and the plural.
  void write(Notes& notes, std::array<std::string_view, 2> subject) const;
  [[nodiscard]] Proof proof() const;
};

}  // namespace kerneq::decide
