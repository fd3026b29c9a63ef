// PTX ISA, "tcgen05.mma".
//
// One thread starts the product, and it is made at once. The sums stay accumulators in tensor memory, so a product that
// goes on along K only lengthens the run of each.
#include <algorithm>
#include <optional>

#include "exec/instructions/descriptors.h"
#include "exec/instructions/products.h"
#include "exec/instructions/tcgen05.h"

namespace kerneq::exec {
namespace {

/// Of a row of A or a column of B, in one instruction.
constexpr unsigned kFactorLineBits = 256;

/// PTX ISA, "Instruction descriptor".
struct ProductForm {
  unsigned m = 0;
  unsigned n = 0;
  OperandType sum;
  std::array<OperandType, 2> types;  ///< of A and B
  std::array<bool, 2> is_negated{};
  std::array<bool, 2> is_transposed{};
  bool saturates = false;

  [[nodiscard]] unsigned depth() const { return kFactorLineBits / types[0].width; }
};

std::optional<OperandType> factor_type(Modifier kind, unsigned code) {
  if (kind == Modifier::kind_tf32) return code == 2 ? std::optional(float_type(Type::f32)) : std::nullopt;
  if (code > 1) return std::nullopt;
  if (kind == Modifier::kind_i8) return ptx::integer_type(code == 1, 8);
  if (kind == Modifier::kind_f16) return float_type(code == 0 ? Type::f16 : Type::bf16);
  return float_type(code == 0 ? Type::e4m3 : Type::e5m2);
}

/// None for a descriptor that PTX does not have.
std::optional<ProductForm> form_of(Modifier kind, std::uint32_t bits) {
  // Sparsity, the shifts of `.ws`, and reserved bits.
  constexpr std::uint32_t kUnused = 0xe0800044;
  const auto field = [&](unsigned first, unsigned width) {
    return static_cast<unsigned>(bits >> first & low_mask(width));
  };
  const auto a = factor_type(kind, field(7, 3));
  const auto b = factor_type(kind, field(10, 3));
  if ((bits & kUnused) != 0 || !a || !b || (kind == Modifier::kind_f16 && a != b)) return std::nullopt;
  const unsigned sum = field(4, 2);
  const ProductForm form{.m = 16 * field(24, 5),
                         .n = 8 * field(17, 6),
                         .sum = sum == 2 ? ptx::integer_type(true, 32) : float_type(sum == 0 ? Type::f16 : Type::f32),
                         .types = {*a, *b},
                         .is_negated = {field(13, 1) != 0, field(14, 1) != 0},
                         .is_transposed = {field(15, 1) != 0, field(16, 1) != 0},
                         .saturates = field(3, 1) != 0};
  const bool has_halves = a->width == 8 || a->format == Type::f16;
  const bool suits_types =
      a->is_float() ? !form.saturates && (sum == 1 || (sum == 0 && has_halves)) : sum == 2 && field(13, 2) == 0;
  const bool has_shape = (form.m == 64 || form.m == 128) && form.n > 0 && form.n <= 256;
  return suits_types && has_shape ? std::optional(form) : std::nullopt;
}

/// Sixteen rows of the sums, in as many lanes.
struct RowGroup {
  TensorWindow window;
  unsigned row = 0;
};

/// PTX ISA, "Data Path Layout Organization". With 64 rows, each warp's lanes hold 16, in their lower or upper half.
std::vector<RowGroup> row_groups(const ProductForm& form, std::uint32_t address, unsigned columns) {
  std::vector<RowGroup> groups;
  for (unsigned row = 0; row < form.m; row += kLaneGroup) {
    RowGroup& group = groups.emplace_back(RowGroup{TensorWindow::at(address, kLaneGroup, columns), row});
    group.window.lane += row * kTensorLanes / form.m;
  }
  return groups;
}

struct TensorProduct {
  Modifier kind;
  TensorAddress sums;
  std::optional<TensorAddress> a_address;
  Slot a_descriptor;
  Slot b_descriptor;
  Slot form_bits;
  std::vector<Slot> disabled_lanes;
  Slot keeps_sums;
  MatrixStamps stamps;

  [[nodiscard]] static std::vector<Value> shared_factor(const AsyncAccess& access, const ProductForm& form,
                                                        unsigned which, Slot slot) {
    const MatrixDescriptor descriptor = MatrixDescriptor::of_tcgen05(access.cta, access.strand, slot);
    const unsigned bytes = form.types[which].width / 8;
    if (descriptor.has_wide_chunks != (form.is_transposed[which] && bytes == 4))
      access.cta.give_up(access.strand, "a swizzle that does not suit the type and the transposition of its matrix");
    return SharedMatrix{which == 0 ? form.m : form.n, form.depth(), bytes, form.is_transposed[which]}.load(
        access, descriptor, 0);
  }

  [[nodiscard]] static std::vector<Value> held_factor(Cta& cta, const ProductForm& form, std::uint32_t address) {
    TensorMemory& memory = TensorCores::of(cta).memory;
    const unsigned width = form.types[0].width;
    std::vector<Value> elements;
    elements.reserve(std::size_t{form.m} * form.depth());
    for (const auto& [window, row] : row_groups(form, address, kFactorLineBits / 32)) {
      memory.will_read(window);
      for (unsigned lane = window.lane; lane < window.lane + kLaneGroup; ++lane) {
        for (unsigned bit = 0; bit < kFactorLineBits; bit += width)
          elements.push_back(cta.values.extract(memory.get(lane, window.column + bit / 32, 32), 32, bit % 32, width));
      }
    }
    return elements;
  }

  [[nodiscard]] ProductForm checked_form(Cta& cta, Strand strand) const {
    const auto form = form_of(kind, cta.number_in(strand, form_bits, "an instruction descriptor"));
    if (!form || (a_address && form->is_transposed[0]))
      cta.give_up(strand, "an instruction descriptor that PTX does not have for this tcgen05.mma");
    for (const Slot mask : disabled_lanes) {
      if (cta.number_in(strand, mask, "a mask of lanes") != 0) cta.give_up(strand, "a tcgen05.mma that disables lanes");
    }
    const unsigned lane = sums.in(cta, strand) >> 16U;
    if (lane % kLaneGroup != 0 || (a_address && a_address->in(cta, strand) >> 16U != lane))
      cta.give_up(strand, "a tcgen05.mma whose matrices start at lanes that PTX does not allow");
    return *form;
  }

  void operator()(Cta& cta, Strand strand) const {
    const StrandState& self = cta.sole_state(strand);
    const ProductForm form = checked_form(cta, strand);
    const std::uint32_t address = sums.in(cta, strand);
    const bool keeps = cta.number_in(strand, keeps_sums, "whether a tcgen05.mma adds to its accumulator") != 0;
    TensorCores& cores = TensorCores::of(cta);
    const std::uint64_t manner = static_cast<std::uint64_t>(kind) << 20U | form.m << 10U | form.n;
    cores.order.start(TensorOperation::Kind::multiply, strand, self.clock, manner << 32U | address);

    const AsyncAccess access{cta, strand, cores.order.current().agent, self.clock, AccessKind::tcgen05};
    Multiplicand a{
        a_address ? held_factor(cta, form, a_address->in(cta, strand)) : shared_factor(access, form, 0, a_descriptor),
        form.types[0], form.is_negated[0]};
    Multiplicand b{shared_factor(access, form, 1, b_descriptor), form.types[1], form.is_negated[1]};
    const DotProducts products(cta, std::move(a), std::move(b), form.depth(), form.sum, stamps,
                               {.saturates = form.saturates});
    for (const auto& [window, row] : row_groups(form, address, form.n)) {
      cores.memory.will_write(window);
      for (unsigned n = 0; n < window.columns; ++n) {
        for (unsigned i = 0; i < kLaneGroup; ++i) {
          const Value sum = keeps ? cores.memory.get(window.lane + i, window.column + n, form.sum.width) : Value{};
          cores.memory.set(window.lane + i, window.column + n, form.sum.width, products.add(sum, row + i, n));
        }
      }
    }
  }
};

}  // namespace

void decode_tensor_product(Decoder& d) {
  using enum Modifier;
  const unsigned ctas = take_cta_group(d);
  const Modifier kind = d.require_any({kind_f16, kind_tf32, kind_f8f6f4, kind_i8});
  if (d.take(sp)) throw NotModelled{};
  d.expect_operands(5, 7);
  TensorProduct product{.kind = kind, .sums = TensorAddress(d, 0), .stamps = {d.emit.placed({})}};
  if (d.operand(1).kind == ptx::Operand::Kind::address) {
    product.a_address.emplace(d, 1);
  } else {
    product.a_descriptor = d.source(1, bit_type(64));
  }
  product.b_descriptor = d.source(2, bit_type(64));
  product.form_bits = d.source(3, kWord);
  std::size_t next = 4;
  if (d.operand(next).kind == ptx::Operand::Kind::vector) {
    for (const ptx::Operand& mask : d.elements(next++, std::size_t{4} * ctas))
      product.disabled_lanes.push_back(d.source(mask, kWord));
  }
  product.keeps_sums = d.source(next++, kPredicate);
  if (next < d.operand_count() && d.immediate(next) != 0)
    throw NotModelled{"a tcgen05.mma that scales its accumulator"};
  for_each_strand(d.emit, product);
}

}  // namespace kerneq::exec
