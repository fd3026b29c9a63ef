// PTX ISA, "mbarrier".
#include <algorithm>
#include <array>

#include "exec/instructions/asynchronous.h"

namespace kerneq::exec {
namespace {

constexpr std::string_view kMbarrierOperand = "an operand of an mbarrier";

/// A wait may say "not yet" at any time. That can be ignored if all that then happens is another try.
bool is_polled(const Decoder& d) {
  const std::span code(d.kernel.code);
  const auto here = static_cast<std::size_t>(&d.instruction - code.data());
  const auto is_idle = [&](const ptx::Instruction& instruction) {
    constexpr std::array kIdle{"mov", "selp", "setp", "not", "cvt", "cvta", "nanosleep", "bra"};
    return &instruction == &d.instruction || std::ranges::find(kIdle, instruction.opcode) != kIdle.end();
  };
  for (std::size_t last = here; last < code.size() && is_idle(code[last]); ++last) {
    if (code[last].opcode != "bra" || code[last].operands.empty()) continue;
    const auto first = static_cast<std::size_t>(code[last].operands[0].value);
    if (first <= here) return std::ranges::all_of(code.subspan(first, here - first), is_idle);
  }
  return false;
}

void decode_mbarrier_wait(Decoder& d, const Address& address) {
  d.take("acquire");
  d.expect_operands(3, 4);  // a fourth is a hint of how long to try
  const bool is_parity = d.take("parity");
  const auto parity = [is_parity, phase = d.source(2, {.width = is_parity ? 32U : 64U})](Cta& cta, Lane lane,
                                                                                         Mbarriers::Key key) {
    return cta.mbarriers.parity_of(lane, key, number_in(cta, lane, phase, kMbarrierOperand), is_parity);
  };
  if (is_polled(d)) {
    d.emit.add(action::Wait{[=](Cta& cta, Lane lane) {
      const Mbarriers::Key key = mbarrier_at(cta, lane, address);
      return cta.mbarriers.test(lane, key, parity(cta, lane, key));
    }});
    return d.result(d.emit.constant(1, 1));
  }
  d.emit.assume(
      "where an mbarrier is tried outside a plain loop, the kernel does the same however many tries fail; the first "
      "was made to fail wherever it can");
  const Slot answer = d.emit.temporary(1);
  const auto attempt = [=](Cta& cta, Lane lane) {
    const Mbarriers::Key key = mbarrier_at(cta, lane, address);
    const auto succeeds = cta.mbarriers.attempt(lane, key, parity(cta, lane, key));
    if (succeeds) cta.registers.set(answer, lane, {*succeeds ? 1U : 0U});
    return succeeds.has_value();
  };
  d.emit.add(action::Wait{.is_over = attempt, .may_give_up = true});
  d.result(answer);
}

void decode_mbarrier_arrival(Decoder& d, const Address& address, bool drops_out) {
  d.take("release");
  const bool may_complete = !d.take("noComplete");
  const bool expects = d.take("expect_tx");
  d.expect_operands(expects ? 3 : 2, 3);
  const Slot amount = d.operand_count() > 2 ? d.source(2, kWord) : d.emit.constant(32, 1);
  d.result(d.emit.compute(64, [=](Cta& cta, Lanes lanes, Slot out) {
    for (const Lane lane : lanes) {
      const Mbarriers::Key key = mbarrier_at(cta, lane, address);
      const std::uint64_t number = number_in(cta, lane, amount, kMbarrierOperand);
      if (expects) cta.mbarriers.expect_bytes(lane, key, number);
      cta.registers.set(out, lane, {cta.mbarriers.arrive(lane, key, expects ? 1 : number, drops_out, may_complete)});
    }
  }));
}

}  // namespace

void decode_mbarrier(Decoder& d) {
  const std::string_view operation =
      d.take_any({"init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "expect_tx", "complete_tx"});
  d.take_any({"cta", "cluster"});
  if (operation.empty() || !d.take("b64")) throw NotModelled{};
  const bool has_result = operation.starts_with("arrive") || operation.ends_with("wait");
  const Address address = d.address(has_result ? 1 : 0, d.take_space(), 8, Deed::wait);
  if (operation.starts_with("arrive")) return decode_mbarrier_arrival(d, address, operation == "arrive_drop");
  if (has_result) return decode_mbarrier_wait(d, address);
  if (operation == "inval") {
    return for_each_lane(d.emit, [=](Cta& cta, Lane lane) {
      const Mbarriers::Key key = mbarrier_at(cta, lane, address);
      cta.mbarriers.invalidate(lane, key);
      cta.memory.remove_mbarrier(key.first, key.second);
    });
  }
  if (operation != "init") d.take("relaxed");
  const auto change = operation == "init"        ? &Mbarriers::initialize
                      : operation == "expect_tx" ? &Mbarriers::expect_bytes
                                                 : &Mbarriers::complete_bytes;
  for_each_lane(d.emit, [=, amount = d.source(1, kWord)](Cta& cta, Lane lane) {
    const Mbarriers::Key key = mbarrier_at(cta, lane, address);
    if (change == &Mbarriers::initialize) cta.memory.add_mbarrier(lane, key.first, key.second);
    (cta.mbarriers.*change)(lane, key, number_in(cta, lane, amount, kMbarrierOperand));
  });
}

}  // namespace kerneq::exec
