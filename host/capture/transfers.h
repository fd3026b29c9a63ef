// Copies and memsets as launches of small kernels, so that their bounds, data and races need no rules of their own.
#pragma once

#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "capture/trace.h"

namespace kerneq::capture {

/// For 1, 2, 4 or 8 bytes.
[[nodiscard]] inline Type unsigned_type(std::size_t bytes) {
  return std::array{Type::u8, Type::u16, Type::u32, Type::u64}.at(std::countr_zero(bytes));
}

[[nodiscard]] inline std::uint64_t word_in(std::string_view bytes, std::size_t at, std::size_t size) {
  std::uint64_t word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), size, at);
  return word;
}

/// The tensor that an address is nearest to.
[[nodiscard]] std::optional<std::size_t> tensor_at(std::uint64_t address, std::span<const Tensor> tensors);

/// A parameter's bytes, in which each address in a tensor keeps that tensor.
[[nodiscard]] argument::Struct as_argument(std::string_view bytes, std::span<const Tensor> tensors);

struct Transfer {
  std::string ptx;
  std::string kernel;
  Dim3 grid;
  Dim3 block;
  std::vector<std::uint64_t> words;  ///< its arguments
};

/// For a request to `set`, `copy` or `confirm`, which moves whole elements of the target where it can; or for a
/// `product`.
[[nodiscard]] Transfer transfer_kernel(const Record& request, unsigned element_bytes, const Location& where);

/// The same, ready to run.
[[nodiscard]] Step transfer(const Request& request, std::span<const Tensor> tensors, const Budget& budget);

}  // namespace kerneq::capture
