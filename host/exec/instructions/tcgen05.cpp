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
  static_cast<void>(take_cta_group(d));
  d.require(bit_type(32));
  const Address result = d.address(0, d.take_space(), 4, AccessKind::write);
  const Slot columns = d.source(1, kWord);
  const Slot address = d.emit.temporary(32);
  d.emit.assume("no kernel depends on which columns tcgen05.alloc gives, unless its shared memory fills half an SM");
  with_whole_warp(d, [=](Cta& cta, const Warp& warp) {
    const std::uint64_t wanted = number_of_warp(cta, warp, columns);
    const unsigned first = start_in_warp(cta, warp, TensorOperation::Kind::allocate).memory.allocate(wanted);
    for (const Strand strand : warp.strands) cta.registers.set(address, strand, {first});
  });
  emit_store(d.emit, result, {address});
}

void decode_tensor_release(Decoder& d) {
  static_cast<void>(take_cta_group(d));
  d.require(bit_type(32));
  with_whole_warp(d, [address = d.source(0, kWord), columns = d.source(1, kWord)](Cta& cta, const Warp& warp) {
    start_in_warp(cta, warp, TensorOperation::Kind::free)
        .memory.free(number_of_warp(cta, warp, address), number_of_warp(cta, warp, columns));
  });
}

void decode_end_of_allocations(Decoder& d) {
  static_cast<void>(take_cta_group(d));
  with_whole_warp(d, [](Cta& cta, const Warp& /*warp*/) { TensorCores::of(cta).memory.stop_allocating(); });
}

void decode_tensor_commit(Decoder& d) {
  static_cast<void>(take_cta_group(d));
  d.require(Modifier::arrive_one, bit_type(64));
  const bool multicasts = d.take(Modifier::multicast);
  const Address address = d.address(0, d.take_space(), 8, AccessKind::wait);
  d.expect_operands(multicasts ? 2 : 1);
  const Slot receivers = multicasts ? d.source(1, bit_type(16)) : d.emit.constant(16, 1);
  for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
    if (cta.number_in(strand, receivers, "the mask of a multicast") != 1)
      cta.give_up(strand, "a multicast to other CTAs");
    const Agent core = TensorCores::of(cta).order.core(cta.sole_state(strand).thread);
    cta.copies.start(core);
    cta.mbarriers.arrive_after(strand, mbarrier_at(cta, strand, address), core, true);
  });
}

void decode_tensor_order(Decoder& d, Modifier operation) {
  d.drop({Modifier::sync, Modifier::aligned});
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
  d.require(Modifier::cta_group_1);
  return 1;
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

TensorCores& start_in_warp(Cta& cta, const Warp& warp, TensorOperation::Kind kind) {
  std::array<Clock, kWarpSize> clocks;
  std::ranges::transform(warp.strands, clocks.begin(), [&](Strand strand) { return cta.sole_state(strand).clock; });
  TensorCores& cores = TensorCores::of(cta);
  cores.order.start(kind, warp.strands[0], Clock::meet(clocks));
  return cores;
}

Family tensor_memory_family() {
  return {"[Tensor memory](blackwell.md)",
          {{Opcode::tcgen05, decode_tcgen05}},
          "[Several rare forms](blackwell.md#what-is-not-modelled)."};
}

}  // namespace kerneq::exec
