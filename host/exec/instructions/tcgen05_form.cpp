#include "exec/instructions/tcgen05_form.h"

#include <array>

namespace kerneq::exec {
namespace {

using ptx::Modifier;

bool is_dense_fp4(Modifier kind) { return kind == Modifier::kind_mxf4 || kind == Modifier::kind_mxf4nvf4; }

std::optional<Type> factor_type(Modifier kind, unsigned code) {
  using ByCode = std::array<std::optional<Type>, 8>;
  if (is_dense_fp4(kind)) return ByCode{std::nullopt, kE2m1}.at(code);
  if (kind == Modifier::kind_tf32) return ByCode{std::nullopt, std::nullopt, Type::f32}.at(code);
  if (kind == Modifier::kind_f16) return ByCode{Type::f16, Type::bf16}.at(code);
  if (kind == Modifier::kind_i8) return ByCode{Type::u8, Type::i8}.at(code);
  return ByCode{Type::e4m3, Type::e5m2, std::nullopt, kE2m3, kE3m2, kE2m1}.at(code);
}

bool has_valid_types(const ProductKind& kind, const ProductForm& form) {
  for (const ProductForm::Factor& factor : {form.a, form.b}) {
    if ((factor.is_transposed && is_sub_byte(factor.type)) || (factor.is_negated && kind.name == Modifier::kind_i8) ||
        (kind.scales_per_line != 0 && factor.first_scale % kind.scales_per_line != 0))
      return false;
  }
  if (kind.name == Modifier::kind_i8) return form.sum == Type::i32;
  if (form.saturates || (kind.name == Modifier::kind_f16 && form.a.type != form.b.type)) return false;
  if (kind.scales_per_line != 0) return form.scale == kUe8m0 || kind.scales_per_line == 4;
  return form.sum == Type::f32 ||
         (form.sum == Type::f16 && (form.a.type == Type::f16 || kind.name == Modifier::kind_f8f6f4));
}

}  // namespace

std::optional<ProductForm> ProductForm::of(const ProductKind& kind, std::uint32_t bits) {
  const auto field = [&](unsigned first, unsigned width) {
    return static_cast<unsigned>(bits >> first & low_mask(width));
  };
  const bool is_scaled = kind.scales_per_line != 0;
  // Sparsity, the shifts of `.ws`, a depth of 96, and reserved bits.
  const std::uint32_t unused = is_scaled ? 0x8700'0044 : 0xe080'0044;
  const auto a = factor_type(kind.name, field(7, 3));
  const auto b = factor_type(kind.name, field(10, 3));
  if ((bits & unused) != 0 || !a || !b) return std::nullopt;
  constexpr std::array kSums{Type::f16, Type::f32, Type::i32, Type::f64};
  const unsigned container = is_dense_fp4(kind.name) ? 4 : is_sub_byte(*a) ? 8 : bit_size(*a);
  const ProductForm form{.ctas = kind.ctas,
                         .m = 16 * field(24, 5),
                         .n = 8 * field(17, 6),
                         .depth = 8 * kFactorLineBytes / container,
                         .a = {*a, field(13, 1) != 0, field(15, 1) != 0, field(29, 2)},
                         .b = {*b, field(14, 1) != 0, field(16, 1) != 0, is_scaled ? field(4, 2) : 0},
                         .sum = is_scaled ? Type::f32 : kSums.at(field(4, 2)),
                         .scale = field(23, 1) != 0 ? kUe8m0 : kUe4m3,
                         .saturates = field(3, 1) != 0};
  const bool has_shape = (form.m == 64 * kind.ctas || form.m == 128 * kind.ctas) && form.n > 0 && form.n <= 256 &&
                         form.n % (8 * kind.ctas) == 0;
  return has_shape && has_valid_types(kind, form) ? std::optional(form) : std::nullopt;
}

std::vector<ProductForm::RowGroup> ProductForm::row_groups() const {
  std::vector<RowGroup> groups;
  const unsigned rows = m / ctas;
  for (unsigned row = 0; row < m; row += kLaneGroup) {
    groups.push_back({row / rows, m == 64 ? 2 * row : row % rows, row});
    if (is_folded()) groups.push_back({row / rows, rows + row % rows, row, 1});
  }
  return groups;
}

}  // namespace kerneq::exec
