// PTX ISA, "atom" and "red".
//
// An atomic whose result is unused only leaves its operand, which commutes with others of its kind. One that needs
// the old value reads it, and that value is marked if another atomic could have come first.
#include <algorithm>

#include "exec/instructions/access.h"
#include "exec/instructions/float_extrema.h"
#include "exec/instructions/table.h"
#include "exec/protocol/provenance.h"

namespace kerneq::exec {
namespace {

using term::Op;

/// The value to write, from the old one and the instruction's operands.
using Rule = Value (*)(Values&, const Value& old, const Value& b, const Value& c, unsigned width);

Value operand_itself(Values& /*values*/, const Value& /*old*/, const Value& b, const Value& /*c*/, unsigned /*width*/) {
  return b;
}

Value compare_and_swap(Values& values, const Value& old, const Value& b, const Value& c, unsigned width) {
  return values.select(values.truth(values.word_operation(Op::word_equal, old, b, width)), c, old, width);
}

Value increment(Values& values, const Value& old, const Value& limit, const Value& /*c*/, unsigned width) {
  const term::TermId is_below = values.truth(values.word_operation(Op::less_unsigned, old, limit, width));
  return values.select(is_below, values.word_operation(Op::word_add, old, {1}, width), {0}, width);
}

Value decrement(Values& values, const Value& old, const Value& limit, const Value& /*c*/, unsigned width) {
  const Value less = values.word_operation(Op::word_subtract, old, {1}, width);
  return values.select(values.truth(values.word_operation(Op::less_unsigned, less, limit, width)), less, limit, width);
}

struct Operation {
  Update::Op op;
  Rule rule = operand_itself;
};

Operation take_operation(Decoder& d) {
  using enum Modifier;
  constexpr auto kOther = Update::Op::other;
  const auto replaces = d.take_from<Operation>({{exch, {Update::Op::exchange}},
                                                {cas, {kOther, compare_and_swap}},
                                                {inc, {kOther, increment}},
                                                {dec, {kOther, decrement}}});
  return replaces ? *replaces : Operation{take_reduction(d)};
}

struct ReadModifyWrite {
  Address address;
  std::vector<Slot> operands;
  Slot replacement;
  std::vector<Slot> results;
  Update update;
  Rule rule;

  /// Strand by strand, since each must see what the one before it wrote.
  void operator()(Cta& cta, Strands strands, Slot written) const {
    for (const Strand& strand : strands) {
      const Strands alone(&strand, 1);
      load(cta, alone, address, results);
      if (rule == operand_itself) {
        store(cta, alone, address, operands, update);
        continue;
      }
      const auto own = [&](Slot slot) { return cta.registers[slot][strand]; };
      cta.registers.set(written, strand,
                        rule(cta.values, own(results[0]), own(operands[0]), own(replacement), written.width));
      store(cta, alone, address, std::span(&written, 1), update);
    }
  }
};

/// Whether it swaps in a function of a value that was loaded, and ignores a failure. It then loses an update whenever a
/// plain store would.
bool may_lose_update(const Decoder& d) {
  if (!d.instruction.has(Modifier::cas) || !d.instruction.result_is_dead || d.operand_count() < 4) return false;
  const std::vector<std::uint32_t> guesses = loads_behind(d.kernel, d.operand(2), By::copies);
  return !guesses.empty() && std::ranges::includes(loads_behind(d.kernel, d.operand(3), By::arithmetic), guesses);
}

template <bool has_result>
void decode_atomic(Decoder& d) {
  const ptx::Semantics ordering = take_ordering(d);
  const auto space = d.take_space();
  Operation operation = take_operation(d);
  d.take(Modifier::noftz);
  const unsigned count = d.take_vector_size();
  const OperandType type = d.take_type();
  const std::size_t first = has_result ? 1 : 0;
  const bool never_resets =
      operation.rule == increment && d.emit.constant_bits(d.source(first + 1, type)) == low_mask(type.width);
  if (never_resets) operation = {Update::Op::add};
  if (type.width < 16 || (operation.op == Update::Op::other && count > 1)) throw NotModelled{};

  Update update{operation.op};
  if (update.commutes()) update = reduction_of(operation.op, type.element());
  update.within_cta = ordering.within_cta();
  const Address address = d.address(first, space, count * type.total_width() / 8, AccessKind::atomic);
  std::vector<Slot> operands;
  for (const ptx::Operand& operand : d.elements(first + 1, count))
    operands.push_back(never_resets ? d.emit.constant(type.width, 1) : d.source(operand, type));

  if (type.is_float() && operation.op == Update::Op::add && d.emit.placed({})) {
    const auto stamped = [&](auto in) { return d.emit.stamped({term::Accuracy::atomic, type.format}, in[0]); };
    for (Slot& operand : operands) operand = d.on_elements(type, {&operand, 1}, stamped);
  }

  if (operation.op != Update::Op::other && (!has_result || d.instruction.result_is_dead)) {
    if (has_mirror(d.kernel, update)) {
      const auto run = [=](Cta& cta, Strands strands, Slot spare) {
        store_by_sign(cta, strands, address, operands.front(), update, spare);
      };
      return d.emit.add(action::Compute{run, d.emit.temporary(operands.front().width)});
    }
    return emit_store(d.emit, address, operands, update);
  }
  ReadModifyWrite run{address, operands, operation.rule == compare_and_swap ? d.source(first + 2, type) : operands[0],
                      {},      update,   operation.rule};
  if (may_lose_update(d)) {
    run.address.access_kind = AccessKind::write;
    run.update = {};
  }
  for (unsigned i = 0; i < count; ++i) run.results.push_back(d.emit.temporary(type.total_width()));
  static_cast<void>(d.emit.compute(type.total_width(), run));
  for (unsigned i = 0; has_result && i < count; ++i)
    d.result(d.elements(0, count)[i], run.results[i], type.is_signed());
}

}  // namespace

Family atomic_family() {
  return {"Atomics",
          {{Opcode::atom, decode_atomic<true>}, {Opcode::red, decode_atomic<false>}},
          "Atomics on 128 bits, and any use of the old value that is not one of the "
          "[protocols](between-ctas.md)."};
}

}  // namespace kerneq::exec
