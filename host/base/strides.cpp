#include "base/strides.h"

#include <algorithm>
#include <numeric>

#include "base/elements.h"

namespace kerneq {

Storage::Storage(const Tensor& tensor) {
  if (tensor.strides.empty()) return;
  std::int64_t span = 1;
  // The outermost axis so far, with those that continue it merged in.
  std::int64_t step = 1;
  std::int64_t count = 1;
  for (const std::size_t axis : axes_by_stride(tensor)) {
    const std::int64_t stride = tensor.strides[axis];
    const std::int64_t extent = tensor.shape[axis];
    if (extent == 1) continue;
    if (stride % step == 0 && stride <= step * count) {
      overlaps |= stride < step * count;
      count += (extent - 1) * (stride / step);
    } else {
      interleaves |= stride < span;
      periods.insert(periods.begin(), {stride, span});
      step = stride;
      count = extent;
    }
    span += (extent - 1) * stride;
  }
}

bool Storage::is_gap(std::int64_t position) const {
  for (const auto& [stride, span] : periods) {
    position %= stride;
    if (position >= span) return true;
  }
  return false;
}

std::int64_t storage_size(const Tensor& tensor) { return position_of(tensor, tensor.elements() - 1) + 1; }

std::vector<std::size_t> axes_by_stride(const Tensor& tensor) {
  std::vector<std::size_t> axes(tensor.shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (!tensor.strides.empty())
    std::ranges::stable_sort(axes, {}, [&](std::size_t axis) { return tensor.strides[axis]; });
  return axes;
}

std::int64_t position_of(const Tensor& tensor, std::int64_t flat) {
  if (tensor.strides.empty()) return flat;
  std::int64_t position = 0;
  for (std::size_t axis = tensor.shape.size(); axis-- > 0; flat /= tensor.shape[axis])
    position += flat % tensor.shape[axis] * tensor.strides[axis];
  return position;
}

std::int64_t flat_at(const Tensor& tensor, std::int64_t position) {
  if (tensor.strides.empty()) return position;
  const std::vector<std::int64_t> index = index_of(tensor, position);
  std::int64_t flat = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) flat = flat * tensor.shape[axis] + index[axis];
  return flat;
}

}  // namespace kerneq
