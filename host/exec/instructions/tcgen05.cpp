// PTX ISA, "Tensor Memory Allocation and Management Instructions" and "TensorCore 5th Generation Specialized
// Synchronization Operations", and the choice among the `tcgen05` instructions.
#include "exec/instructions/tcgen05.h"

#include <algorithm>
#include <array>

#include "exec/instructions/access.h"
#include "exec/instructions/matrix.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

void decode_tensor_allocation(Decoder& d) {
  const unsigned ctas = take_cta_group(d);
  d.require(bit_type(32));
  const Address result = d.address(0, d.take_space(), 4, AccessKind::tcgen05);
  const Slot columns = d.source(1, kWord);
  const Slot address = d.emit.temporary(32);
  d.emit.assume("no kernel depends on which columns tcgen05.alloc gives, unless its shared memory fills half an SM");
  with_whole_warp(d, [=](Cta& cta, const Warp& warp) {
    const std::uint64_t wanted = number_of_warp(cta, warp, columns);
    const unsigned other = first_of_group(cta, warp.strands[0], ctas) + 1 - cta.rank_of(warp.strands[0]) % 2;
    TensorMemory* const peer = ctas == 2 ? &TensorCores::of(cta).memories[other] : nullptr;
    const unsigned first = start_in_warp(cta, warp, TensorOperation::Kind::allocate).allocate(wanted, peer);
    for (const Strand strand : warp.strands) cta.registers.set(address, strand, {first});
  });
  emit_store(d.emit, result, {address});
}

void decode_tensor_release(Decoder& d) {
  static_cast<void>(take_cta_group(d));
  d.require(bit_type(32));
  with_whole_warp(d, [address = d.source(0, kWord), columns = d.source(1, kWord)](Cta& cta, const Warp& warp) {
    start_in_warp(cta, warp, TensorOperation::Kind::free)
        .free(number_of_warp(cta, warp, address), number_of_warp(cta, warp, columns));
  });
}

void decode_end_of_allocations(Decoder& d) {
  static_cast<void>(take_cta_group(d));
  with_whole_warp(d,
                  [](Cta& cta, const Warp& warp) { TensorCores::memory_of(cta, warp.strands[0]).stop_allocating(); });
}

void decode_tensor_commit(Decoder& d) {
  static_cast<void>(take_cta_group(d));
  d.require(Modifier::arrive_one, bit_type(64));
  const bool multicasts = d.take(Modifier::multicast);
  const Address address = d.address(0, d.take_space(), 8, AccessKind::wait);
  d.expect_operands(multicasts ? 2 : 1);
  const auto receivers = multicasts ? std::optional(d.source(1, bit_type(16))) : std::nullopt;
  for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
    const Pointee place = pointee_of(cta, strand, address);
    const Agent core = TensorCores::of(cta).order.core(cta.states[strand].thread);
    cta.copies.start(core);
    for (const unsigned rank :
         receivers ? ranks_in(cta, strand, *receivers) : std::vector{cta.plan.layout[place.allocation].rank})
      cta.mbarriers.arrive_after(strand, mbarrier_at(cta, strand, in_rank(cta, place, rank)), core, true);
  });
}

bool is_relaxed_arrival(const ptx::Instruction& instruction) {
  return instruction.has(Modifier::relaxed) && instruction.has(Modifier::arrive) &&
         instruction.opcode == Opcode::mbarrier;
}

void decode_tensor_order(Decoder& d, Modifier operation) {
  d.drop({Modifier::sync, Modifier::aligned});
  if (operation == Modifier::fence_before_sync && std::ranges::any_of(d.kernel.code, is_relaxed_arrival))
    throw NotModelled{"a tcgen05.fence in a kernel with relaxed arrivals at mbarriers"};
  d.emit.add(action::Compute{[operation](Cta& cta, Strands strands, Slot /*out*/) {
    TensorOrder& order = TensorCores::of(cta).order;
    if (operation == Modifier::fence_before_sync) return order.fence_before_sync(strands);
    if (operation == Modifier::fence_after_sync) return order.fence_after_sync(strands);
    order.wait(strands, operation == Modifier::wait_ld ? TensorOperation::Kind::load : TensorOperation::Kind::store);
  }});
}

void decode_tcgen05(Decoder& d) {
  using enum Modifier;
  const Modifier operation = d.require_any({alloc, dealloc, relinquish_alloc_permit, ld, st, cp, mma, commit, wait_ld,
                                            wait_st, fence_before_sync, fence_after_sync});
  if (const auto fences = TensorOrder::Fences::of(d.kernel); operation == alloc && !fences.needs_before) {
    d.emit.assume(std::string("what has been waited for needs no tcgen05.fence") +
                  (fences.needs_after ? "::before_thread_sync" : "") + ", which CUTLASS and Triton leave out");
  }
  switch (operation) {
    case alloc: return decode_tensor_allocation(d);
    case dealloc: return decode_tensor_release(d);
    case relinquish_alloc_permit: return decode_end_of_allocations(d);
    case ld:
    case st: return decode_tensor_load_or_store(d, operation == st);
    case cp: return decode_tensor_copy(d);
    case mma: return decode_tensor_product(d);
    case commit: return decode_tensor_commit(d);
    default: return decode_tensor_order(d, operation);
  }
}

}  // namespace

TensorAddress::TensorAddress(Decoder& d, std::size_t position) {
  const Address brackets = d.address(position, std::nullopt, 4, AccessKind::tcgen05);
  base = brackets.base;
  offset = brackets.offset;
}

std::uint32_t TensorAddress::in(Cta& cta, Strand strand) const {
  return static_cast<std::uint32_t>(cta.number_in(strand, base, "an address in tensor memory") + offset);
}

unsigned take_cta_group(Decoder& d) {
  return d.require_any({Modifier::cta_group_1, Modifier::cta_group_2}) == Modifier::cta_group_2 ? 2 : 1;
}

unsigned first_of_group(Cta& cta, Strand strand, unsigned ctas) {
  if (cta.cluster.size % ctas != 0) cta.give_up(strand, "an instruction for pairs of CTAs in a cluster of an odd size");
  return cta.rank_of(strand) / ctas * ctas;
}

std::uint64_t number_of_warp(Cta& cta, const Warp& warp, Slot slot) {
  constexpr std::string_view kWhat = "an operand of a tcgen05 instruction";
  const std::uint64_t first = cta.number_in(warp.strands[0], slot, kWhat);
  for (const Strand strand : warp.strands) {
    if (cta.number_in(strand, slot, kWhat) != first)
      cta.give_up(strand, "an operand of a tcgen05 instruction that differs in a warp, which PTX leaves undefined");
  }
  return first;
}

TensorMemory& start_in_warp(Cta& cta, const Warp& warp, TensorOperation::Kind kind) {
  std::array<Clock, kWarpSize> clocks;
  std::ranges::transform(warp.strands, clocks.begin(), [&](Strand strand) { return cta.sole_state(strand).clock; });
  TensorCores::of(cta).order.start(kind, warp.strands[0], Clock::meet(clocks));
  return TensorCores::memory_of(cta, warp.strands[0]);
}

Family tensor_memory_family() {
  return {"[Tensor memory](blackwell.md)",
          {{Opcode::tcgen05, decode_tcgen05}},
          "[Several rare forms](blackwell.md#what-is-not-modelled)."};
}

}  // namespace kerneq::exec
