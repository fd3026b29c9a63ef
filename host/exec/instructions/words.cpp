// The primitives on bits and integers.
#include <algorithm>
#include <bit>

#include "exec/cta/cta.h"
#include "exec/instructions/drift_rules.h"
#include "exec/instructions/emitter.h"
#include "exec/instructions/placement.h"
#include "term/bounds.h"
#include "term/ops.h"
#include "term/word_values.h"

namespace kerneq::exec {
namespace {

using term::Op;

/// The allocation that the result points into. Compilers do subtract one array's address from another's.
AllocationId origin(Op op, const Value& x, const Value& y, unsigned width) {
  constexpr AllocationId kNone{};
  const AllocationId a = x.tag.allocation;
  const AllocationId b = y.tag.allocation;
  if (a == kNone && b == kNone) return kNone;
  if (a != kNone && b != kNone)
    return op == Op::word_subtract && a == b && a != kAnyAllocation ? kNone : kAnyAllocation;
  const Value& other = a == kNone ? x : y;
  const bool reaches_top = other.is_concrete() && other.bits >> (width - 1) != 0;
  switch (op) {
    case Op::word_add:
    case Op::word_or: return a == kNone ? b : a;
    case Op::word_xor: return reaches_top ? kAnyAllocation : a == kNone ? b : a;
    case Op::word_and: return !reaches_top ? kNone : a == kNone ? b : a;
    case Op::word_subtract: return b == kNone ? a : kAnyAllocation;
    default: return term::is_comparison(op) ? kNone : kAnyAllocation;
  }
}

template <Op op>
void compute_concrete(Strands strands, unsigned width, View x, View y, std::uint64_t* out) {
  for (const Strand strand : strands) out[strand] = term::word_result(op, width, x.bits(strand), y.bits(strand));
}

using ConcreteLoop = void (*)(Strands, unsigned, View, View, std::uint64_t*);

template <Op... ops>
ConcreteLoop loop_among(Op op) {
  ConcreteLoop found = nullptr;
  static_cast<void>(((op == ops && (found = compute_concrete<ops>)) || ...));
  return found;
}

ConcreteLoop concrete_loop(Op op) {
  using enum Op;
  return loop_among<word_add, word_subtract, word_multiply, word_and, word_or, word_xor, shift_left,
                    shift_right_unsigned, shift_right_signed, divide_unsigned, divide_signed, remainder_unsigned,
                    remainder_signed, word_equal, less_unsigned, less_signed>(op);
}

/// Guards that a symbolic word, with its drift, stays in a range. It pins one that may leave the range as it is.
void keep_within(Cta& cta, Strand strand, const Value& word, bool is_signed, const term::WordRange& room) {
  if (word.tag.drift == Drift::none) return;
  const term::WordRange range =
      term::range_of_word(cta.store(), word.term(), is_signed, cta.paths.premises(cta.states[strand].path));
  if (range.low < room.low || range.high > room.high) return cta.values.drifts().pin(word.tag.drift);
  cta.values.drifts().confine(word.tag.drift, room.low - range.low, room.high - range.high);
}

/// The drift of an operation with a symbolic operand. Sums and multiples carry theirs, so that an index from data can
/// be added to one that moves with the CTA.
Drift carried_drift(Cta& cta, Strands strands, Op op, View left, View right, unsigned width) {
  Drifts& drifts = cta.values.drifts();
  const Tag a = left.tag(strands.front());
  const Tag b = right.tag(strands.front());
  if (a.drift == Drift::none && b.drift == Drift::none) return Drift::none;

  const bool is_fixed = b.kind == Kind::concrete && b.drift == Drift::none;
  if (op == Op::word_and && is_fixed &&
      std::ranges::all_of(strands, [&](Strand strand) { return std::has_single_bit(right.bits(strand) + 1); })) {
    for (const Strand strand : strands) keep_within(cta, strand, left[strand], false, {0, right.bits(strand)});
    return a.drift;
  }
  // Compilers add with `or` where they know that low bits are clear.
  const auto is_below_drift = [&](Strand strand) {
    return std::bit_width(right.bits(strand)) <= drifts.zero_bits(a.drift);
  };
  if (op == Op::word_or && is_fixed && std::ranges::all_of(strands, is_below_drift)) return a.drift;
  const bool commutes = op == Op::word_multiply || op == Op::word_or || op == Op::word_and;
  if (commutes && a.kind == Kind::concrete && b.kind != Kind::concrete)
    return carried_drift(cta, strands, op, right, left, width);
  if (op == Op::word_add || op == Op::word_subtract || b.kind == Kind::concrete) {
    if (const auto drift = DriftRules(drifts, strands, width).linear(op, {left, a.drift}, {right, b.drift}))
      return *drift;
  }
  drifts.pin(a.drift);
  drifts.pin(b.drift);
  return Drift::none;
}

Value drifting(Cta& cta, const Value& value, Drift drift) {
  if (value.is_concrete() || value.tag.kind == Kind::word) return value.with(drift);
  cta.values.drifts().pin(drift);
  return value;
}

bool is_division(Op op) { return op >= Op::divide_unsigned && op <= Op::remainder_signed; }

/// Leaves a comparison of concrete words open, so that it may come out differently in each instance: see slices.h.
Value open_comparison(Cta& cta, Op op, unsigned width, const Value& x, const Value& y) {
  const Drift change =
      cta.values.drifts().make(atom::Operation{op, width, {x.bits, y.bits}, {x.tag.drift, y.tag.drift}});
  return Values::of_truth(cta.memory.origins().outcome(change, term::word_result(op, width, x.bits, y.bits) != 0));
}

/// The strands' operands have one tag each.
void compute_alike(Cta& cta, Strands strands, Slot out, Op op, ConcreteLoop loop, Slot x, Slot y) {
  const View left = cta.registers[x];
  const View right = cta.registers[y];
  const Value a = left[strands.front()];
  const Value b = right[strands.front()];
  const AllocationId allocation = origin(op, a, b, x.width);
  if (op != Op::word_add && op != Op::word_subtract &&
      (a.tag.allocation != AllocationId{} || b.tag.allocation != AllocationId{}))
    note_use_of_addresses(cta, strands, op, left, right, x.width);
  if (!a.is_concrete() || !b.is_concrete()) {
    const Drift drift = carried_drift(cta, strands, op, left, right, x.width);
    for (const Strand strand : strands) {
      Value result =
          cta.values.word_operation(op, left[strand].with(Drift::none), right[strand].with(Drift::none), x.width);
      if (!result.is_float()) result.tag.allocation = allocation;
      cta.registers.set(out, strand, drifting(cta, result, drift));
    }
    return;
  }
  Tag tag{.allocation = allocation};
  if (a.tag.drift != Drift::none || b.tag.drift != Drift::none) {
    Drifts& drifts = cta.values.drifts();
    if (drifts.division == Drifts::Division::by_thread) {
      if (term::is_comparison(op) && drifts.is_periodic(a.tag.drift) && drifts.is_periodic(b.tag.drift)) {
        return cta.registers.fill(out, strands, [&](Strand strand) {
          return open_comparison(cta, op, x.width, {left.bits(strand), a.tag}, {right.bits(strand), b.tag});
        });
      }
      if (is_division(op) && strands.size() > 1) {
        for (const Strand& strand : strands) compute_alike(cta, Strands(&strand, 1), out, op, loop, x, y);
        return;
      }
    }
    tag.drift = DriftRules(drifts, strands, x.width).result(op, {left, a.tag.drift}, {right, b.tag.drift});
  }
  loop(strands, x.width, left, right, cta.registers.open(out, strands, tag));
}

void extend_alike(Cta& cta, Strands strands, Slot out, Slot x, bool is_signed) {
  const View source = cta.registers[x];
  const Tag tag = source.tag(strands.front());
  if (tag.kind == Kind::concrete) {
    DriftRules(cta.values.drifts(), strands, x.width).forbid_wrap({source, tag.drift}, is_signed);
    const std::uint64_t sign = is_signed ? std::uint64_t{1} << (x.width - 1) : 0;
    const std::uint64_t mask = low_mask(out.width);
    std::uint64_t* bits = cta.registers.open(out, strands, tag);
    for (const Strand strand : strands) bits[strand] = ((source.bits(strand) ^ sign) - sign) & mask;
    return;
  }
  for (const Strand strand : strands) {
    const term::TermId word = cta.values.word(source[strand].with(Drift::none), x.width);
    keep_within(cta, strand, source[strand], is_signed, term::whole_range(x.width, is_signed));
    Value result = cta.values.of_word(is_signed ? cta.store().sign_extend(word, out.width)
                                                : cta.store().zero_extend(word, out.width));
    result.tag.allocation = tag.allocation;
    cta.registers.set(out, strand, drifting(cta, result, tag.drift));
  }
}

}  // namespace

Slot Emitter::word(Op op, Slot x, Slot y) {
  const unsigned width = term::is_comparison(op) ? 1 : x.width;
  if (const auto a = constant_bits(x), b = constant_bits(y); a && b)
    return constant(width, term::word_result(op, x.width, *a, *b));
  if (constant_bits(y) == 0U &&
      (op == Op::shift_left || op == Op::shift_right_unsigned || op == Op::shift_right_signed))
    return x;
  return compute(width, [op, x, y, loop = concrete_loop(op)](Cta& cta, Strands strands, Slot out) {
    cta.registers.for_each_alike(strands, x, y, [&](Strands alike) { compute_alike(cta, alike, out, op, loop, x, y); });
  });
}

Slot Emitter::extract(Slot x, unsigned first_bit, unsigned width) {
  if (width == x.width) return x;
  if (const auto bits = constant_bits(x)) return constant(width, *bits >> first_bit);
  return compute(width, [x, first_bit](Cta& cta, Strands strands, Slot out) {
    const View source = cta.registers[x];
    if (out.width < 32 && first_bit < 16 && source.tag(strands.front()).allocation != AllocationId{})
      note_use_of_low_bits(cta, source[strands.front()]);
    cta.registers.fill(
        out, strands, [&](Strand strand) { return cta.values.extract(source[strand], x.width, first_bit, out.width); });
  });
}

Slot Emitter::concat(Slot high, Slot low) {
  const unsigned width = high.width + low.width;
  if (const auto a = constant_bits(high), b = constant_bits(low); a && b) return constant(width, *a << low.width | *b);
  return compute(width, [high, low](Cta& cta, Strands strands, Slot out) {
    const View upper = cta.registers[high];
    const View lower = cta.registers[low];
    cta.registers.fill(out, strands, [&](Strand strand) {
      return cta.values.concat(upper[strand], high.width, lower[strand], low.width);
    });
  });
}

Slot Emitter::resize(Slot x, unsigned width, bool is_signed) {
  if (width <= x.width) return extract(x, 0, width);
  if (const auto bits = constant_bits(x)) return constant(width, is_signed ? sign_extend(*bits, x.width) : *bits);
  return compute(width, [x, is_signed](Cta& cta, Strands strands, Slot out) {
    cta.registers.for_each_alike(strands, x, x, [&](Strands alike) { extend_alike(cta, alike, out, x, is_signed); });
  });
}

Slot Emitter::select(Slot condition, Slot then, Slot otherwise) {
  if (const auto bits = constant_bits(condition)) return *bits != 0 ? then : otherwise;
  return compute(then.width, [condition, then, otherwise](Cta& cta, Strands strands, Slot out) {
    const View choices = cta.registers[condition];
    const View a = cta.registers[then];
    const View b = cta.registers[otherwise];
    cta.registers.fill(out, strands, [&](Strand strand) {
      const Value choice = choices[strand];
      if (choice.is_concrete()) return choice.bits != 0 ? a[strand] : b[strand];
      return cta.values.select(choice.term(), a[strand], b[strand], out.width);
    });
  });
}

Slot Emitter::undefined_if(Slot condition, Slot value, std::string what) {
  if (constant_bits(condition) == 0U) return value;
  return compute(value.width, [condition, value, what = std::move(what)](Cta& cta, Strands strands, Slot out) {
    const View conditions = cta.registers[condition];
    const View values = cta.registers[value];
    cta.registers.fill(out, strands, [&](Strand strand) {
      const term::TermId undefined = cta.values.truth(conditions[strand]);
      if (undefined == term::kFalse) return values[strand];
      return cta.marked(undefined, cta.fault(FaultCategory::unmodelled, strand, AccessKind::execute, what),
                        values[strand], out.width);
    });
  });
}

}  // namespace kerneq::exec
