#include "decide/fingerprint/needs.h"

namespace kerneq::decide {
namespace {

using term::Cone;
using term::Op;

/// What a term that is computed in `fields` needs of its operands.
std::uint8_t passed_on(const term::Store& store, const Cone& cone, const Extrema& extrema, Cone::Position position,
                       std::uint8_t fields) {
  const term::TermId term = cone.term(position);
  switch (store.op(term)) {
    case Op::select:
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::divide:
    case Op::negate:
    case Op::sum:
    case Op::word_add:
    case Op::word_subtract:
    case Op::word_multiply:
    case Op::logical_not:
    case Op::logical_and:
    case Op::logical_or: return fields;
    case Op::extract:
    case Op::concat: return is_polynomial_packing(store, term) ? fields : std::uint8_t{kAsValue};
    case Op::exp:
    case Op::exp2:
    case Op::tanh: return kAsExponent;
    case Op::max:
    case Op::min:
    case Op::abs: return extrema.sets()[extrema.at(position).set].size == 1 ? fields | kAsValue : kAsValue;
    default: return kAsValue;
  }
}

}  // namespace

bool is_polynomial_packing(const term::Store& store, term::TermId term) {
  if (store.op(term) == Op::extract) return store.first_bit(term) == 0;
  return store.word_value(store.operands(term)[1]).has_value();
}

std::vector<std::uint8_t> find_needs(const term::Store& store, const Cone& cone, std::span<const term::TermId> roots,
                                     bool inner_nodes, const Extrema& extrema) {
  constexpr std::uint8_t kWanted = kAsValue | kAsOutput;
  std::vector<std::uint8_t> needs(cone.size(), inner_nodes ? kWanted : 0);
  for (const term::TermId root : roots) needs[cone.position(root)] = kWanted;
  for (Cone::Position position = cone.size(); position-- > 0;) {
    const std::uint8_t fields = needs[position] & (kAsValue | kAsExponent);
    if (fields == 0) continue;
    const std::uint8_t need = passed_on(store, cone, extrema, position, fields);
    for (const Cone::Position operand : cone.operands(position)) needs[operand] |= need;
  }
  return needs;
}

}  // namespace kerneq::decide
