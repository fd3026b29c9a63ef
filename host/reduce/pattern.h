// Describes a set of cells in the notation of NumPy's slices.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/strides.h"
#include "kerneq/spec.h"

namespace kerneq::reduce {

class Pattern {
 public:
  explicit Pattern(const Tensor& tensor) : tensor_(tensor), axes_(axes_by_stride(tensor)) {}

  /// Ranges of positions come in order. Returns false once there have been too many to go on with.
  bool add(std::int64_t begin, std::int64_t end);
  /// "out[:, 30:32]", "some of out[:, 1::2]", or the cells themselves if they are few.
  [[nodiscard]] std::string str() const;

 private:
  /// The least strided slice that holds every index on one axis.
  struct Slice {
    std::int64_t first = 0;
    std::int64_t last = 0;
    std::int64_t step = 0;

    void include(std::int64_t index);
    [[nodiscard]] std::int64_t count() const { return step == 0 ? 1 : (last - first) / step + 1; }
    [[nodiscard]] std::string str(std::int64_t extent) const;
  };

  /// Counts the elements that lie before a position.
  [[nodiscard]] std::int64_t rank_of(std::int64_t position) const;

  const Tensor& tensor_;
  std::vector<std::size_t> axes_;
  std::vector<Slice> slices_;
  std::vector<std::int64_t> first_cells_;
  std::int64_t cells_ = 0;
  std::int64_t ranges_ = 0;
};

}  // namespace kerneq::reduce
