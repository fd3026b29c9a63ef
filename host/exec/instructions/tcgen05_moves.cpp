// PTX ISA, "tcgen05.ld", "tcgen05.st" and "tcgen05.cp".
#include <fmt/core.h>

#include "exec/instructions/descriptors.h"
#include "exec/instructions/matrix.h"
#include "exec/instructions/tcgen05.h"

namespace kerneq::exec {
namespace {

/// A load or a store of one warp (PTX ISA, "Matrix Fragments" of tcgen05).
struct WarpTransfer {
  Modifier shape;
  TensorAddress address;
  std::vector<Slot> registers;
  bool is_store = false;
  unsigned parts = 1;        ///< of a register: 2 if its halves are in neighbouring columns
  unsigned second_half = 0;  ///< for `.16x32bx2`: the column at which threads 16 to 31 start

  /// The lane and the column of one of a thread's registers, if it were in one part.
  [[nodiscard]] std::pair<unsigned, unsigned> position(unsigned thread, unsigned i) const {
    switch (shape) {
      case Modifier::shape_16x64b: return {thread / 4 + thread % 2 * 8, thread / 2 % 2 + 2 * i};
      case Modifier::shape_16x128b: return {thread / 4 + i % 2 * 8, thread % 4 + i / 2 * 4};
      case Modifier::shape_16x256b: return {thread / 4 + i / 2 % 2 * 8, thread % 4 * 2 + i % 2 + i / 4 * 8};
      case Modifier::shape_16x32bx2: return {thread % 16, i};
      default: return {thread, i};
    }
  }

  static void check_lanes(Cta& cta, Strand strand, const TensorWindow& window) {
    const unsigned warp = cta.cluster.within_cta(cta.states[strand].thread) / kWarpSize;
    const unsigned first = warp % (kTensorLanes / kWarpSize) * kWarpSize;
    if (window.lane < first || window.lane + window.lanes > first + kWarpSize) {
      const std::string what =
          fmt::format("warp {} can reach only lanes {} to {} of tensor memory, and not {} to {}", warp, first,
                      first + kWarpSize - 1, window.lane, window.lane + window.lanes - 1);
      cta.fail(Path::always, cta.fault(FaultCategory::out_of_bounds, strand, AccessKind::tcgen05, what));
    }
    if (window.lane % kLaneGroup != 0) cta.give_up(strand, "a lane of tensor memory that is no multiple of 16");
  }

  void move(Cta& cta, TensorMemory& memory, Strand strand, Slot reg, unsigned lane, unsigned column) const {
    Values& values = cta.values;
    if (is_store) {
      const unsigned width = 32 / parts;
      for (unsigned part = 0; part < parts; ++part)
        memory.set(lane, column + part, width, values.extract(cta.registers[reg][strand], 32, part * width, width));
    } else if (parts == 1) {
      cta.registers.set(reg, strand, memory.get(lane, column, 32));
    } else {
      const Value low = values.settled(memory.get(lane, column, 16));
      cta.registers.set(reg, strand, values.concat(values.settled(memory.get(lane, column + 1, 16)), 16, low, 16));
    }
  }

  void operator()(Cta& cta, const Warp& warp) const {
    const auto count = static_cast<unsigned>(registers.size());
    const auto start = static_cast<std::uint32_t>(number_of_warp(cta, warp, address.base) + address.offset);
    const auto [last_lane, last_column] = position(kWarpSize - 1, count - 1);
    const TensorWindow window = TensorWindow::at(start, last_lane + 1, (last_column + 1) * parts);
    check_lanes(cta, warp.strands[0], window);
    TensorMemory& memory =
        start_in_warp(cta, warp, is_store ? TensorOperation::Kind::store : TensorOperation::Kind::load);
    const auto touch = is_store ? &TensorMemory::will_write : &TensorMemory::will_read;
    (memory.*touch)(window);
    if (second_half != 0) (memory.*touch)({window.lane, window.column + second_half, window.lanes, window.columns});
    for (unsigned i = 0; i < count; ++i) {
      for (unsigned thread = 0; thread < kWarpSize; ++thread) {
        const auto [lane, column] = position(thread, i);
        move(cta, memory, warp.strands[thread], registers[i], window.lane + lane,
             window.column + column * parts + thread / 16 * second_half);
      }
    }
  }
};

/// Rows of shared memory go to lanes, some of them to several. In a pair, each CTA copies its own.
struct TensorCopy {
  unsigned ctas = 1;
  TensorAddress target;
  Slot descriptor;
  SharedMatrix source;
  bool pairs_neighbours = false;  ///< so that warps 0 and 1 get the same rows, and not 0 and 2

  void operator()(Cta& cta, Strand strand) const {
    const StrandState& self = cta.sole_state(strand);
    TensorCores& cores = TensorCores::of(cta);
    cores.order.start(TensorOperation::Kind::copy, strand, self.clock);
    const AsyncAccess access{cta, strand, cores.order.current().agent, self.clock, AccessKind::tcgen05};
    const TensorWindow window = TensorWindow::at(target.in(cta, strand), kTensorLanes, source.depth);
    const unsigned first = first_of_group(cta, strand, ctas);
    for (unsigned rank = first; rank < first + ctas; ++rank) {
      const std::vector<Value> words =
          source.load(access, rank, MatrixDescriptor::of_tcgen05(cta, strand, descriptor), 0);
      cores.memories[rank].will_write(window);
      for (unsigned lane = 0; lane < kTensorLanes; ++lane) {
        const unsigned row = pairs_neighbours ? lane / 64 * kWarpSize + lane % kWarpSize : lane % source.lines;
        for (unsigned i = 0; i < window.columns; ++i)
          cores.memories[rank].set(lane, window.column + i, 32, words[row * source.depth + i]);
      }
    }
  }
};

}  // namespace

void decode_tensor_load_or_store(Decoder& d, bool is_store) {
  using enum Modifier;
  const Modifier layout = d.require_any({shape_32x32b, shape_16x64b, shape_16x128b, shape_16x256b, shape_16x32bx2});
  const auto repeats =
      d.take_from<unsigned>({{x1, 1}, {x2, 2}, {x4, 4}, {x8, 8}, {x16, 16}, {x32, 32}, {x64, 64}, {x128, 128}});
  if (!repeats) throw NotModelled{};
  const unsigned parts = d.take(is_store ? unpack_16b : pack_16b) ? 2 : 1;
  d.require(bit_type(32));
  d.drop({sync, aligned});
  const bool is_split = layout == shape_16x32bx2;
  d.expect_operands(is_split ? 3 : 2);

  WarpTransfer transfer{layout, TensorAddress(d, is_store ? 0 : 1), {}, is_store, parts};
  const unsigned count = *repeats * (layout == shape_16x256b ? 4 : layout == shape_16x128b ? 2 : 1);
  for (const ptx::Operand& reg : d.elements(is_store ? d.operand_count() - 1 : 0, count)) {
    transfer.registers.push_back(is_store ? d.source(reg, bit_type(32)) : d.slot_of(reg));
    if (transfer.registers.back().width != 32) d.malformed("needs registers of 32 bits");
  }
  if (is_split) {
    const std::uint64_t offset = d.immediate(is_store ? 1 : 2);
    if (offset >= kTensorColumns || (is_store && offset < std::uint64_t{count} * parts))
      throw NotModelled{"a tcgen05.ld or tcgen05.st whose two halves overlap, or are in different lanes"};
    transfer.second_half = static_cast<unsigned>(offset);
  }
  with_whole_warp(d, transfer);
}

void decode_tensor_copy(Decoder& d) {
  using enum Modifier;
  const unsigned ctas = take_cta_group(d);
  const Modifier size = d.require_any({shape_128x256b, shape_128x128b, shape_64x128b, shape_32x128b});
  const unsigned rows = size == shape_32x128b ? 32 : size == shape_64x128b ? 64 : kTensorLanes;
  if (rows == 32) d.require(warpx4);
  const bool pairs_neighbours = rows == 64 && d.require_any({warpx2_02_13, warpx2_01_23}) == warpx2_01_23;
  d.expect_operands(2);
  for_each_strand(d.emit, TensorCopy{ctas,
                                     TensorAddress(d, 0),
                                     d.source(1, bit_type(64)),
                                     {rows, size == shape_128x256b ? 8U : 4U, 4},
                                     pairs_neighbours});
}

}  // namespace kerneq::exec
