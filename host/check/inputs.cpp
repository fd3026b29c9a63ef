#include "check/inputs.h"

#include <algorithm>
#include <limits>

#include "base/masks.h"
#include "base/strides.h"
#include "check/counted.h"
#include "report/words.h"

namespace kerneq {
namespace {

Tensor flags_for(const Tensor& mask) {
  return {.name = name_of_flags(mask),
          .type = Type::boolean,
          .shape = mask.shape,
          .where = mask.where,
          .strides = mask.strides};
}

void fold_flags(Inputs& inputs, const Tensor& mask) {
  constexpr Number kMasked = -std::numeric_limits<Number>::infinity();
  const Tensor flags = flags_for(mask);
  const bool is_rest_masked = report::unlisted_value(inputs, flags) != 0;
  Inputs::Values folded = is_rest_masked ? Inputs::Values{.rest = kMasked} : inputs.tensors[mask.name];
  for (const auto& [position, flag] : inputs.tensors[flags.name].elements) {
    if ((flag != 0) != is_rest_masked) folded.elements[position] = flag != 0 ? kMasked : inputs.value(mask, position);
  }
  inputs.tensors.erase(flags.name);
  inputs.tensors[mask.name] = std::move(folded);
}

}  // namespace

void restate(Inputs& inputs, const Spec& spec) {
  fold_signs(inputs, spec);
  for (const Tensor& tensor : spec.tensors) {
    if (tensor.may_be_minus_inf) fold_flags(inputs, tensor);
    const auto listed = inputs.tensors.find(tensor.name);
    if (listed == inputs.tensors.end() || tensor.strides.empty()) continue;
    const Storage storage(tensor);
    std::map<std::int64_t, Number> by_flat_index;
    for (const auto& [position, value] : listed->second.elements) {
      if (!storage.is_gap(position)) by_flat_index.emplace(flat_at(tensor, position), value);
    }
    listed->second.elements = std::move(by_flat_index);
  }
}

std::optional<Spec> with_flags(const Spec& spec) {
  if (std::ranges::none_of(spec.tensors, &Tensor::may_be_minus_inf)) return std::nullopt;
  Spec flagged = spec;
  for (const Tensor& tensor : spec.tensors) {
    if (tensor.may_be_minus_inf) flagged.tensors.push_back(flags_for(tensor));
  }
  return flagged;
}

Inputs* inputs_in(Verdict& verdict) {
  return const_cast<Inputs*>(witness_inputs(verdict));  // NOLINT(cppcoreguidelines-pro-type-const-cast)
}

Report as_declared(Report report, const Spec& spec) {
  if (Inputs* inputs = inputs_in(report.verdict)) restate(*inputs, spec);
  return report;
}

}  // namespace kerneq
