// A place in a tensor as a term that moves with the instance, so that the rows of a scatter share one template.
//
// It is a variable of a hidden tensor whose element p is p, and `reduce::Instantiation` puts that number in its place.
// Unlike any other variable, a position cannot just be renamed: `index == 0` may be asked next to `index > 0`.
#pragma once

#include <optional>
#include <span>

#include "exec/grid/template.h"

namespace kerneq::exec {

/// It goes last among the inputs. No check file can give this name to a tensor.
[[nodiscard]] inline Tensor position_tensor() { return {"position()", Type::i64, {1}, Role::scratch}; }

/// Which of the inputs it is, if they have it.
[[nodiscard]] inline std::optional<std::size_t> positions_in(std::span<const Tensor> inputs) {
  if (inputs.empty() || inputs.back().name != "position()") return std::nullopt;
  return inputs.size() - 1;
}

[[nodiscard]] inline bool has_positions(const Template& source) {
  const auto positions = positions_in(source.store.tensors());
  return std::ranges::any_of(source.streams,
                             [&](const auto& x) { return source.store.tensor_index(x.first) == positions; });
}

/// For a positive divisor.
[[nodiscard]] constexpr std::int64_t floor_divide(std::int64_t dividend, std::int64_t divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

}  // namespace kerneq::exec
