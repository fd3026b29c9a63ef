// PTX ISA, "Comparison and Selection Instructions".
#include "exec/instructions/float.h"
#include "exec/instructions/integer.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

using term::Op;

std::string_view take_relation(Decoder& d) {
  const std::string_view relation = d.take_any({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ",
                                                "neu", "ltu", "leu", "gtu", "geu", "num", "nan"});
  if (relation.empty()) throw NotModelled{};
  return relation;
}

Slot compare_floats(Emitter& emit, std::string_view relation, Type format, Slot x, Slot y) {
  const auto holds = [&](Op op, Slot a, Slot b) { return emit.compare_reals(op, format, a, b); };
  const auto either_is_nan = [&] { return emit.word(Op::word_or, is_nan(emit, format, x), is_nan(emit, format, y)); };
  if (relation == "eq") return holds(Op::equal, x, y);
  if (relation == "lt") return holds(Op::less, x, y);
  if (relation == "le") return holds(Op::less_equal, x, y);
  if (relation == "gt") return holds(Op::less, y, x);
  if (relation == "ge") return holds(Op::less_equal, y, x);
  if (relation == "nan") return either_is_nan();
  if (relation == "equ") return emit.word(Op::word_or, holds(Op::equal, x, y), either_is_nan());
  for (const auto& [name, opposite] : {std::pair{"ne", "equ"},
                                       {"neu", "eq"},
                                       {"ltu", "ge"},
                                       {"leu", "gt"},
                                       {"gtu", "le"},
                                       {"geu", "lt"},
                                       {"num", "nan"}}) {
    if (relation == name) return emit.complement(compare_floats(emit, opposite, format, x, y));
  }
  throw NotModelled{};
}

Slot compare_integers(Emitter& emit, std::string_view relation, bool is_signed, Slot x, Slot y) {
  if (relation == "eq") return emit.word(Op::word_equal, x, y);
  if (relation == "lt" || relation == "lo") return is_less(emit, is_signed && relation == "lt", x, y);
  if (relation == "gt" || relation == "hi") return is_less(emit, is_signed && relation == "gt", y, x);
  for (const auto& [name, opposite] : {std::pair{"ne", "eq"}, {"ge", "lt"}, {"le", "gt"}, {"hs", "lo"}, {"ls", "hi"}}) {
    if (relation == name) return emit.complement(compare_integers(emit, opposite, is_signed, x, y));
  }
  throw NotModelled{};
}

/// What `setp` and `set` share: a relation on operands 1 and 2, which may be joined with a predicate.
class Comparison {
 public:
  Comparison(Decoder& d, OperandType type)
      : d_(d), type_(type), relation_(take_relation(d)), connective_(d.take_any({"and", "or", "xor"})) {
    flushes_ = d.take("ftz");
    d.expect_operands(connective_.empty() ? 3 : 4);
  }

  [[nodiscard]] Slot of_element(unsigned element) const {
    const auto operand = [&](std::size_t i) {
      const Slot slot = d_.emit.extract(d_.source(i, type_), element * type_.width, type_.width);
      return flushes_ && type_.is_float() ? d_.emit.stamped({.format = type_.format, .flushes = true}, slot) : slot;
    };
    const Slot x = operand(1);
    const Slot y = operand(2);
    return type_.is_float() ? compare_floats(d_.emit, relation_, type_.format, x, y)
                            : compare_integers(d_.emit, relation_, type_.is_signed(), x, y);
  }
  [[nodiscard]] Slot joined(Slot truth) const {
    if (connective_.empty()) return truth;
    const Op op = connective_ == "and" ? Op::word_and : connective_ == "or" ? Op::word_or : Op::word_xor;
    return d_.emit.word(op, truth, d_.source(3, kPredicate));
  }

 private:
  Decoder& d_;
  OperandType type_;
  std::string_view relation_;
  std::string_view connective_;
  bool flushes_ = false;
};

/// Whether the instruction is cuda_fp8.h's test for overflow, on the bits of a double that it goes on to round by hand.
/// That rounding would be taken at its word, while every other is the identity.
bool rounds_to_fp8(const Decoder& d, OperandType type) {
  if (type.is_float() || type.width != 64 || d.operand(2).kind != ptx::Operand::Kind::integer) return false;
  return std::ranges::any_of(std::array{464.0, 61440.0},
                             [&](double threshold) { return d.immediate(2) - encode(Type::f64, threshold) + 1 <= 2; });
}

void decode_set_predicate(Decoder& d) {
  const OperandType type = d.take_type();
  const Comparison comparison(d, type);
  if (rounds_to_fp8(d, type)) throw NotModelled{"a conversion to fp8 in software"};
  const Slot first = comparison.of_element(0);
  d.result_pair(comparison.joined(first), [&] {
    return comparison.joined(type.count == 2 ? comparison.of_element(1) : d.emit.complement(first));
  });
}

void decode_set(Decoder& d) {
  const OperandType to = d.take_type();
  const OperandType from = d.take_type();
  const Comparison comparison(d, from);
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

void decode_select_by_sign(Decoder& d) {
  const bool flushes = d.take("ftz");
  const OperandType type = d.take_type();
  const OperandType tested = d.take_type();
  d.expect_operands(4);
  Slot x = d.source(3, tested);
  if (flushes && tested.is_float()) x = d.emit.stamped({.format = tested.format, .flushes = true}, x);
  const Slot zero = d.emit.constant(x.width, 0);
  choose(d, type,
         tested.is_float() ? compare_floats(d.emit, "ge", tested.format, x, zero)
                           : compare_integers(d.emit, "ge", true, x, zero));
}

}  // namespace

Family comparison_family() {
  return {
      "Comparison and selection",
      {{"setp", decode_set_predicate}, {"set", decode_set}, {"selp", decode_select}, {"slct", decode_select_by_sign}}};
}

}  // namespace kerneq::exec
