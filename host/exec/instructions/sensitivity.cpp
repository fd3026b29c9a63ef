#include "exec/instructions/sensitivity.h"

#include "term/bounds.h"
#include "term/glance.h"

namespace kerneq::exec {
namespace {

using term::Op;
using term::TermId;

/// Whether the term is an integer from data or a choice among constants, which the format may not hold.
bool may_be_rounded(Values& values, TermId real, Type format, int& effort) {
  const term::Store& store = values.store();
  const Op op = store.op(real);
  if (op == Op::from_signed || op == Op::from_unsigned) {
    const term::WordRange range = term::range_of_word(store, store.left(real), op == Op::from_signed);
    return std::max(-range.low, range.high) > __int128_t{1} << precision(format);
  }
  if (op == Op::negate || op == Op::abs) return may_be_rounded(values, store.left(real), format, effort);
  if ((op != Op::select && op != Op::max && op != Op::min) || --effort < 0) return false;
  if (op == Op::select && values.has_rounded_arms() &&
      (store.constant_arms(real) != 0 ||
       (term::range_of_constant(store, store.left(real), 0) && term::range_of_constant(store, store.right(real), 0))))
    return true;
  return std::ranges::any_of(std::array{store.left(real), store.right(real)}, [&](TermId arm) {
    const auto value = store.constant_arms(real) != 0 ? store.literal_value(arm) : std::nullopt;
    return value ? std::isfinite(*value) && round_to(format, *value) != *value
                 : may_be_rounded(values, arm, format, effort);
  });
}

}  // namespace

void note_magic_constant(Values& values, Type format, const Value& constant, const Value& other) {
  const std::uint64_t bits = values.known_bits(constant).value_or(0);
  if (bits == 0 || !term::is_magic(format, decode(format, bits))) return;
  term::Store& store = values.store();
  const TermId sum = values.real(other, format);
  // Kernels also put small integers under such a constant, which rounds nothing.
  if (term::has_magic_addend(store, format, store.op(sum) == Op::negate ? store.left(sum) : sum) &&
      !term::is_plainly_whole(store, sum))
    store.note(term::kMagicConstant);
}

void note_compared(Values& values, TermId x, TermId y, Type format) {
  const Type narrowest = precision(values.narrowest_format()) < precision(format) ? values.narrowest_format() : format;
  int effort = 8;
  // A test for NaN compares a value with itself.
  if (x != y && (may_be_rounded(values, x, narrowest, effort) || may_be_rounded(values, y, narrowest, effort)))
    values.store().note(term::kRounding);
}

void note_settled(Values& values, Op op, TermId x, TermId y) {
  term::Store& store = values.store();
  // An input within its bounds may be rounded onto one. Tests for NaN and infinities are too common to count here.
  const auto may_be_narrowed = [&](TermId real) {
    return store.is_input(real) && precision(values.narrowest_format()) < precision(store.tensor(real).type);
  };
  const bool is_finite_test = (op == Op::equal && x == y) || x.has(TermId::kNonFinite) || y.has(TermId::kNonFinite);
  store.note(!is_finite_test && (may_be_narrowed(x) || may_be_narrowed(y)) ? term::kRounding : kSettled);
}

}  // namespace kerneq::exec
