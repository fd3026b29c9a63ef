// Where a tensor's elements lie in its allocation.
//
// The user numbers elements row-major, whatever the strides: that is a *flat* index. From execution on, an element is
// known by its *position*, which counts elements from the start of the allocation. Without strides they are the same.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kerneq/spec.h"

namespace kerneq {

/// The positions that a tensor's elements take.
struct Storage {
  /// Of each `stride` positions, those from `span` on are a gap.
  struct Period {
    std::int64_t stride = 1;
    std::int64_t span = 1;
  };

  /// Strides must not be negative, nor reach past 64 bits.
  explicit Storage(const Tensor& tensor);

  [[nodiscard]] bool is_gap(std::int64_t position) const;

  std::vector<Period> periods;  ///< each within the span of the one before; none if there are no gaps
  bool overlaps = false;        ///< whether some elements share a position
  bool interleaves = false;     ///< whether the axes do not nest, so that nothing here describes them
};

/// The positions up to the last element, gaps included.
[[nodiscard]] std::int64_t storage_size(const Tensor& tensor);
[[nodiscard]] inline bool has_gaps(const Tensor& tensor) { return !Storage(tensor).periods.empty(); }

/// From the smallest stride to the largest.
[[nodiscard]] std::vector<std::size_t> axes_by_stride(const Tensor& tensor);

[[nodiscard]] std::int64_t position_of(const Tensor& tensor, std::int64_t flat);
/// Of several elements at one position, it is always the same one.
[[nodiscard]] std::int64_t flat_at(const Tensor& tensor, std::int64_t position);

}  // namespace kerneq
