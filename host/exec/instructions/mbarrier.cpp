// PTX ISA, "mbarrier".
#include <algorithm>

#include "exec/instructions/asynchronous.h"

namespace kerneq::exec {
namespace {

constexpr std::string_view kMbarrierOperand = "an operand of an mbarrier";

/// A wait may say "not yet" at any time. That can be ignored if all that then happens is another try.
bool is_polled(const Decoder& d) {
  const std::span code(d.kernel.code);
  const std::size_t here = d.position();
  const auto is_idle = [&](const ptx::Instruction& instruction) {
    using enum Opcode;
    return &instruction == &d.instruction || instruction.is_any({mov, selp, setp, not_, cvt, cvta, nanosleep, bra});
  };
  for (std::size_t last = here; last < code.size() && is_idle(code[last]); ++last) {
    const auto first = ptx::branch_target(code[last]);
    if (first && *first <= here) return std::ranges::all_of(code.subspan(*first, here - *first), is_idle);
  }
  return false;
}

void decode_mbarrier_wait(Decoder& d, const Address& address) {
  d.take(Modifier::acquire);
  const auto acquire = [is_wide = d.instruction.has(Modifier::cluster)](Cta& cta, Strand strand, bool has_succeeded) {
    if (has_succeeded && is_wide) cta.memory.shadow().scopes().acquire(cta.states[strand]);
    return has_succeeded;
  };
  d.expect_operands(3, 4);  // a fourth is a hint of how long to try
  const bool is_parity = d.take(Modifier::parity);
  const auto parity = [is_parity, phase = d.source(2, {.width = is_parity ? 32U : 64U})](Cta& cta, Strand strand,
                                                                                         Mbarriers::Key key) {
    return cta.mbarriers.parity_of(strand, key, cta.number_in(strand, phase, kMbarrierOperand), is_parity);
  };
  if (is_polled(d)) {
    d.emit.add(action::Wait{[=](Cta& cta, Strand strand) {
      const Mbarriers::Key key = mbarrier_at(cta, strand, address);
      return acquire(cta, strand, cta.mbarriers.test(strand, key, parity(cta, strand, key)));
    }});
    return d.result(d.emit.constant(1, 1));
  }
  d.emit.assume(
      "where an mbarrier is tried outside a plain loop, the kernel does the same however many tries fail; the first "
      "was made to fail wherever it can");
  const Slot answer = d.emit.temporary(1);
  const auto attempt = [=](Cta& cta, Strand strand) {
    const Mbarriers::Key key = mbarrier_at(cta, strand, address);
    const auto succeeds = cta.mbarriers.attempt(strand, key, parity(cta, strand, key));
    if (succeeds) cta.registers.set(answer, strand, {acquire(cta, strand, *succeeds) ? 1U : 0U});
    return succeeds.has_value();
  };
  d.emit.add(action::Wait{.is_over = attempt, .may_give_up = true});
  d.result(answer);
}

void decode_mbarrier_arrival(Decoder& d, const Address& address, bool drops_out) {
  const bool releases = d.take_any({Modifier::release, Modifier::relaxed}) != Modifier::relaxed;
  const auto order = releases ? Mbarriers::Order::releases : Mbarriers::Order::relaxed;
  const bool is_wide = releases && d.instruction.has(Modifier::cluster);
  const bool may_complete = !d.take(Modifier::noComplete);
  const bool expects = d.take(Modifier::expect_tx);
  d.expect_operands(expects ? 3 : 2, 3);
  const Slot amount = d.operand_count() > 2 ? d.source(2, kWord) : d.emit.constant(32, 1);
  d.result(d.emit.compute(64, [=](Cta& cta, Strands strands, Slot out) {
    for (const Strand strand : strands) {
      const Mbarriers::Key key = mbarrier_at(cta, strand, address);
      const std::uint64_t number = cta.number_in(strand, amount, kMbarrierOperand);
      if (is_wide) cta.memory.shadow().scopes().release(cta.states[strand]);
      if (expects) cta.mbarriers.expect_bytes(strand, key, number);
      cta.registers.set(out, strand,
                        {cta.mbarriers.arrive(strand, key, expects ? 1 : number, drops_out, may_complete, order)});
    }
  }));
}

}  // namespace

void decode_mbarrier(Decoder& d) {
  using enum Modifier;
  const Modifier operation =
      d.require_any({init, inval, arrive, arrive_drop, test_wait, try_wait, expect_tx, complete_tx});
  d.take_any({Modifier::cta, cluster});
  d.require(bit_type(64));
  const bool arrives = operation == arrive || operation == arrive_drop;
  const bool has_result = arrives || operation == test_wait || operation == try_wait;
  Address address = d.address(has_result ? 1 : 0, d.take_space(), 8, AccessKind::wait);
  address.spans_cluster &= arrives || operation == expect_tx || operation == complete_tx;
  if (arrives) return decode_mbarrier_arrival(d, address, operation == arrive_drop);
  if (has_result) return decode_mbarrier_wait(d, address);
  if (operation == inval) {
    return for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
      const Mbarriers::Key key = mbarrier_at(cta, strand, address);
      cta.mbarriers.invalidate(strand, key);
      cta.memory.remove_mbarrier(key.first, key.second);
    });
  }
  if (operation != init) d.take(relaxed);
  for_each_strand(d.emit, [=, amount = d.source(1, kWord)](Cta& cta, Strand strand) {
    const Mbarriers::Key key = mbarrier_at(cta, strand, address);
    const std::uint64_t number = cta.number_in(strand, amount, kMbarrierOperand);
    if (operation == expect_tx) return cta.mbarriers.expect_bytes(strand, key, number);
    if (operation == complete_tx) return cta.mbarriers.complete_bytes(strand, key, number);
    cta.memory.add_mbarrier(strand, key.first, key.second);
    cta.mbarriers.initialize(strand, key, number);
  });
}

}  // namespace kerneq::exec
