// PTX ISA, "Comparison and Selection Instructions".
#include "exec/instructions/float.h"
#include "exec/instructions/integer.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

using ptx::kEqual, ptx::kGreater, ptx::kLess, ptx::kUnordered;
using term::Op;

Slot compare_over_reals(Emitter& emit, Outcomes outcomes, FloatMode mode, Slot x, Slot y) {
  if (mode.flushes) {
    for (Slot* operand : {&x, &y}) *operand = emit.stamped({.format = mode.format, .flushes = true}, *operand);
  }
  const auto holds = [&](Op op, Slot a, Slot b) { return emit.compare_reals(op, mode.format, a, b); };
  const auto either_is_nan = [&] {
    return emit.word(Op::word_or, is_nan(emit, mode.format, x), is_nan(emit, mode.format, y));
  };
  switch (outcomes) {
    case kEqual: return holds(Op::equal, x, y);
    case kLess: return holds(Op::less, x, y);
    case kLess | kEqual: return holds(Op::less_equal, x, y);
    case kGreater: return holds(Op::less, y, x);
    case kGreater | kEqual: return holds(Op::less_equal, y, x);
    case kUnordered: return either_is_nan();
    case kUnordered | kEqual: return emit.word(Op::word_or, holds(Op::equal, x, y), either_is_nan());
    default:
      return emit.complement(
          compare_over_reals(emit, outcomes ^ (kLess | kEqual | kGreater | kUnordered), {mode.format}, x, y));
  }
}

Slot compare_integers(Emitter& emit, Outcomes outcomes, bool is_signed, Slot x, Slot y) {
  if (outcomes == kEqual) return emit.word(Op::word_equal, x, y);
  if (outcomes == kLess) return is_less(emit, is_signed, x, y);
  if (outcomes == kGreater) return is_less(emit, is_signed, y, x);
  return emit.complement(compare_integers(emit, outcomes ^ (kLess | kEqual | kGreater), is_signed, x, y));
}

Modifier take_relation(Decoder& d, OperandType type) {
  using enum Modifier;
  if (type.is_float()) return d.require_any({eq, ne, lt, le, gt, ge, equ, neu, ltu, leu, gtu, geu, num, Modifier::nan});
  return d.require_any({eq, ne, lt, le, gt, ge, lo, ls, hi, hs});
}

/// What `setp` and `set` share: a relation on operands 1 and 2, which may be joined with a predicate.
class Comparison {
 public:
  Comparison(Decoder& d, OperandType type, CompareFloats compare)
      : d_(d), type_(type), compare_(compare), relation_(take_relation(d, type)) {
    using enum Modifier;
    connective_ = d.take_from<Op>({{and_, Op::word_and}, {or_, Op::word_or}, {xor_, Op::word_xor}});
    flushes_ = d.take(ftz);
    d.expect_operands(connective_ ? 4 : 3);
  }

  [[nodiscard]] Slot of_element(unsigned element) const {
    const Slot x = d_.emit.extract(d_.source(1, type_), element * type_.width, type_.width);
    const Slot y = d_.emit.extract(d_.source(2, type_), element * type_.width, type_.width);
    const Outcomes outcomes = ptx::outcomes_of(relation_);
    if (type_.is_float()) return compare_(d_.emit, outcomes, {.format = type_.format, .flushes = flushes_}, x, y);
    return compare_integers(d_.emit, outcomes, type_.is_signed() && !ptx::compares_unsigned(relation_), x, y);
  }
  [[nodiscard]] Slot joined(Slot truth) const {
    return connective_ ? d_.emit.word(*connective_, truth, d_.source(3, kPredicate)) : truth;
  }

 private:
  Decoder& d_;
  OperandType type_;
  CompareFloats compare_;
  Modifier relation_;
  std::optional<Op> connective_;
  bool flushes_ = false;
};

/// Whether the instruction is cuda_fp8.h's test for overflow, on the bits of a double that it goes on to round by hand.
/// That rounding would be taken at its word, while every other is the identity.
bool rounds_to_fp8(const Decoder& d, OperandType type) {
  if (type.is_float() || type.width != 64 || d.operand(2).kind != ptx::Operand::Kind::integer) return false;
  return std::ranges::any_of(std::array{464.0, 61440.0},
                             [&](double threshold) { return d.immediate(2) - encode(Type::f64, threshold) + 1 <= 2; });
}

void decode_set_predicate(Decoder& d, CompareFloats compare) {
  const OperandType type = d.take_type();
  const Comparison comparison(d, type, compare);
  if (rounds_to_fp8(d, type)) throw NotModelled{"a conversion to fp8 in software"};
  const Slot first = comparison.of_element(0);
  d.result_pair(comparison.joined(first), [&] {
    return comparison.joined(type.count == 2 ? comparison.of_element(1) : d.emit.complement(first));
  });
}

void decode_set(Decoder& d, CompareFloats compare) {
  const OperandType to = d.take_type();
  const OperandType from = d.take_type();
  const Comparison comparison(d, from, compare);
  const auto answer = [&](unsigned element) {
    const Slot truth = comparison.joined(comparison.of_element(element));
    if (!to.is_float()) return d.emit.resize(truth, to.total_width() / from.count, true);
    return d.emit.select_real(to.format, truth, d.emit.literal(to.format, 1), d.emit.literal(to.format, 0));
  };
  if (to.is_float() && to.count != from.count) throw NotModelled{};
  const Slot low = answer(0);
  d.result(from.count == 2 ? d.emit.concat(answer(1), low) : low);
}

void choose(Decoder& d, OperandType type, Slot condition) {
  const Slot then = d.source(1, type);
  const Slot otherwise = d.source(2, type);
  const bool is_real = type.is_float() && type.count == 1;
  d.result(is_real
               ? d.emit.stamped({.format = type.format}, d.emit.select_real(type.format, condition, then, otherwise))
               : d.emit.select(condition, then, otherwise));
}

void decode_select(Decoder& d) {
  const OperandType type = d.take_type();
  d.expect_operands(4);
  choose(d, type, d.source(3, kPredicate));
}

void decode_select_by_sign(Decoder& d, CompareFloats compare) {
  const bool flushes = d.take(Modifier::ftz);
  const OperandType type = d.take_type();
  const OperandType tested = d.take_type();
  d.expect_operands(4);
  const Slot x = d.source(3, tested);
  const Slot zero = d.emit.constant(x.width, 0);
  choose(d, type,
         tested.is_float() ? compare(d.emit, kGreater | kEqual, {.format = tested.format, .flushes = flushes}, x, zero)
                           : compare_integers(d.emit, kGreater | kEqual, true, x, zero));
}

}  // namespace

void decode_comparison(Decoder& d, CompareFloats compare) {
  if (d.instruction.opcode == Opcode::slct) return decode_select_by_sign(d, compare);
  return d.instruction.opcode == Opcode::set ? decode_set(d, compare) : decode_set_predicate(d, compare);
}

Family comparison_family() {
  const auto decode = [](Decoder& d) { decode_comparison(d, compare_over_reals); };
  return {"Comparison and selection",
          {{Opcode::setp, decode}, {Opcode::set, decode}, {Opcode::slct, decode}, {Opcode::selp, decode_select}}};
}

}  // namespace kerneq::exec
