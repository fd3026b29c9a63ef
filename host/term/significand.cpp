#include "term/significand.h"

#include <cmath>

namespace kerneq::term {

std::optional<TermId> with_fixed_exponent(Store& store, TermId word, Type format) {
  if (store.op(word) != Op::concat || !is_float(format)) return std::nullopt;
  std::uint64_t known = 0;
  std::uint64_t unknown = 0;
  absl::InlinedVector<std::pair<TermId, unsigned>, 2> fields;  // each with its first bit
  for (bool more = true; more;) {
    more = store.op(word) == Op::concat;
    const Operands parts = more ? store.operands(word) : Operands{word};
    const unsigned first = more ? store.width(parts[1]) : 0;
    if (const auto bits = store.word_value(parts[0])) {
      known |= *bits << first;
    } else {
      unknown |= low_mask(store.width(parts[0])) << first;
      fields.emplace_back(parts[0], first);
    }
    word = parts.back();
  }
  if (unknown >> (precision(format) - 1) != 0 || !std::isfinite(decode(format, known | unknown))) return std::nullopt;
  const Number base = decode(format, known);
  if (!std::isfinite(base)) return std::nullopt;
  // As doubles, these few bits are exact literals.
  TermId real = store.literal(Type::f64, static_cast<double>(base));
  for (const auto& [field, first] : fields) {
    const TermId unit = store.literal(Type::f64, static_cast<double>(decode(format, known | 1ULL << first) - base));
    real = store.make(Op::add, real, store.make(Op::multiply, unit, store.make(Op::from_unsigned, field)));
  }
  return real;
}

}  // namespace kerneq::term
