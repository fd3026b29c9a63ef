// A tensor that may hold -inf or NaN has a hidden tensor of flags beside it, with the same shape and strides. Its
// element is its variable, which is finite like any other, only where the flag is 0.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "kerneq/spec.h"

namespace kerneq {

[[nodiscard]] inline bool has_flags(const Tensor& tensor) { return tensor.may_be_minus_inf || tensor.may_be_nan; }

/// What the element is where its flag is 1, 2 and so on.
[[nodiscard]] inline std::vector<Number> flagged_values(const Tensor& tensor) {
  std::vector<Number> values;
  if (tensor.may_be_minus_inf) values.push_back(-std::numeric_limits<Number>::infinity());
  if (tensor.may_be_nan) values.push_back(std::numeric_limits<Number>::quiet_NaN());
  return values;
}

/// No check file can give this name to a tensor.
[[nodiscard]] inline std::string name_of_flags(const Tensor& mask) {
  return (!mask.may_be_nan ? "isinf(" : mask.may_be_minus_inf ? "fpclassify(" : "isnan(") + mask.name + ")";
}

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
