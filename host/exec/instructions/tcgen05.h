// What the `tcgen05` instructions share (PTX ISA, "TensorCore 5th Generation Family Instructions").
#pragma once

#include <cstdint>

#include "exec/cta/tensor_memory.h"
#include "exec/instructions/asynchronous.h"

namespace kerneq::exec {

/// An operand such as `[taddr + 8]`.
struct TensorAddress {
  TensorAddress(Decoder& d, std::size_t position);

  [[nodiscard]] std::uint32_t in(Cta& cta, Strand strand) const;

  Slot base;
  std::int64_t offset;
};

/// How many CTAs work together: `.cta_group::1` or `.cta_group::2`.
[[nodiscard]] unsigned take_cta_group(Decoder& d);
/// The rank of the first of the `ctas` that work with the strand's.
[[nodiscard]] unsigned first_of_group(Cta& cta, Strand strand, unsigned ctas);
/// A number that all the threads of the warp must give.
[[nodiscard]] std::uint64_t number_of_warp(Cta& cta, const Warp& warp, Slot slot);
/// Starts an operation of a whole warp, on the memory of its CTA.
TensorMemory& start_in_warp(Cta& cta, const Warp& warp, TensorOperation::Kind kind);

// Each goes on from the modifier that chose it.
void decode_tensor_load_or_store(Decoder& d, bool is_store);
void decode_tensor_copy(Decoder& d);
void decode_tensor_product(Decoder& d);

}  // namespace kerneq::exec
