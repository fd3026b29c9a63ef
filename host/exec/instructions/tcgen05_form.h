// What the instruction descriptor of a `tcgen05.mma` says (PTX ISA, "Instruction descriptor"), and where in tensor
// memory that puts the rows (PTX ISA, "Data Path Layout Organization").
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/microscaling.h"
#include "exec/cta/tensor_memory.h"

namespace kerneq::exec {

/// Of a row of A or a column of B, in one instruction.
inline constexpr unsigned kFactorLineBytes = 32;

/// What the instruction's own words say.
struct ProductKind {
  ptx::Modifier name;
  unsigned ctas = 1;
  unsigned scales_per_line = 0;  ///< 0 without `.block_scale`
};

struct ProductForm {
  struct Factor {
    Type type = Type::f16;  ///< f32 stands for tf32
    bool is_negated = false;
    bool is_transposed = false;
    unsigned first_scale = 0;  ///< among the four bytes of a cell
  };
  /// Sixteen rows of a matrix, in as many lanes.
  struct RowGroup {
    unsigned cta = 0;  ///< within the group that works together
    unsigned lane = 0;
    unsigned row = 0;
    unsigned half = 0;  ///< 1 for the upper lanes of a folded matrix
  };

  /// None for a descriptor that PTX does not have.
  [[nodiscard]] static std::optional<ProductForm> of(const ProductKind& kind, std::uint32_t bits);

  /// A pair with 64 rows each has the second half of each row of sums in the upper 64 lanes, and a copy of A there.
  [[nodiscard]] bool is_folded() const { return ctas == 2 && m == 128; }
  [[nodiscard]] unsigned columns() const { return is_folded() ? n / 2 : n; }
  /// A lone CTA with 64 rows has 16 in the lanes of each warp.
  [[nodiscard]] std::vector<RowGroup> row_groups() const;

  unsigned ctas = 1;
  unsigned m = 0;
  unsigned n = 0;
  unsigned depth = 0;
  Factor a;
  Factor b;
  Type sum = Type::f32;
  Type scale = kUe8m0;
  bool saturates = false;
};

}  // namespace kerneq::exec
