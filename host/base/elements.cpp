#include "base/elements.h"

#include <fmt/format.h>

namespace kerneq {

std::vector<std::int64_t> index_of(const Tensor& tensor, std::int64_t element) {
  std::vector<std::int64_t> index(tensor.shape.size());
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
