// The primitives on floats.
//
// Rounding is the identity on terms. But a concrete float also keeps its machine value, which is what branches and
// conversions to integers see: `(int)(10 * 0.7f)` is 7, although the product is less. Where the rounding of a term may
// decide something discrete, the store is told, and the program is run again with its roundings kept.
#include <cmath>

#include "exec/cta/cta.h"
#include "exec/instructions/emitter.h"
#include "exec/instructions/machine_float.h"
#include "exec/instructions/sensitivity.h"
#include "term/shallow.h"

namespace kerneq::exec {
namespace {

using term::Op;
using term::TermId;

bool is_known(const Value& value) { return value.tag.kind == Kind::concrete || value.tag.kind == Kind::rounded; }

/// Of either sign.
bool is_zero(const Value& value, Type format) {
  return value.is_concrete() && (value.bits & ~(std::uint64_t{1} << (bit_size(format) - 1))) == 0;
}

Number machine_value(Values& values, const Value& value, Type format) {
  return decode(format, values.known_bits(value).value_or(0));
}

/// The result for known operands. `literals` says that none of them has been rounded.
template <class Exact>
Value folded(Values& values, Type format, std::optional<MachineResult> machine, bool literals, Exact exact) {
  if (machine && machine->exact && literals) return {machine->bits};
  return machine ? values.of_rounded(exact(), format, machine->bits) : values.of_real(exact(), format);
}

/// Where the machine's value of a term with no variables lies. It went through an approximate instruction, so it is not
/// known exactly, but `(int)log2f(n)` is still concrete unless it is a near thing.
std::optional<std::pair<Number, Number>> approximately(Values& values, TermId term, Type format) {
  constexpr int kBitsInDoubt = 7;
  const bool may_be_narrow = bit_size(format) < 32 || bit_size(values.narrowest_format()) < 32;
  if (may_be_narrow || values.has_rounded_arms() || values.store().arithmetic() != term::Arithmetic::exact)
    return std::nullopt;
  return term::range_of_constant(values.store(), term, std::ldexp(1.0L, kBitsInDoubt - precision(Type::f32)));
}

bool keeps_zeros(Values& values) { return values.store().arithmetic() == term::Arithmetic::machine; }

TermId to_integer(term::Store& store, Rounding rounding, TermId x) {
  const auto ceiling = [&] { return store.make(Op::negate, store.make(Op::floor, store.make(Op::negate, x))); };
  if (rounding == Rounding::up) return ceiling();
  const TermId below = store.make(rounding == Rounding::nearest ? Op::rint : Op::floor, x);
  if (rounding != Rounding::toward_zero || below == x) return below;
  const TermId above = ceiling();
  return store.select(store.make(Op::less, x, term::kZero), above, below);
}

Value add(Values& values, Type format, Value x, Value y) {
  const auto rank = [](const Value& value) {
    return value.tag.kind == Kind::sum ? 2 : value.tag.kind == Kind::product ? 0 : 1;
  };
  if (rank(y) > rank(x)) std::swap(x, y);
  if (y.tag.kind == Kind::product && y.tag.format == format)
    return values.accumulate(format, x, couple::first(y), couple::second(y));
  return values.accumulate(format, x, values.real(y, format), term::kOne);
}

/// The store's rules for infinities take every zero as +0: a divisor, and a quotient by -inf.
TermId signed_quotient(term::Store& store, TermId x, TermId y) {
  TermId quotient = store.make(Op::divide, x, y);
  if (const TermId is_minus = store.split(y).minus; is_minus != term::kFalse)
    quotient = store.select(is_minus, store.make(Op::negate, quotient), quotient);
  const term::Extended parts = store.split(x);
  const TermId is_infinite = store.either(parts.plus, parts.minus);
  if (is_infinite == term::kFalse || store.literal_value(y)) return quotient;
  const TermId inverse = store.make(Op::divide, term::kOne, y);
  return store.select(is_infinite, store.make(Op::multiply, x, inverse), quotient);
}

Value binary(Values& values, Op op, FloatMode mode, const Value& x, const Value& y) {
  const auto exact = [&] {
    const TermId left = values.real(x, mode.format);
    const TermId right = values.real(y, mode.format);
    // The one zero of a term is +0.
    if (op == Op::divide && y.is_concrete() && y.bits == std::uint64_t{1} << (bit_size(mode.format) - 1))
      return values.store().make(Op::negate, values.store().make(op, left, term::kZero));
    if (op == Op::divide && keeps_zeros(values)) return signed_quotient(values.store(), left, right);
    return values.store().make(op, left, right);
  };
  const bool is_sum = op == Op::add || op == Op::subtract;
  if (!is_known(x) || !is_known(y)) {
    if (is_sum) note_magic_constant(values, mode.format, x, y);
    if (is_sum) note_magic_constant(values, mode.format, y, x);
    // x - x is 0 only if both went through the same conversions.
    if (op == Op::subtract && values.real(x, mode.format) == values.real(y, mode.format)) values.store().note(kSettled);
    // 0 * x is 0 only if x has not overflowed.
    if (op == Op::multiply && (is_zero(x, mode.format) || is_zero(y, mode.format))) values.store().note(kSettled);
    return op == Op::add && !keeps_zeros(values) ? add(values, mode.format, x, y)
                                                 : values.of_result(exact(), mode.format);
  }
  const Number left = machine_value(values, x, mode.format);
  const Number right = machine_value(values, y, mode.format);
  const auto machine = machine_result(op, mode, left, right);
  // What is left when a magic constant is taken away again is the integer that it rounded to.
  if (machine && is_sum && term::is_magic(mode.format, left) && term::is_magic(mode.format, right))
    return {machine->bits};
  return folded(values, mode.format, machine, x.is_concrete() && y.is_concrete(), exact);
}

/// A product of two inputs is put off, since an unfused multiply-add has no other use for it.
inline Value multiply(Values& values, FloatMode mode, const Value& x, const Value& y) {
  const auto is_input = [&](const Value& value) {
    return value.tag == Tag::of(Kind::real, mode.format) && value.term().is_variable() && couple::admits(value.term());
  };
  if (is_input(x) && is_input(y)) return couple::make(Kind::product, mode.format, x.term(), y.term());
  return binary(values, Op::multiply, mode, x, y);
}

/// For when all three are known, or no zero may be dropped.
Value multiply_add_slowly(Values& values, FloatMode mode, const Value& x, const Value& y, const Value& z) {
  const auto exact = [&] {
    const TermId left = values.real(x, mode.format);
    const TermId product = values.store().make(Op::multiply, left, values.real(y, mode.format));
    return values.store().make(Op::add, product, values.real(z, mode.format));
  };
  if (!is_known(x) || !is_known(y) || !is_known(z)) return values.of_result(exact(), mode.format);
  const auto machine =
      machine_multiply_add(mode, machine_value(values, x, mode.format), machine_value(values, y, mode.format),
                           machine_value(values, z, mode.format));
  return folded(values, mode.format, machine, x.is_concrete() && y.is_concrete() && z.is_concrete(), exact);
}

/// The inner loop of most kernels: every strand adds a product of two terms to its accumulator. Returns false, having
/// done nothing, if the strands hold anything else.
bool accumulate_all(Cta& cta, Strands strands, Slot out, Type format, std::array<Slot, 3> in) {
  const View x = cta.registers[in[0]];
  const View y = cta.registers[in[1]];
  const View sums = cta.registers[in[2]];
  const Tag real = Tag::of(Kind::real, format);
  const Tag sum = Tag::of(Kind::sum, format);
  if (!sums.has_tag(strands, sum) || !x.has_tag(strands, real) || !y.has_tag(strands, real)) return false;
  std::uint64_t flags = 0;
  for (const Strand strand : strands) flags |= x.bits(strand) | y.bits(strand);
  if (TermId(flags).has(TermId::kNonFinite)) return false;

  Accumulators& accumulators = cta.values.accumulators();
  std::uint64_t* bits = cta.registers.open(out, strands, sum);
  for (const Strand strand : strands) {
    bits[strand] = static_cast<std::uint64_t>(
        accumulators.append(Accumulator(sums.bits(strand)), TermId(x.bits(strand)), TermId(y.bits(strand))));
  }
  return true;
}

/// An action that sets each strand to `each(values, operands...)`.
template <class Each, class... Slots>
Emitter::Compute per_strand(Each each, Slots... slots) {
  return [=](Cta& cta, Strands strands, Slot out) {
    [&](const auto... views) {
      cta.registers.fill(out, strands, [&](Strand strand) { return each(cta.values, views[strand]...); });
    }(cta.registers[slots]...);
  };
}

}  // namespace

Slot Emitter::real(Op op, FloatMode mode, Slot x) {
  const auto each = [op, mode](Values& values, const Value& a) {
    const auto exact = [&] { return values.store().make(op, values.real(a, mode.format)); };
    if (!is_known(a)) return values.of_result(exact(), mode.format);
    return folded(values, mode.format, machine_result(op, mode, machine_value(values, a, mode.format), 0),
                  a.is_concrete(), exact);
  };
  return compute(x.width, per_strand(each, x));
}

Slot Emitter::real(Op op, FloatMode mode, Slot x, Slot y) {
  const auto product = [=](Values& values, const Value& a, const Value& b) { return multiply(values, mode, a, b); };
  if (op == Op::multiply) return compute(x.width, per_strand(product, x, y));
  const auto each = [=](Values& values, const Value& a, const Value& b) {
    if (op == Op::add && a.tag.kind == Kind::sum && b.tag.kind == Kind::product && b.tag.format == mode.format)
      return values.accumulate(mode.format, a, couple::first(b), couple::second(b));
    return binary(values, op, mode, a, b);
  };
  return compute(x.width, per_strand(each, x, y));
}

Slot Emitter::multiply_add(FloatMode mode, Slot x, Slot y, Slot z) {
  const auto each = [mode](Values& values, const Value& a, const Value& b, const Value& c) {
    if ((is_known(c) && is_known(a) && is_known(b)) || keeps_zeros(values))
      return multiply_add_slowly(values, mode, a, b, c);
    if (is_zero(a, mode.format) || is_zero(b, mode.format)) values.store().note(kSettled);
    if (is_known(c)) note_magic_constant(values, mode.format, c, is_known(a) ? b : a);
    const TermId left = values.real(a, mode.format);
    return values.accumulate(mode.format, c, left, values.real(b, mode.format));
  };
  return compute(x.width, [=, by_strand = per_strand(each, x, y, z)](Cta& cta, Strands strands, Slot out) {
    if (!accumulate_all(cta, strands, out, mode.format, {x, y, z})) by_strand(cta, strands, out);
  });
}

Slot Emitter::stamped(term::Stamp stamp, Slot x) {
  const std::optional<term::Stamp> own = placed(stamp);
  if (!own) return x;
  const auto each = [stamp = *own](Values& values, const Value& a) {
    // A known value has its machine value with it.
    return is_known(a) && stamp.accuracy < term::Accuracy::tf32 ? a : values.stamped(a, stamp);
  };
  return compute(x.width, per_strand(each, x));
}

Slot Emitter::compare_reals(Op op, Type format, Slot x, Slot y) {
  const auto each = [op, format](Values& values, const Value& a, const Value& b) {
    if (is_known(a) && is_known(b)) {
      const Number left = machine_value(values, a, format);
      const Number right = machine_value(values, b, format);
      return Value{(op == Op::less ? left < right : op == Op::less_equal ? left <= right : left == right) ? 1U : 0U};
    }
    const auto as_held = [&](const Value& value) {
      return values.real(value.tag.kind == Kind::rounded ? Value{values.known_bits(value).value_or(0)} : value, format);
    };
    const TermId left = as_held(a);
    const TermId right = as_held(b);
    note_compared(values, left, right, format);
    const auto x = approximately(values, left, format);
    const auto y = x ? approximately(values, right, format) : std::nullopt;
    if (x && y && (x->second < y->first || y->second < x->first))
      return Value{op != Op::equal && x->second < y->first ? 1U : 0U};
    const TermId holds = values.store().make(op, left, right);
    if (holds == term::kTrue || holds == term::kFalse || left.has(TermId::kNonFinite) || right.has(TermId::kNonFinite))
      note_settled(values, op, left, right);
    return Values::of_truth(holds);
  };
  return compute(1, per_strand(each, x, y));
}

Slot Emitter::select_real(Type format, Slot condition, Slot then, Slot otherwise) {
  const auto each = [format](Values& values, const Value& choice, const Value& a, const Value& b) {
    if (choice.is_concrete()) return choice.bits != 0 ? a : b;
    if (a == b) return a;
    const TermId chosen = values.arm(a, format);
    return values.of_result(values.store().select(choice.term(), chosen, values.arm(b, format)), format);
  };
  return compute(then.width, per_strand(each, condition, then, otherwise));
}

Slot Emitter::round_to_integer(Type format, Rounding rounding, Slot x) {
  const auto each = [format, rounding](Values& values, const Value& a) {
    if (is_known(a)) return Value{encode(format, kerneq::round_to_integer(machine_value(values, a, format), rounding))};
    const TermId exact = values.real(a, format);
    if (const auto range = approximately(values, exact, format)) {
      const Number whole = kerneq::round_to_integer(range->first, rounding);
      if (whole == kerneq::round_to_integer(range->second, rounding)) return Value{encode(format, whole)};
    }
    values.store().note(term::kRounding);
    return values.of_result(to_integer(values.store(), rounding, exact), format);
  };
  return compute(x.width, per_strand(each, x));
}

Slot Emitter::convert_real(FloatMode to, Type from, Slot x) {
  if (to.format == from) return x;
  const auto keeps_bits = [from](Tag tag) {
    return (tag.kind == Kind::real || tag.kind == Kind::sum || tag.kind == Kind::product) && tag.format == from;
  };
  const auto converted = [to](Tag tag) { return Tag::of(tag.kind, to.format); };
  const auto each = [=](Values& values, const Value& a) {
    if (keeps_bits(a.tag)) return Value{a.bits, converted(a.tag)};
    if (a == Value{}) return a;
    const TermId exact = values.real(a, from);
    if (!is_known(a)) return values.of_result(exact, to.format);
    const std::uint64_t bits = encode(to.format, machine_value(values, a, from), to.rounding);
    return values.of_rounded(exact, to.format, bits);
  };
  return compute(bit_size(to.format), [=, by_strand = per_strand(each, x)](Cta& cta, Strands strands, Slot out) {
    cta.values.note_format(to.format);
    cta.values.note_format(from);
    const View source = cta.registers[x];
    if (!source.has_one_tag() || !keeps_bits(source.tag(0))) return by_strand(cta, strands, out);
    std::uint64_t* bits = cta.registers.open(out, strands, converted(source.tag(0)));
    for (const Strand strand : strands) bits[strand] = source.bits(strand);
  });
}

Slot Emitter::integer_to_real(FloatMode to, bool is_signed, Slot x) {
  const auto each = [to, is_signed, width = x.width](Values& values, const Value& a) {
    const auto exact = [&] {
      return values.store().make(is_signed ? Op::from_signed : Op::from_unsigned, values.word(a, width));
    };
    const auto bits = values.known_bits(a);
    if (!bits) {
      values.note_format(to.format);
      return values.of_real(exact(), to.format);
    }
    const Number whole = is_signed ? static_cast<Number>(sign_extend(*bits, width)) : static_cast<Number>(*bits);
    const std::uint64_t machine = encode(to.format, whole, to.rounding);
    return folded(values, to.format, MachineResult{machine, decode(to.format, machine) == whole}, true, exact);
  };
  return compute(bit_size(to.format), per_strand(each, x));
}

Slot Emitter::real_to_integer(Type to, Type from, Slot x) {
  const auto each = [to, from](Values& values, const Value& a) {
    // NaN gives 0, but the top bit alone if either type has 64 bits.
    const Value for_nan{from == Type::f64 || bit_size(to) == 64 ? std::uint64_t{1} << (bit_size(to) - 1) : 0};
    if (is_known(a)) {
      const Number value = machine_value(values, a, from);
      return std::isnan(value) ? for_nan : Value{encode(to, value)};
    }
    term::Store& store = values.store();
    const TermId real = values.real(a, from);
    const Op op = is_signed_integer(to) ? Op::to_signed : Op::to_unsigned;
    const TermId word = store.to_integer(op, real, bit_size(to));
    // The tests for infinities and NaN come out of the conversion.
    if (real.has(TermId::kNonFinite)) note_discrete(store, word);
    const Value whole = values.of_word(word);
    return for_nan.bits == 0 ? whole : values.select(store.make(Op::equal, real, real), whole, for_nan, bit_size(to));
  };
  return compute(bit_size(to), per_strand(each, x));
}

}  // namespace kerneq::exec
