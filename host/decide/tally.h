// What the rungs of the ladder relied on and spent, added up over batches.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "decide/decide.h"

namespace kerneq::decide {

struct Tally {
  Evidence evidence = Evidence::proof;
  /// The greatest over the identity tests that were relied on; infinite if one has none.
  double log2_error_bound = -std::numeric_limits<double>::infinity();
  std::vector<std::string> assumptions;
  bool more_assumptions = false;
  std::uint64_t modular_multiplications = 0;
  bool used_cuda = false;

  void rely_on_test(std::optional<double> bound);
  /// Keeps the first few, since a large check may have one for each class.
  void assume(const std::string& assumption);
  void add(const Tally& other);
  void write(Notes& notes) const;
  [[nodiscard]] Proof proof() const;
};

}  // namespace kerneq::decide
