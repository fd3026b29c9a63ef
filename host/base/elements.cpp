#include "base/elements.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/reversed.h"
#include "base/strides.h"

namespace kerneq {

std::vector<std::int64_t> index_of(const Tensor& tensor, std::int64_t element) {
  std::vector<std::int64_t> index(tensor.shape.size());
  if (!tensor.strides.empty()) {
    const std::vector<std::size_t> axes = axes_by_stride(tensor);
    for (const std::size_t axis : reversed(axes)) {
      if (tensor.strides[axis] != 0) index[axis] = std::min(element / tensor.strides[axis], tensor.shape[axis] - 1);
      element -= index[axis] * tensor.strides[axis];
    }
    return index;
  }
  for (std::size_t axis = index.size(); axis-- > 0; element /= tensor.shape[axis]) {
    index[axis] = element % tensor.shape[axis];
  }
  return index;
}

std::string element_name(const std::string& tensor, const std::vector<std::int64_t>& index) {
  return index.empty() ? tensor : fmt::format("{}[{}]", tensor, fmt::join(index, ", "));
}

std::string element_name(const Tensor& tensor, std::int64_t element) {
  return element_name(tensor.name, index_of(tensor, element));
}

}  // namespace kerneq
