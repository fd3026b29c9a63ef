#include "exec/protocol/swaps.h"

#include <algorithm>

#include "exec/instructions/access.h"
#include "exec/protocol/protocol.h"

namespace kerneq::exec {
namespace {

/// The exchange slot that carries the condition of an early exit to the attempt.
constexpr unsigned kExitSlot = 7;

Slot emit_guess(Emitter& emit, unsigned width) {
  return emit.compute(width, [](Cta& cta, Strands strands, Slot out) {
    for (const Strand strand : strands) cta.registers.set(out, strand, make_guess(cta, strand, out.width));
  });
}

void decode_load_of_guess(Decoder& d) {
  take_ordering(d);
  d.take(Modifier::nc);
  const auto space = d.take_space();
  const unsigned count = d.take_vector_size();
  const unsigned width = d.take_type().total_width();
  const Address address = d.address(1, space, count * width / 8, AccessKind::read);
  for_each_strand(d.emit, [address](Cta& cta, Strand strand) { cta.protocol->swaps.note_guess(strand, address); });
  for (const ptx::Operand& result : d.elements(0, count)) d.result(result, emit_guess(d.emit, width));
}

void decode_early_exit(Decoder& d, const Retry::Exit& exit) {
  d.take(Modifier::uni);
  const Slot taken = d.source(d.instruction.guard.value(), kPredicate);
  d.emit.copy(d.emit.exchange(kExitSlot, 1), exit.if_taken ? taken : d.emit.complement(taken));
  if (!exit.if_taken)
    d.emit.add(action::Branch{d.emit.constant(1, 1), true, ptx::branch_target(d.instruction).value()});
}

void decode_attempt(Decoder& d, const Retry& retry) {
  const bool within_cta = take_ordering(d).within_cta();
  const auto space = d.take_space();
  d.require(Modifier::cas);
  const OperandType type = d.take_type();
  if (type.integer_width() == 0 || d.slot_of(d.operand(0)).width != type.width) throw NotModelled{};
  const Swaps::Attempt attempt{d.address(1, space, type.width / 8, AccessKind::atomic), d.source(2, type),
                               d.source(3, type), within_cta};
  if (retry.kind == Retry::Kind::first_attempt) {
    for_each_strand(d.emit, [=](Cta& cta, Strand strand) { cta.protocol->swaps.put_off(strand, attempt, retry.loop); });
    return d.result(emit_guess(d.emit, type.width));
  }
  const Slot gives_up = retry.exit ? d.emit.exchange(kExitSlot, 1) : d.emit.constant(1, 0);
  for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
    cta.protocol->swaps.swap(strand, attempt, retry, cta.values.truth(cta.registers[gives_up][strand]));
  });
  d.result(attempt.guess);
}

}  // namespace

std::optional<Fence::Location> Swaps::locate(Strand strand, const Address& address) {
  std::optional<Fence::Location> found;
  const auto note = [&](const Targets& targets) {
    if (targets.index == nullptr) found = {targets.allocation, targets.each.front().offset, targets.drift};
  };
  cta_.addressing.resolve(address, Strands(&strand, 1), note, [](const Targets& /*targets*/) {});
  return found;
}

void Swaps::note_guess(Strand strand, const Address& address) {
  guessed_at_[{strand, cta_.instruction}] = locate(strand, address);
}

void Swaps::put_off(Strand strand, const Attempt& attempt, std::uint32_t loop) {
  put_off_[{strand, loop}] = {locate(strand, attempt.address), cta_.states[strand].path,
                              cta_.registers[attempt.guess][strand], cta_.registers[attempt.value][strand],
                              attempt.within_cta};
}

void Swaps::expect_put_off(Strand strand, std::uint32_t loop) {
  const auto earlier = put_off_.find(std::pair(strand, loop));
  if (earlier == put_off_.end() || earlier->second.path != cta_.states[strand].path)
    cta_.give_up(strand, "a branch on data between a compare-and-swap and its retries");
}

void Swaps::swap(Strand strand, const Attempt& attempt, const Retry& retry, term::TermId gives_up) {
  if (cta_.protocol->locks.any_held()) cta_.give_up(strand, "a compare-and-swap loop beside a lock");
  const unsigned width = attempt.guess.width;
  const Value guess = cta_.registers[attempt.guess][strand];
  const Value value = cta_.values.select(gives_up, guess, cta_.registers[attempt.value][strand], width);
  const auto is_here = [&](const std::optional<Fence::Location>& other) {
    return other && other == locate(strand, attempt.address);
  };
  if ((retry.exit || !retry.guess) && !is_here(guessed_at_[{strand, retry.loads.front()}]))
    cta_.give_up(strand, "a compare-and-swap loop that is not known to load its guess from the word that it swaps");
  const std::vector<Folded> update = fold(cta_, guess, value, width);
  if (const auto earlier = put_off_.extract(std::pair(strand, retry.attempt))) {
    const Earlier& first = earlier.mapped();
    if (!is_here(first.location) || first.within_cta != attempt.within_cta ||
        !makes_update(cta_, first.guess, first.value, width, update))
      cta_.give_up(strand, "a compare-and-swap whose retries are not known to make the same update of the same word");
  }
  const auto store = [&](const Targets& targets) {
    store_folded(cta_, targets, 0, update, {.within_cta = attempt.within_cta});
  };
  cta_.addressing.resolve(attempt.address, Strands(&strand, 1), store, store);
}

bool decode_update(Decoder& d, const Retry& retry) {
  const std::uint32_t position = d.position();
  const bool is_loop = retry.kind == Retry::Kind::update;
  if (position == retry.head && !is_loop)
    for_each_strand(d.emit,
                    [loop = retry.loop](Cta& cta, Strand strand) { cta.protocol->swaps.expect_put_off(strand, loop); });
  if (position == retry.head && retry.guess) {
    const Slot guess = d.slot_of(ptx::register_operand(*retry.guess));
    d.emit.copy(guess, emit_guess(d.emit, guess.width));
  }
  if (position == retry.attempt) {
    decode_attempt(d, retry);
  } else if (position == retry.test) {
    d.take_any({Modifier::eq, Modifier::ne});
    d.take_type();
    d.result(d.emit.constant(1, retry.test_on_success == is_loop ? 1 : 0));
  } else if (retry.exit && position == retry.exit->branch) {
    decode_early_exit(d, *retry.exit);
  } else if (std::ranges::count(retry.loads, position) != 0) {
    decode_load_of_guess(d);
  } else {
    return false;
  }
  return true;
}

}  // namespace kerneq::exec
