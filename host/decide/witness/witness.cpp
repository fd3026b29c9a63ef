#include "decide/witness/witness.h"

#include <algorithm>

#include "base/strides.h"
#include "decide/exact/domain.h"
#include "decide/exact/operations.h"
#include "decide/witness/judge.h"

namespace kerneq::witness {
namespace {

using exact::Value;

/// Whether every symbolic element, read by the terms or not, gets a value that its tensor allows.
bool is_allowed(const Inputs& inputs, std::span<const Tensor> tensors) {
  return std::ranges::all_of(tensors, [&](const Tensor& tensor) {
    if (!tensor.symbolic()) return true;
    const exact::Domain domain(tensor);
    std::int64_t unlisted = 0;
    if (const auto listed = inputs.tensors.find(tensor.name); listed != inputs.tensors.end()) {
      for (const auto& [element, value] : listed->second.elements) {
        if (element < 0 || element >= storage_size(tensor) || !domain.contains(value)) return false;
        if (element == unlisted) ++unlisted;
      }
    }
    return unlisted == storage_size(tensor) || domain.contains(inputs.value(tensor, unlisted));
  });
}

/// Enough to show the difference, and three digits of it.
int digits_to_differ(const Value& reference, const Value& candidate, exact::Precision precision) {
  constexpr int kLeast = 9;
  if (!reference.is_finite() || !candidate.is_finite()) return kLeast;
  const Value difference = exact::real_binary(term::Op::subtract, candidate, reference, precision);
  const Value ratio = exact::real_binary(term::Op::divide, reference, difference, precision);
  if (!ratio.is_finite()) return kLeast;
  const long bits = arf_abs_bound_lt_2exp_si(arb_midref(ratio.enclosure(precision).get()));
  return std::max(kLeast, static_cast<int>(std::clamp(bits, 0L, precision) * 3 / 10) + 4);
}

bool is_accurate(const Value& value, int digits) {
  return value.kind() != Value::Kind::ball || arb_rel_accuracy_bits(value.ball().get()) > 4L * digits;
}

}  // namespace

double Demand::radius_of(term::TermId literal) const {
  const auto found = std::ranges::find(loose, literal, &LooseLiteral::literal);
  return found != loose.end() ? found->radius : 0;
}

std::optional<Separation> Separation::confirm(const term::Store& store, reduce::CellPair pair, const Demand& demand,
                                              const Inputs& inputs, const Budget& budget) {
  if (!is_allowed(inputs, store.tensors())) return std::nullopt;
  exact::Evaluator evaluator(store, roots_of(pair, demand), budget);
  evaluator.assign(inputs);
  while (judge(evaluator, pair, demand) == Finding::nothing) {
    if (!evaluator.sharpen()) return std::nullopt;
  }
  if (!is_apart_at_either_zero(evaluator, pair)) return std::nullopt;
  Separation found;
  found.inputs_ = inputs;
  found.width_ = pair.reference.sort() == term::Sort::word ? store.width(pair.reference) : 0;
  do {
    found.reference_ = evaluator.value(pair.reference);
    found.candidate_ = evaluator.value(pair.candidate);
    found.digits_ = digits_to_differ(found.reference_, found.candidate_, evaluator.precision());
  } while (!(is_accurate(found.reference_, found.digits_) && is_accurate(found.candidate_, found.digits_)) &&
           evaluator.sharpen());
  return found;
}

std::string Separation::text(const Value& value, bool signed_words) const {
  return width_ != 0 && signed_words ? std::to_string(sign_extend(value.bits(), width_)) : value.str(digits_);
}

std::optional<Satisfaction> Satisfaction::confirm(const term::Store& store, term::TermId condition,
                                                  const Inputs& inputs, const Budget& budget) {
  if (!is_allowed(inputs, store.tensors()) || !exact::evaluate(store, condition, inputs, budget).is_true()) {
    return std::nullopt;
  }
  return Satisfaction(inputs);
}

bool separates(const term::Store& store, reduce::CellPair pair, const Inputs& inputs, const Budget& budget) {
  exact::Evaluator evaluator(store, roots_of(pair, {}), budget);
  evaluator.assign(inputs);
  return judge(evaluator, pair, {}) != Finding::nothing;
}

}  // namespace kerneq::witness
