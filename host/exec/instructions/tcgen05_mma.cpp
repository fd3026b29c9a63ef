// PTX ISA, "tcgen05.mma".
//
// One thread starts the product, and it is made at once. The sums stay accumulators in tensor memory, so a product that
// goes on along K only lengthens the run of each. In a pair of CTAs, each has half the rows of A and of the sums, and
// half the columns of B.
#include <algorithm>
#include <optional>

#include "exec/instructions/descriptors.h"
#include "exec/instructions/scaled.h"
#include "exec/instructions/tcgen05.h"
#include "exec/instructions/tcgen05_form.h"

namespace kerneq::exec {
namespace {

/// Reads the factors and the scales of one product, line after line.
class FactorReader {
 public:
  FactorReader(const AsyncAccess& access, const ProductForm& form)
      : cta_(access.cta), access_(access), form_(form), first_rank_(first_of_group(cta_, access.strand, form.ctas)) {}

  [[nodiscard]] TensorMemory& memory(unsigned in_group) const {
    return TensorCores::of(cta_).memories[first_rank_ + in_group];
  }

  [[nodiscard]] std::vector<Value> from_shared_memory(const ProductForm::Factor& factor, unsigned lines,
                                                      Slot slot) const {
    const MatrixDescriptor descriptor = MatrixDescriptor::of_tcgen05(cta_, access_.strand, slot);
    const unsigned bytes = is_sub_byte(factor.type) ? 1 : byte_size(factor.type);
    if (descriptor.has_wide_chunks != (factor.is_transposed && bytes == 4))
      cta_.give_up(access_.strand, "a swizzle that does not suit the type and the transposition of its matrix");
    const SharedMatrix matrix{lines / form_.ctas, kFactorLineBytes / bytes, bytes, factor.is_transposed};
    std::vector<Value> elements = matrix.load(access_, first_rank_, descriptor, 0);
    if (form_.ctas == 2)
      std::ranges::copy(matrix.load(access_, first_rank_ + 1, descriptor, 0), std::back_inserter(elements));
    return is_sub_byte(factor.type) ? unpacked(elements, factor.type) : elements;
  }

  [[nodiscard]] std::vector<Value> from_tensor_memory(std::uint32_t address) const {
    constexpr unsigned kCells = kFactorLineBytes / 4;
    if (is_sub_byte(form_.a.type) && form_.depth == kFactorLineBytes)
      cta_.give_up(access_.strand, "a matrix in tensor memory whose elements of 4 or 6 bits have a byte each");
    std::vector<std::optional<Value>> cells(std::size_t{form_.m} * kCells);
    for (const ProductForm::RowGroup& group : form_.row_groups()) {
      const TensorWindow window = TensorWindow::at(address, kLaneGroup, kCells).lower_by(group.lane);
      memory(group.cta).will_read(window);
      for (unsigned i = 0; i < kLaneGroup * kCells; ++i)
        keep_copy(cells[group.row * kCells + i],
                  memory(group.cta).get(window.lane + i / kCells, window.column + i % kCells, 32));
    }
    const unsigned width = encoded_bits(form_.a.type);
    return fields_of(cells, 0, 32 / width, width);
  }

  /// The scales of line i are in lane i % 32 of each warp's lanes, and in column i / 32.
  [[nodiscard]] std::vector<Value> scales(bool of_a, std::uint32_t address, unsigned per_line) const {
    // CUTLASS leaves the number of the first byte in the top two bits.
    address &= low_mask(30);
    const unsigned lines = of_a ? form_.m / form_.ctas : form_.columns();
    std::vector<std::optional<Value>> cells(of_a ? form_.m : form_.n);
    for (unsigned cta = 0; cta < form_.ctas; ++cta) {
      const TensorWindow window = TensorWindow::at(address, kTensorLanes, (lines + kWarpSize - 1) / kWarpSize);
      memory(cta).will_read(window);
      for (unsigned lane = 0; lane < kTensorLanes; lane += kWarpSize) {
        const unsigned first = lines * (of_a ? cta : form_.is_folded() ? lane / 64 : 0);
        for (unsigned i = 0; i < lines; ++i)
          keep_copy(cells[first + i], memory(cta).get(lane + i % kWarpSize, window.column + i / kWarpSize, 32));
      }
    }
    return fields_of(cells, (of_a ? form_.a : form_.b).first_scale, per_line, 8);
  }

 private:
  /// Each 16 bytes start with 16 elements, or with 32 of a kind that has only fp4.
  [[nodiscard]] std::vector<Value> unpacked(std::span<const Value> bytes, Type type) const {
    constexpr std::size_t kChunkBytes = 16;
    const std::size_t used = form_.depth / 2 * encoded_bits(type) / 8;
    std::vector<Value> elements;
    for (std::size_t first = 0; first < bytes.size(); first += kChunkBytes) {
      std::ranges::copy(unpack_fields(cta_.values, bytes.subspan(first, used), encoded_bits(type)),
                        std::back_inserter(elements));
    }
    return elements;
  }

  void keep_copy(std::optional<Value>& kept, const Value& copy) const {
    if (kept && *kept != copy)
      cta_.give_up(access_.strand, "copies of A or of scale factors in tensor memory that are not the same");
    kept = copy;
  }

  [[nodiscard]] std::vector<Value> fields_of(std::span<const std::optional<Value>> cells, unsigned first,
                                             unsigned count, unsigned width) const {
    std::vector<Value> fields;
    fields.reserve(cells.size() * count);
    for (const std::optional<Value>& cell : cells) {
      for (unsigned i = first; i < first + count; ++i)
        fields.push_back(cta_.values.extract(cell.value_or(Value{}), 32, i * width, width));
    }
    return fields;
  }

  Cta& cta_;
  const AsyncAccess& access_;
  const ProductForm& form_;
  unsigned first_rank_;
};

struct TensorProduct {
  ProductKind kind;
  TensorAddress sums;
  std::optional<TensorAddress> a_address;
  Slot a_descriptor;
  Slot b_descriptor;
  Slot form_bits;
  std::vector<TensorAddress> scales;  ///< of A and of B, or none
  std::vector<Slot> disabled_lanes;
  Slot keeps_sums;
  MatrixStamps stamps;

  [[nodiscard]] ProductForm checked_form(Cta& cta, Strand strand) const {
    const auto form = ProductForm::of(kind, cta.number_in(strand, form_bits, "an instruction descriptor"));
    if (!form || (a_address && form->a.is_transposed))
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
    TensorOrder& order = TensorCores::of(cta).order;
    const std::uint64_t manner = static_cast<std::uint64_t>(kind.name) << 20U | form.m << 10U | form.n;
    order.start(TensorOperation::Kind::multiply, strand, self.clock, manner << 32U | address);

    const AsyncAccess access{cta, strand, order.current().agent, self.clock, AccessKind::tcgen05};
    const FactorReader reader(access, form);
    const std::vector<Value> a = a_address ? reader.from_tensor_memory(a_address->in(cta, strand))
                                           : reader.from_shared_memory(form.a, form.m, a_descriptor);
    const std::vector<Value> b = reader.from_shared_memory(form.b, form.n, b_descriptor);
    std::array<std::vector<Value>, 2> bytes;
    for (std::size_t i = 0; i < scales.size(); ++i)
      bytes.at(i) = reader.scales(i == 0, scales[i].in(cta, strand), kind.scales_per_line);

    const auto add_each = [&, width = bit_size(form.sum)](const auto& add) {
      for (const ProductForm::RowGroup& group : form.row_groups()) {
        TensorMemory& memory = reader.memory(group.cta);
        const TensorWindow window = TensorWindow::at(address, kLaneGroup, form.columns()).lower_by(group.lane);
        memory.will_write(window);
        for (unsigned n = 0; n < window.columns; ++n) {
          for (unsigned i = 0; i < kLaneGroup; ++i) {
            const Value sum = keeps ? memory.get(window.lane + i, window.column + n, width) : Value{};
            memory.set(window.lane + i, window.column + n, width,
                       add(sum, group.row + i, group.half * window.columns + n));
          }
        }
      }
    };
    if (!is_float(form.sum))
      return add_each(ByteDot(cta.values, a, form.a.type, b, form.b.type, form.depth, {.saturates = form.saturates}));
    add_each(FloatDot(cta, strand, {a, form.a.type, bytes[0], form.scale, form.a.is_negated},
                      {b, form.b.type, bytes[1], form.scale, form.b.is_negated}, form.depth, form.sum, stamps));
  }
};

ProductKind take_product_kind(Decoder& d) {
  using enum Modifier;
  const unsigned ctas = take_cta_group(d);
  if (d.take(sp)) throw NotModelled{};
  if (!d.take(block_scale)) return {d.require_any({kind_f16, kind_tf32, kind_f8f6f4, kind_i8}), ctas};
  const Modifier name = d.require_any({kind_mxf8f6f4, kind_mxf4, kind_mxf4nvf4});
  const unsigned by_32 = name == kind_mxf8f6f4 ? 1 : 2;
  const auto per_line =
      d.take_from<unsigned>({{scale_vec_1x, 1}, {scale_vec_2x, 2}, {scale_vec_4x, 4}, {block32, by_32}, {block16, 4}});
  return {name, ctas, per_line.value_or(by_32)};
}

}  // namespace

void decode_tensor_product(Decoder& d) {
  TensorProduct product{.kind = take_product_kind(d), .sums = TensorAddress(d, 0), .stamps = {d.emit.placed({})}};
  d.expect_operands(5, 7);
  if (d.operand(1).kind == ptx::Operand::Kind::address) {
    product.a_address.emplace(d, 1);
  } else {
    product.a_descriptor = d.source(1, bit_type(64));
  }
  product.b_descriptor = d.source(2, bit_type(64));
  product.form_bits = d.source(3, kWord);
  std::size_t next = 4;
  if (product.kind.scales_per_line != 0) {
    while (product.scales.size() < 2) product.scales.emplace_back(d, next++);
  } else if (d.operand(next).kind == ptx::Operand::Kind::vector) {
    for (const ptx::Operand& mask : d.elements(next++, std::size_t{4} * product.kind.ctas))
      product.disabled_lanes.push_back(d.source(mask, kWord));
  }
  product.keeps_sums = d.source(next++, kPredicate);
  if (next < d.operand_count() && d.immediate(next) != 0)
    throw NotModelled{"a tcgen05.mma that scales its accumulator"};
  for_each_strand(d.emit, product);
}

}  // namespace kerneq::exec
