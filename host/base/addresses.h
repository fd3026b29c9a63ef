// Where the tensors of a check lie in global memory.
#pragma once

#include <cstdint>
#include <span>

#include "base/types.h"
#include "kerneq/spec.h"

namespace kerneq {

/// Far from every other tensor, and aligned to 256 bytes and no more.
[[nodiscard]] constexpr std::uint64_t tensor_address(std::size_t tensor) { return (2 * tensor + 3) << 43U | 256U; }
/// The bytes from there to its first element.
[[nodiscard]] inline std::uint64_t skew_of(const Tensor& tensor) { return tensor.offset * byte_size(tensor.type); }
[[nodiscard]] inline std::uint64_t element_address(std::span<const Tensor> tensors, const argument::Address& address) {
  const Tensor& tensor = tensors[address.tensor];
  return tensor_address(address.tensor) + skew_of(tensor) +
         static_cast<std::uint64_t>(address.element) * byte_size(tensor.type);
}

}  // namespace kerneq
