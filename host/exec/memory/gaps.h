// Finds the accesses that fall between the elements of a strided tensor, and keeps them the same in every instance.
#pragma once

#include <absl/container/inlined_vector.h>

#include "base/strides.h"
#include "exec/grid/drift.h"

namespace kerneq::exec {

class Gaps {
 public:
  /// For addresses with this drift, in a tensor whose elements have `unit` bytes.
  Gaps(std::span<const Storage::Period> periods, unsigned unit, Drifts& drifts, Drift drift);

  /// Whether any of these bytes is in a gap.
  [[nodiscard]] bool meet(std::int64_t offset, unsigned bytes) const;

 private:
  /// In bytes.
  struct Period : Storage::Period {
    Drift drift{};  ///< of an offset within the period
  };

  [[nodiscard]] bool hold(std::int64_t offset, unsigned bytes) const;

  Drifts& drifts_;
  unsigned unit_;
  absl::InlinedVector<Period, 2> periods_;
};

}  // namespace kerneq::exec
