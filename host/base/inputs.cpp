#include <algorithm>

#include "base/types.h"
#include "kerneq/report.h"

namespace kerneq {

Number Inputs::value(const Tensor& tensor, std::int64_t element) const {
  const auto held = [&](Number number, Rounding rounding) { return round_to(tensor.type, number, rounding); };
  if (!tensor.values.empty()) {
    return held(tensor.values.at(tensor.values.size() == 1 ? 0 : static_cast<std::size_t>(element)), Rounding::nearest);
  }
  if (const auto given = tensors.find(tensor.name); given != tensors.end()) {
    const Values& values = given->second;
    if (const auto listed = values.elements.find(element); listed != values.elements.end()) return listed->second;
    if (values.rest) return *values.rest;
  }
  // Bounds are rounded inwards, so that the type can hold the result.
  Number number = held(std::clamp(rest, lowest(tensor.type), highest(tensor.type)), Rounding::nearest);
  if (tensor.lower && !tensor.lower->exclusive) number = std::max(number, held(tensor.lower->value, Rounding::up));
  if (tensor.upper && !tensor.upper->exclusive) number = std::min(number, held(tensor.upper->value, Rounding::down));
  return number;
}

}  // namespace kerneq
