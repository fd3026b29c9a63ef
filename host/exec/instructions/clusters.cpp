// PTX ISA, "barrier.cluster", "mapa", "getctarank", "st.async" and "red.async", and what fences mean for a cluster.
#include "exec/instructions/clusters.h"

#include <algorithm>

#include "exec/instructions/access.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

using term::Op;

Slot rank_bits(Emitter& emit, Slot address) {
  return emit.word(Op::word_and, address, low_mask(kRankBits) << kRankShift);
}

/// Any rank that the cluster does not have gives an address that is out of bounds.
void decode_map_address(Decoder& d) {
  Emitter& emit = d.emit;
  d.take(Modifier::shared_cluster);
  const OperandType type = d.take_type();
  d.expect_operands(3);
  const Slot size = emit.constant(32, d.cluster().size);
  const Slot wanted = d.source(2, kWord);
  const Slot rank = emit.select(emit.word(Op::less_unsigned, wanted, size), wanted, size);
  Slot address = d.source(1, type);
  if (d.cluster().size > 1) address = emit.word(Op::word_and, address, ~(low_mask(kRankBits) << kRankShift));
  d.result(emit.word(Op::word_add, address, emit.word(Op::shift_left, emit.resize(rank, type.width), kRankShift)));
}

void decode_rank_of_address(Decoder& d) {
  d.take(Modifier::shared_cluster);
  const OperandType type = d.take_type();
  d.expect_operands(2);
  if (d.cluster().size == 1) return d.result(d.emit.constant(32, 0));
  d.result(d.emit.resize(d.emit.word(Op::shift_right_unsigned, rank_bits(d.emit, d.source(1, type)), kRankShift), 32));
}

bool is_relaxed_arrival(const ptx::Instruction& instruction) {
  return instruction.has(Modifier::relaxed) && instruction.has_any({Modifier::arrive, Modifier::arrive_drop});
}

}  // namespace

Slot own_rank_bits(Decoder& d, unsigned width) {
  const auto of_thread = [cluster = d.cluster()](Agent thread) { return cluster.rank_of(thread) << kRankShift; };
  return d.emit.resize(by_thread(d.emit, of_thread), width);
}

Slot is_in_own_cta(Decoder& d, Slot address) {
  if (d.cluster().size == 1) return d.emit.constant(1, 1);
  return d.emit.word(Op::word_equal, rank_bits(d.emit, address), own_rank_bits(d, address.width));
}

void decode_cluster_barrier(Decoder& d) {
  d.take(Modifier::aligned);
  if (d.take(Modifier::wait)) {
    d.take(Modifier::acquire);
    return d.emit.add(action::Wait{[](Cta& cta, Strand strand) {
      cta.sole_state(strand, "a barrier of the cluster");
      return cta.cluster_barrier.wait(strand, cta.strands_of_thread);
    }});
  }
  d.require(Modifier::arrive);
  const bool releases = d.take_any({Modifier::release, Modifier::relaxed}) != Modifier::relaxed;
  for_each_strand(d.emit, [releases](Cta& cta, Strand strand) {
    cta.sole_state(strand, "a barrier of the cluster");
    cta.cluster_barrier.arrive(strand, releases);
  });
}

void emit_fence_in_cluster(Decoder& d) {
  const bool has_peers = d.cluster().size > 1;
  if (d.instruction.has(Modifier::mbarrier_init)) {
    if (!has_peers) return;
    d.emit.assume("a fence.mbarrier_init also serves mbarriers that its CTA initialises later, as CUTLASS has it");
    return for_each_strand(d.emit, [](Cta& cta, Strand strand) { cta.mbarriers.fence_initialization(strand); });
  }
  const ptx::Semantics fence(d.instruction);
  const bool is_wide = has_peers && !d.instruction.has(Modifier::cta);
  const bool is_kept = fence.releases && std::ranges::any_of(d.kernel.code, is_relaxed_arrival);
  if (!is_wide && !is_kept) return;
  for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
    Scopes& scopes = cta.memory.shadow().scopes();
    if (is_wide && fence.acquires) scopes.acquire(cta.states[strand]);
    if (is_wide && fence.releases) scopes.release(cta.states[strand]);
    if (is_kept) scopes.note_fence(cta.states[strand]);
  });
}

void decode_async_store(Decoder& d) {
  d.take_any({Modifier::weak, Modifier::relaxed});
  d.take(Modifier::cluster);
  d.require(Modifier::complete_bytes);
  const auto space = d.take_space();
  const auto op = d.instruction.opcode == Opcode::red ? take_reduction(d) : Update::Op::plain;
  const unsigned count = d.take_vector_size();
  const OperandType type = d.take_type();
  d.expect_operands(3);
  const Update update = op == Update::Op::plain ? Update{} : reduction_of(op, type.element());
  const unsigned bytes = type.total_width() / 8;
  Address address = d.address(0, space, count * bytes, AccessKind::copy);
  Address mbarrier = d.address(2, space, 8, AccessKind::wait);
  address.allowed = mbarrier.allowed = {Space::shared};
  std::vector<Slot> values;
  for (const ptx::Operand& value : d.elements(1, count)) values.push_back(d.source(value, type));

  for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
    const Pointee place = pointee_of(cta, strand, address);
    const Mbarriers::Key key = mbarrier_at(cta, strand, mbarrier);
    require_one_cta(cta, strand, place.allocation, key.first);
    const Delegate delegate{cta.mbarriers.copier(strand, key), &cta.states[strand].clock, std::nullopt};
    cta.copies.start(delegate.agent);
    const Target target{strand, Path::always, place.offset};
    const Targets targets{.allocation = place.allocation, .each = {&target, 1}, .delegate = &delegate};
    for (std::int64_t i = 0; i < count; ++i)
      cta.memory.store(targets, target, i * bytes, bytes, cta.registers[values[i]][strand], update, AccessKind::copy);
    cta.mbarriers.complete_bytes(strand, key, address.bytes, Mbarriers::Order::releases);
  });
}

void require_one_cta(Cta& cta, Strand strand, AllocationId written, AllocationId mbarrier, unsigned group) {
  if (cta.plan.layout[written].rank / group == cta.plan.layout[mbarrier].rank / group) return;
  cta.give_up(strand,
              "an asynchronous write whose mbarrier is in another CTA than its target, which PTX leaves undefined");
}

Family cluster_family() {
  return {"Clusters",
          {{Opcode::mapa, decode_map_address},
           {Opcode::getctarank, decode_rank_of_address},
           {Opcode::clusterlaunchcontrol, decode_launch_control}},
          "Flags, counters and locks in a launch with clusters of several CTAs; `st.async` and `red.async` to global "
          "memory."};
}

}  // namespace kerneq::exec
