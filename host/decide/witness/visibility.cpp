#include "decide/witness/visibility.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/types.h"
#include "decide/exact/operations.h"

namespace kerneq::witness {
namespace {

constexpr int kBarelyVisible = -21;

Number absolute_difference(exact::Evaluator& evaluator, reduce::CellPair pair) {
  const exact::Value reference = evaluator.value(pair.reference);
  const exact::Value candidate = evaluator.value(pair.candidate);
  if (!reference.is_finite() || !candidate.is_finite()) return std::numeric_limits<Number>::infinity();
  return std::fabs(exact::real_binary(term::Op::subtract, candidate, reference, evaluator.precision()).approximate());
}

/// Terms have no formats, so results are taken to have the widest of the tensors', and all else at least f32.
bool overflows(exact::Evaluator& evaluator, reduce::CellPair pair) {
  Number most = 0;
  for (const Tensor& tensor : evaluator.store().tensors()) {
    if (is_float(tensor.type)) most = std::max(most, highest(tensor.type));
  }
  const Number most_on_the_way = std::max(most, highest(Type::f32));
  for (term::Cone::Position i = 0; i < evaluator.cone().size(); ++i) {
    const term::TermId term = evaluator.cone().term(i);
    const exact::Value& value = evaluator.value(i);
    const bool is_result = term == pair.reference || term == pair.candidate;
    if (value.is_finite() && std::fabs(value.approximate()) > (is_result ? most : most_on_the_way)) return true;
  }
  return false;
}

}  // namespace

Number relative_difference(exact::Evaluator& evaluator, reduce::CellPair pair) {
  const Number difference = absolute_difference(evaluator, pair);
  if (difference == 0 || std::isinf(difference)) return difference;
  return difference / std::fabs(evaluator.value(pair.reference).approximate());
}

int visibility(Number difference, Number reference) {
  return std::min(std::ilogb(difference / std::max(std::fabs(reference), Number{1})), kPlainlyVisible);
}

int visibility(exact::Evaluator& evaluator, reduce::CellPair pair) {
  if (pair.reference.sort() != term::Sort::real) return kPlainlyVisible;
  const Number difference = absolute_difference(evaluator, pair);
  if (!std::isfinite(difference)) return kBarelyVisible;
  const int size = visibility(difference, evaluator.value(pair.reference).approximate());
  return size > kBarelyVisible && overflows(evaluator, pair) ? kBarelyVisible : size;
}

}  // namespace kerneq::witness
