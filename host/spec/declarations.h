// What the launches of a check file can name.
#pragma once

#include <map>
#include <span>
#include <string_view>

#include "kerneq/spec.h"

namespace kerneq::spec {

struct Declarations {
  /// The spec must outlive this, and keep its tensors.
  explicit Declarations(const Spec& spec) : file(spec.file), shape(spec.shape), tensors(spec.tensors) {
    for (const Tensor& tensor : tensors) positions.emplace(tensor.name, positions.size());
  }

  const std::filesystem::path& file;
  const Shape& shape;
  std::span<const Tensor> tensors;
  std::map<std::string_view, std::size_t> positions;  ///< in `tensors`, by name
};

}  // namespace kerneq::spec
