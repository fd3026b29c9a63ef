#include "check/counted.h"

#include "base/masks.h"
#include "base/words.h"
#include "term/interval.h"

namespace kerneq {
namespace {

Tensor signs_for(const Tensor& tensor) {
  return {.name = name_of_signs(tensor),
          .type = Type::boolean,
          .shape = tensor.shape,
          .by_value = tensor.by_value,
          .where = tensor.where,
          .strides = tensor.strides};
}

void fold_signs_of(Inputs& inputs, const Tensor& tensor, const Tensor& signs) {
  const auto with_sign = [&](Number value, Number sign) { return value == 0 && sign != 0 ? -Number{0} : value; };
  Inputs::Values folded = inputs.tensors[tensor.name];
  const Number rest = with_sign(words::unlisted_value(inputs, tensor), words::unlisted_value(inputs, signs));
  if (rest == 0 && std::signbit(rest)) folded.rest = rest;
  for (const std::string& name : {tensor.name, signs.name}) {
    for (const auto& [position, listed] : inputs.tensors[name].elements)
      folded.elements[position] = with_sign(inputs.value(tensor, position), inputs.value(signs, position));
  }
  inputs.tensors.erase(signs.name);
  inputs.tensors[tensor.name] = std::move(folded);
}

}  // namespace

void Counted::add(Side side, term::Sensitivities found) {
  if (found == 0) return;
  sensitivities |= found;
  sides.at(static_cast<std::size_t>(side)) = true;
  // The other side may do with a conversion what this one does with a mask.
  if ((found & term::kBf16Mask) != 0) sides = {true, true};
}

Spec with_signs(Spec spec, const Counted& counted) {
  if ((counted.sensitivities & term::kSignOfZero) == 0) return spec;
  for (std::size_t i = 0, declared = spec.tensors.size(); i < declared; ++i) {
    const Tensor& tensor = spec.tensors[i];
    if (tensor.symbolic() && is_float(tensor.type) && !term::Interval::of(tensor).nonzero())
      spec.tensors.push_back(signs_for(tensor));
  }
  return spec;
}

void fold_signs(Inputs& inputs, const Spec& spec) {
  for (const Tensor& tensor : spec.tensors) {
    if (const std::size_t signs = signs_of(spec.tensors, tensor); signs < spec.tensors.size())
      fold_signs_of(inputs, tensor, spec.tensors[signs]);
  }
}

}  // namespace kerneq
