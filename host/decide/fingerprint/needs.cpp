#include "decide/fingerprint/needs.h"

#include <utility>

#include "term/ops.h"

namespace kerneq::decide {
namespace {

using term::Cone;
using term::Op;

/// What a term that is computed in `fields` needs of its operands.
std::uint8_t passed_on(const term::Store& store, const Cone& cone, const Extrema& extrema, Cone::Position position,
                       std::uint8_t fields) {
  const term::TermId term = cone.term(position);
  const Op op = store.op(term);
  if (op == Op::exp || op == Op::exp2 || op == Op::tanh) return kAsExponent;
  if (op == Op::max || op == Op::min || op == Op::abs)
    return extrema.sets()[extrema.at(position).set].size == 1 ? fields | kAsValue : kAsValue;
  const term::Family family = term::family_of(op);
  const bool is_rational_function = (family == term::Family::arithmetic && op != Op::pow) ||
                                    family == term::Family::connective || op == Op::select || op == Op::stamp ||
                                    op == Op::word_add || op == Op::word_subtract || op == Op::word_multiply ||
                                    is_polynomial_packing(store, term);
  return is_rational_function ? fields : std::uint8_t{kAsValue};
}

}  // namespace

bool is_polynomial_packing(const term::Store& store, term::TermId term) {
  if (store.op(term) == Op::extract) return store.first_bit(term) == 0;
  return store.op(term) == Op::concat && store.word_value(store.operands(term)[1]).has_value();
}

std::vector<std::uint8_t> find_needs(const term::Store& store, const Cone& cone, std::span<const term::TermId> roots,
                                     bool inner_nodes, const Extrema& extrema, const Recurrences& recurrences) {
  constexpr std::uint8_t kWanted = kAsValue | kAsOutput;
  std::vector<std::uint8_t> needs(cone.size(), inner_nodes ? kWanted : 0);
  for (const term::TermId root : roots) needs[cone.position(root)] = kWanted;
  // What is carried may come before its values, which then take another pass.
  for (bool again = true; std::exchange(again, false);) {
    for (Cone::Position position = cone.size(); position-- > 0;) {
      const std::uint8_t fields = needs[position] & (kAsValue | kAsExponent);
      if (fields == 0) continue;
      const Op op = store.op(cone.term(position));
      if (op == Op::loop) {
        needs[recurrences.loops().at(position).front()] |= fields;
      } else if (op == Op::carried) {
        const auto [initial, next] = recurrences.all().at(position);
        for (const Cone::Position value : {initial, next}) {
          again |= (fields & ~needs[value]) != 0;
          needs[value] |= fields;
        }
      } else {
        const std::uint8_t need = passed_on(store, cone, extrema, position, fields);
        for (const Cone::Position operand : cone.operands(position)) needs[operand] |= need;
      }
    }
  }
  return needs;
}

}  // namespace kerneq::decide
