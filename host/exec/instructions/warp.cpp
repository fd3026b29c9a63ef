// PTX ISA, "shfl.sync", "vote.sync", "match.sync" and "redux.sync". None of them orders memory.
#include <cmath>

#include "exec/instructions/access.h"
#include "exec/instructions/float.h"
#include "exec/instructions/sensitivity.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

using term::Op;

/// Puts an operand where the other threads will look for it, whichever instruction they are at.
Slot offer(Decoder& d, unsigned number, Slot value) {
  const Slot slot = d.emit.exchange(number, value.width);
  d.emit.copy(slot, value);
  return slot;
}

/// The member mask is the last operand.
void meet(Decoder& d, std::size_t operands, std::function<void(Cta&, const Warp&)> run) {
  d.require(Modifier::sync);
  d.expect_operands(operands);
  d.emit.add(action::Collective{d.source(operands - 1, kWord), d.instruction.spelling, false, std::move(run)});
}

void set_all(Cta& cta, const Warp& warp, Slot slot, const Value& value) {
  warp.for_each([&](unsigned /*place*/, Strand strand) { cta.registers.set(slot, strand, value); });
}

/// The lane to read, or none if that would be out of range.
std::optional<unsigned> shuffle_source(Modifier mode, int place, std::uint64_t b, std::uint64_t c) {
  const auto distance = static_cast<int>(b & 31U);
  const auto segment = static_cast<int>(c >> 8U & 31U);
  const int limit = (place & segment) | (static_cast<int>(c & 31U) & ~segment);
  const int source = mode == Modifier::up     ? place - distance
                     : mode == Modifier::down ? place + distance
                     : mode == Modifier::bfly ? place ^ distance
                                              : (place & segment) | (distance & ~segment);
  return (mode == Modifier::up ? source >= limit : source <= limit) ? std::optional(source) : std::nullopt;
}

void decode_shuffle(Decoder& d) {
  const Modifier mode = d.require_any({Modifier::up, Modifier::down, Modifier::bfly, Modifier::idx});
  d.require(bit_type(32));
  const Slot offered = offer(d, 0, d.source(1, {}));
  const Slot selector = offer(d, 1, d.source(2, kWord));
  const Slot range = offer(d, 2, d.source(3, kWord));
  const Slot received = d.emit.exchange(3, 32);
  const Slot in_range = d.emit.exchange(4, 1);
  meet(d, 5, [=](Cta& cta, const Warp& warp) {
    warp.for_each([&](unsigned place, Strand strand) {
      const std::uint64_t limits = cta.number_in(strand, range, "the width of a shuffle");
      const auto receive = [&](std::uint64_t b) {
        const auto source = shuffle_source(mode, static_cast<int>(place), b, limits);
        const unsigned from = source.value_or(place);
        const Value value = warp.has(from)
                                ? cta.values.settled(cta.registers[offered][warp.strands[from]])
                                : cta.marked(term::kTrue,
                                             cta.fault(FaultCategory::uninitialized, strand, AccessKind::execute,
                                                       "a shuffle from a lane that takes no part in it"),
                                             {}, 32);
        return std::pair(value, Value{source ? 1U : 0U});
      };
      const Value b = cta.registers[selector][strand];
      const auto known = cta.values.known_bits(b);
      if (!known) note_address(cta.values.store(), cta.values.word(b.with(Drift::none), 32));
      auto [value, valid] = receive(known.value_or(0));
      for (std::uint64_t other = 1; !known && other < kWarpSize; ++other) {
        const term::TermId chosen =
            cta.values.truth(cta.values.word_operation(Op::word_equal, cta.values.extract(b, 32, 0, 5), {other}, 5));
        const auto [its_value, its_valid] = receive(other);
        value = cta.values.select(chosen, its_value, value, 32);
        valid = cta.values.select(chosen, its_valid, valid, 1);
      }
      cta.registers.set(received, strand, value);
      cta.registers.set(in_range, strand, valid);
    });
  });
  d.result_pair(received, [&] { return in_range; });
}

/// A bit for each place in the warp, which is 0 for those that are absent.
template <class Bit>
Value ballot(Cta& cta, const Warp& warp, Bit bit) {
  const auto at = [&](unsigned place) { return warp.has(place) ? bit(warp.strands[place]) : Value{}; };
  Value bits = at(0);
  for (unsigned place = 1; place < kWarpSize; ++place) bits = cta.values.concat(at(place), 1, bits, place);
  return bits;
}

/// Combines the members' values from the lowest place up.
template <class Combine>
Value fold(const Warp& warp, const View& values, Combine combine) {
  std::optional<Value> total;
  warp.for_each(
      [&](unsigned /*place*/, Strand strand) { total = total ? combine(*total, values[strand]) : values[strand]; });
  return total.value_or(Value{});
}

void decode_vote(Decoder& d) {
  const Modifier mode = d.require_any({Modifier::all, Modifier::any, Modifier::uni, Modifier::ballot});
  const unsigned width = d.take_type().width;
  if (width != (mode == Modifier::ballot ? 32 : 1)) throw NotModelled{};
  const Slot vote = offer(d, 0, d.source(1, kPredicate));
  const Slot outcome = d.emit.exchange(1, width);
  meet(d, 3, [=](Cta& cta, const Warp& warp) {
    const View votes = cta.registers[vote];
    if (width == 32)
      return set_all(cta, warp, outcome, ballot(cta, warp, [&](Strand strand) { return votes[strand]; }));
    const auto logic = [&](Op op) {
      return [&cta, op](const Value& a, const Value& b) { return cta.values.word_operation(op, a, b, 1); };
    };
    const Value all = fold(warp, votes, logic(Op::word_and));
    const Value any = fold(warp, votes, logic(Op::word_or));
    const Value none = logic(Op::word_xor)(any, {1});
    set_all(cta, warp, outcome,
            mode == Modifier::all   ? all
            : mode == Modifier::any ? any
                                    : logic(Op::word_or)(all, none));
  });
  d.result(outcome);
}

void decode_match(Decoder& d) {
  const bool of_all = d.take_any({Modifier::any, Modifier::all}) == Modifier::all;
  const Slot offered = offer(d, 0, d.source(1, d.take_type()));
  const Slot mask = d.emit.exchange(1, 32);
  const Slot all_match = d.emit.exchange(2, 1);
  meet(d, 3, [=](Cta& cta, const Warp& warp) {
    const View values = cta.registers[offered];
    warp.for_each([&](unsigned /*place*/, Strand strand) {
      const Value alike = ballot(cta, warp, [&](Strand other) {
        return cta.values.word_operation(Op::word_equal, values[strand], values[other], offered.width);
      });
      const Value all = cta.values.word_operation(Op::word_equal, alike, {warp.present}, 32);
      cta.registers.set(mask, strand,
                        of_all ? cta.values.select(cta.values.truth(all), {warp.present}, {}, 32) : alike);
      cta.registers.set(all_match, strand, all);
    });
  });
  d.result_pair(mask, [&] { return all_match; });
}

void decode_reduce(Decoder& d) {
  const OperandType type = d.take_type();
  const Update update{take_reduction(d), type.element()};
  if (type.width != 32) throw NotModelled{};
  const bool of_magnitudes = type.is_float() && d.take(Modifier::abs);
  const bool keeps_nan = type.is_float() && d.take(Modifier::NaN);
  const Slot own = d.source(1, type);
  const Slot offered = offer(d, 0, of_magnitudes ? d.emit.real(Op::abs, {}, own) : own);
  const Slot outcome = d.emit.exchange(1, 32);
  const Slot has_nan = keeps_nan ? offer(d, 2, is_nan(d.emit, type.format, own)) : Slot{};
  meet(d, 3, [=](Cta& cta, const Warp& warp) {
    const auto combine = [&](const Value& a, const Value& b) { return cta.values.combine(update, a, b, 32); };
    set_all(cta, warp, outcome, fold(warp, cta.registers[offered], combine));
    const auto either = [&](const Value& a, const Value& b) { return cta.values.word_operation(Op::word_or, a, b, 1); };
    if (keeps_nan) set_all(cta, warp, has_nan, fold(warp, cta.registers[has_nan], either));
  });
  d.result(keeps_nan ? d.emit.select_real(type.format, has_nan, d.emit.literal(type.format, NAN), outcome) : outcome);
}

}  // namespace

Family warp_family() {
  return {"Warp-level operations",
          {{Opcode::shfl, decode_shuffle},
           {Opcode::vote, decode_vote},
           {Opcode::match, decode_match},
           {Opcode::redux, decode_reduce}}};
}

}  // namespace kerneq::exec
