#include "decide/decodings.h"

#include <bit>
#include <cmath>

#include "base/microscaling.h"
#include "decide/exact/evaluator.h"
#include "term/bounds.h"
#include "term/ops.h"
#include "term/walk.h"

namespace kerneq::decide {
namespace {

using term::Op;
using term::TermId;

/// The values of a real as a field of its only variable goes through its own. They are found as they are asked for.
class FieldTable {
 public:
  FieldTable(const term::Store& store, TermId real, TermId variable, unsigned first_bit, unsigned width,
             const Budget& budget)
      : evaluator_(store, {&real, 1}, budget),
        real_(real),
        first_bit_(first_bit),
        most_(low_mask(width)),
        values_(most_ + 1) {
    if (width != store.width(variable)) return;
    const term::WordRange range = term::range_of_word(store, variable, false);
    least_ = static_cast<std::uint64_t>(range.low);
    most_ = static_cast<std::uint64_t>(range.high);
  }

  /// The power of two by which each value is what the field's bits from `shift` up encode; none if there is none.
  std::optional<double> factor(Type format, unsigned shift) {
    // The first codes of each format are evenly spaced, and a small integer is best left as it is.
    if (8 * (most_ >> shift) < 3U << encoded_bits(format)) return std::nullopt;
    std::optional<double> found;
    for (std::uint64_t field = least_; field <= most_; ++field) {
      const Number decoded = decode(format, field >> shift & low_mask(encoded_bits(format)));
      const exact::Value& value = at(field);
      if (!found && decoded != 0 && std::isfinite(decoded)) {
        found = static_cast<double>(value.approximate() / decoded);
        int exponent = 0;
        if (std::fabs(std::frexp(*found, &exponent)) != 0.5 || (format == kUe8m0 && std::abs(exponent) > 32))
          return std::nullopt;
      }
      if (!value.identical(exact::Value::of(decoded * found.value_or(1)))) return std::nullopt;
    }
    return found;
  }

 private:
  const exact::Value& at(std::uint64_t field) {
    std::optional<exact::Value>& value = values_[field];
    if (value) return *value;
    evaluator_.replace(evaluator_.variables().front(), exact::Value::word(field << first_bit_));
    return value.emplace(evaluator_.value(real_));
  }

  exact::Evaluator evaluator_;
  TermId real_;
  unsigned first_bit_;
  std::uint64_t least_ = 0;
  std::uint64_t most_;
  std::vector<std::optional<exact::Value>> values_;
};

}  // namespace

Decodings::Support Decodings::support(TermId term) {
  if (term.is_variable())
    return term.sort() == term::Sort::word ? Support{term, low_mask(store_.width(term))} : Support{.is_wider = true};
  term::walk(
      store_, term, [&](TermId node) { return supports_.contains(node); },
      [&](TermId node) { supports_.emplace(node, from_operands(node)); });
  return supports_.at(term);
}

Decodings::Support Decodings::from_operands(TermId node) {
  budget_.poll();
  const Op op = store_.op(node);
  if (op == Op::extract && store_.left(node).is_variable())
    return {store_.left(node), low_mask(store_.width(node)) << store_.first_bit(node)};
  const bool is_structure = term::family_of(op) == term::Family::structure && op != Op::constant && op != Op::select;
  Support all{.is_wider = is_structure || op == Op::sum || op == Op::to_bits};
  for (const TermId operand : store_.operands(node)) {
    const Support own = support(operand);
    all.is_wider |= own.is_wider || (own.bits != 0 && all.bits != 0 && own.variable != all.variable);
    if (own.bits != 0) all.variable = own.variable;
    all.bits |= own.bits;
  }
  return all;
}

std::optional<TermId> Decodings::recognised(TermId node) {
  if (node.sort() != term::Sort::real || node.has(TermId::kNonFinite)) return std::nullopt;
  const auto [variable, bits, is_wider] = support(node);
  if (is_wider || bits == 0) return std::nullopt;
  const unsigned first = std::countr_zero(bits);
  const unsigned width = std::bit_width(bits) - first;
  if (width < 4 || width > 8) return std::nullopt;
  if (store_.op(node) == Op::from_bits && store_.left(node) == store_.extract(variable, first, width)) return node;
  FieldTable table(store_, node, variable, first, width, budget_);
  for (const Type format : {kE2m1, kE2m3, kE3m2, kUe8m0, Type::e4m3}) {
    for (unsigned shift = 0; shift + encoded_bits(format) <= width; ++shift) {
      const std::optional<double> factor = table.factor(format, shift);
      if (!factor) continue;
      const TermId decoded = store_.from_bits(store_.extract(variable, first + shift, encoded_bits(format)), format);
      return store_.make(Op::multiply, store_.literal(Type::f64, *factor), decoded);
    }
  }
  return std::nullopt;
}

}  // namespace kerneq::decide
