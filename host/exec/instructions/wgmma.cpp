// PTX ISA, "Asynchronous Warpgroup Level Matrix Multiply-Accumulate Instructions".
//
// A product is made at once, by an agent of the warpgroup. Each warp has 16 rows of A and of the sums, as it would for
// `mma`, and a write must be ordered before every thread that needs it. Races on registers are the business of `Watch`.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "exec/instructions/asynchronous.h"
#include "exec/instructions/descriptors.h"
#include "exec/instructions/matrix.h"
#include "exec/instructions/scaled.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

constexpr unsigned kProductRows = 64;
constexpr unsigned kRowsOfWarp = 16;

struct WideOperand {
  OperandType type;
  SharedMatrix matrix;
  std::optional<Slot> descriptor;
  bool is_negated = false;
};

struct WideProduct {
  WideOperand a;
  WideOperand b;
  Fragment held_a;
  std::vector<Slot> a_elements;  ///< if A is in registers
  Fragment held_sums;
  std::vector<Slot> sums;
  Slot keeps_sums;
  IntegerDot dot;
  MatrixStamps stamps;

  /// Calls `visit(slot, strand, row, column)` on each element.
  template <class Visit>
  static void for_each_held(const Warpgroup& group, const Fragment& fragment, std::span<const Slot> slots,
                            Visit visit) {
    for (unsigned element = 0; element < slots.size(); ++element) {
      for (unsigned place = 0; place < kWarpSize; ++place) {
        const auto [row, column] = fragment.position(place, element);
        for (unsigned warp = 0; warp < Warpgroup::kWarps; ++warp)
          visit(slots[element], group.strands[warp * kWarpSize + place], warp * kRowsOfWarp + row, column);
      }
    }
  }

  static std::uint64_t common_number(Cta& cta, const Warpgroup& group, Slot slot) {
    const View view = cta.registers[slot];
    const std::uint64_t first = cta.number_in(group.strands[0], slot, "an operand of a wgmma");
    for (const Strand strand : group.strands) {
      if (view[strand] != view[group.strands[0]] && cta.number_in(strand, slot, "an operand of a wgmma") != first)
        cta.give_up(strand, "a wgmma whose descriptors or scale differ within its warpgroup");
    }
    return first;
  }

  static MatrixDescriptor common_descriptor(Cta& cta, const Warpgroup& group, Slot slot) {
    return MatrixDescriptor::of_wgmma(cta, group.strands[0], common_number(cta, group, slot));
  }

  [[nodiscard]] std::vector<Value> elements_of_a(Cta& cta, const Warpgroup& group, Agent agent) const {
    const std::size_t depth = a.matrix.depth;
    std::vector<Value> elements(kProductRows * depth);
    for_each_held(group, held_a, a_elements, [&](Slot slot, Strand strand, unsigned row, unsigned k) {
      elements[row * depth + k] = cta.registers[slot][strand];
    });
    if (!a.descriptor) return elements;
    const MatrixDescriptor descriptor = common_descriptor(cta, group, *a.descriptor);
    for (unsigned warp = 0; warp < Warpgroup::kWarps; ++warp) {
      const AsyncAccess access{cta, group.strands[std::size_t{warp} * kWarpSize], agent, group.clock_of_warp(warp),
                               AccessKind::multiply};
      std::ranges::copy(a.matrix.load(access, cta.rank_of(access.strand), descriptor, warp * kRowsOfWarp),
                        &elements[depth * warp * kRowsOfWarp]);
    }
    return elements;
  }

  void operator()(Cta& cta, Strand strand) const {
    const Agent thread = cta.sole_state(strand).thread;
    if (thread / kWarpgroupSize >= cta.warpgroups.size())
      cta.give_up(strand, "a wgmma in a warpgroup that is not whole");
    Warpgroup& group = cta.warpgroups[thread / kWarpgroupSize];
    if (!group.arrive(cta, strand)) return;
    const Agent agent = cta.agents().multiplier(thread);
    const std::vector<Value> left = elements_of_a(cta, group, agent);
    const std::vector<Value> right =
        b.matrix.load({cta, group.strands[0], agent, group.common_clock(), AccessKind::multiply}, cta.rank_of(strand),
                      common_descriptor(cta, group, b.descriptor.value_or(Slot{})), 0);
    const auto add_each = [&, keeps = common_number(cta, group, keeps_sums) != 0](const auto& add) {
      for_each_held(group, held_sums, sums, [&](Slot slot, Strand holder, unsigned row, unsigned column) {
        cta.registers.set(slot, holder, add(keeps ? cta.registers[slot][holder] : Value{}, row, column));
      });
    };
    if (a.type.is_float()) {
      add_each(FloatDot(cta, strand, {.elements = left, .format = a.type.format, .is_negated = a.is_negated},
                        {.elements = right, .format = b.type.format, .is_negated = b.is_negated}, a.matrix.depth,
                        held_sums.type.format, stamps));
    } else {
      add_each(ByteDot(cta.values, left, a.type.element(), right, b.type.element(), a.matrix.depth, dot));
    }
    group.issued_until = ++cta.now;
  }
};

bool is_wide_product(OperandType sum, OperandType a, OperandType b, MatrixShape shape) {
  constexpr unsigned kLineBits = 256;
  if (shape.m != kProductRows || shape.n > 256 || shape.n % 8 != 0 || a.width != b.width || a.width < 8 ||
      a.width > 32 || shape.k != kLineBits / a.width || a.count != 1 || b.count != 1)
    return false;
  if (!sum.is_float()) return sum.width == 32 && a.width == 8 && !a.is_float() && !b.is_float();
  return a.is_float() && b.is_float() && (sum.format == Type::f32 || sum.format == Type::f16) &&
         (a.width == 8 || a.format == b.format);
}

/// The immediates after scale-d: the signs of floats, and the transpositions of halves that are in shared memory.
void read_immediates(Decoder& d, WideOperand& a, WideOperand& b) {
  const bool has_signs = a.type.is_float();
  const std::size_t transpositions = a.type.width != 16 ? 0 : a.descriptor ? 2 : 1;
  std::size_t next = 4;
  d.expect_operands(next + (has_signs ? 2 : 0) + transpositions);
  const auto is_next = [&](std::int64_t yes, std::int64_t no) {
    const auto given = static_cast<std::int64_t>(d.immediate(next++));
    if (given != yes && given != no) d.malformed(fmt::format("needs {} or {} as operand {}", no, yes, next));
    return given == yes;
  };
  a.is_negated = has_signs && is_next(-1, 1);
  b.is_negated = has_signs && is_next(-1, 1);
  a.matrix.is_transposed = transpositions == 2 && is_next(1, 0);
  b.matrix.is_transposed = transpositions > 0 && is_next(1, 0);
}

void decode_wide_product(Decoder& d) {
  d.require(Modifier::shape);
  const MatrixShape shape = d.instruction.shape;
  const std::array types{take_matrix_type(d), take_matrix_type(d), take_matrix_type(d)};
  if (d.take(Modifier::sp) || !is_wide_product(types[0], types[1], types[2], shape)) throw NotModelled{};
  const IntegerDot dot{.saturates = !types[0].is_float() && d.take(Modifier::satfinite)};
  const MatrixShape of_warp{kRowsOfWarp, shape.n, shape.k};
  const bool has_predicate = d.operand(3).kind == ptx::Operand::Kind::reg;
  WideProduct product{.a = {types[1], {kRowsOfWarp, shape.k, types[1].width / 8}},
                      .b = {types[2], {shape.n, shape.k, types[2].width / 8}, d.source(2, {.width = 64})},
                      .held_a = {Fragment::Operand::a, of_warp, types[1]},
                      .held_sums = {Fragment::Operand::accumulator, of_warp, types[0]},
                      .keeps_sums = d.source(3, has_predicate ? kPredicate : kWord),
                      .dot = dot,
                      .stamps = {d.emit.placed({})}};
  if (d.operand(1).kind == ptx::Operand::Kind::vector) {
    product.a_elements = product.held_a.unpack(d, d.elements(1, product.held_a.registers()));
  } else {
    product.a.descriptor = d.source(1, {.width = 64});
  }
  read_immediates(d, product.a, product.b);

  // Sums that fill their registers are added to in place.
  const std::span registers = d.elements(0, product.held_sums.registers());
  for (const ptx::Operand& reg : registers) {
    if (d.slot_of(reg).width != 32) d.malformed("needs accumulators of 32 bits");
  }
  product.sums = product.held_sums.unpack(d, registers);
  for_each_strand(d.emit, product);
  d.emit.add(action::Wait{[](Cta& cta, Strand strand) {
    const Agent thread = cta.states[strand].thread;
    return !cta.warpgroups[thread / kWarpgroupSize].holds_up(thread);
  }});
  if (types[0].width < 32) product.held_sums.pack(d, product.sums, registers);
}

void decode_wgmma(Decoder& d) {
  constexpr auto kQueue = Copies::Queue::products;
  d.drop({Modifier::sync, Modifier::aligned});
  const Modifier operation =
      d.require_any({Modifier::mma_async, Modifier::fence, Modifier::commit_group, Modifier::wait_group});
  if (operation == Modifier::mma_async) return decode_wide_product(d);
  const std::uint64_t pending = operation == Modifier::wait_group ? d.immediate(0) : 0;
  for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
    StrandState& self = cta.sole_state(strand);
    const Agent group = self.thread / kWarpgroupSize;
    if (group >= cta.warpgroups.size()) return;
    if (operation == Modifier::commit_group) cta.copies.commit(kQueue, self.thread, cta.warpgroups[group].issued_until);
    if (operation == Modifier::wait_group) cta.copies.wait(kQueue, self, pending, cta.agents().multiplier(self.thread));
  });
}

}  // namespace

Family warpgroup_family() {
  return {"Warpgroup products",
          {{Opcode::wgmma, decode_wgmma}},
          "Sparse and single-bit forms, a descriptor with a base offset."};
}

}  // namespace kerneq::exec
