// Where the elements of an operand of `wgmma` or `tcgen05` lie in shared memory (PTX ISA, "Matrix Descriptor Format",
// "Shared memory descriptor", "Shared Memory Matrix Layout").
#pragma once

#include <cstdint>
#include <vector>

#include "exec/instructions/asynchronous.h"

namespace kerneq::exec {

struct MatrixDescriptor {
  // Each gives up on a form that is not modelled.
  [[nodiscard]] static MatrixDescriptor of_wgmma(Cta& cta, Strand strand, std::uint64_t bits);
  [[nodiscard]] static MatrixDescriptor of_tcgen05(Cta& cta, Strand strand, Slot slot);

  /// Memory is made of blocks of 8 rows, or of 4 with wide chunks, each of `span` bytes. `across` is in bytes along a
  /// row.
  [[nodiscard]] std::uint64_t address(unsigned row, unsigned across, bool is_transposed) const;

  std::uint64_t start = 0;
  std::uint64_t leading = 0;
  std::uint64_t stride = 0;
  unsigned span = 16;            ///< of the swizzle; 16 for none
  bool has_wide_chunks = false;  ///< whether the swizzle moves 32 bytes at a time, and not 16
};

struct SharedMatrix {
  /// A line is a row of A or a column of B.
  unsigned lines = 0;
  unsigned depth = 0;
  unsigned element_bytes = 0;
  bool is_transposed = false;  ///< so that neighbours in memory are in different lines

  /// Reads `lines` from `first_line` on, one after another, in the CTA with this rank.
  [[nodiscard]] std::vector<Value> load(const AsyncAccess& access, unsigned rank, const MatrixDescriptor& descriptor,
                                        unsigned first_line) const;
};

}  // namespace kerneq::exec
