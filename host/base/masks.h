// A tensor that may hold -inf has a hidden tensor of flags beside it, with the same shape and strides. Its element is
// -inf where the flag is 1, and otherwise its variable, which is finite like any other.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "kerneq/spec.h"

namespace kerneq {

/// No check file can give this name to a tensor.
[[nodiscard]] inline std::string name_of_flags(const Tensor& mask) { return "isinf(" + mask.name + ")"; }

/// Which of `tensors` holds the flags of `mask`.
[[nodiscard]] inline std::size_t flags_of(std::span<const Tensor> tensors, const Tensor& mask) {
  return std::ranges::find(tensors, name_of_flags(mask), &Tensor::name) - tensors.begin();
}

/// Where the sign of a zero may show, a symbolic float has a second hidden tensor. Its element is -0 where it is 0, and
/// the element of that tensor is 1.
[[nodiscard]] inline std::string name_of_signs(const Tensor& tensor) { return "signbit(" + tensor.name + ")"; }

/// Which of `tensors` holds those signs, or their number if none does.
[[nodiscard]] inline std::size_t signs_of(std::span<const Tensor> tensors, const Tensor& tensor) {
  return std::ranges::find(tensors, name_of_signs(tensor), &Tensor::name) - tensors.begin();
}

}  // namespace kerneq
