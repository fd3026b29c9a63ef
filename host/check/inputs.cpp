#include "check/inputs.h"

#include <algorithm>
#include <vector>

#include "base/masks.h"
#include "base/strides.h"
#include "base/words.h"
#include "check/counted.h"

namespace kerneq {
namespace {

Tensor flags_for(const Tensor& mask) {
  const std::size_t most = flagged_values(mask).size();
  return {.name = name_of_flags(mask),
          .type = most == 1 ? Type::boolean : Type::u8,
          .shape = mask.shape,
          .upper = most == 1 ? std::nullopt : std::optional(Bound{static_cast<Number>(most)}),
          .where = mask.where,
          .strides = mask.strides};
}

void fold_flags(Inputs& inputs, const Tensor& mask) {
  const Tensor flags = flags_for(mask);
  const std::vector<Number> flagged = flagged_values(mask);
  const auto value_for = [&](Number flag) { return flagged.at(static_cast<std::size_t>(flag) - 1); };
  const Number rest = words::unlisted_value(inputs, flags);
  Inputs::Values folded = rest != 0 ? Inputs::Values{.rest = value_for(rest)} : inputs.tensors[mask.name];
  for (const auto& [position, flag] : inputs.tensors[flags.name].elements) {
    if (flag != rest) folded.elements[position] = flag != 0 ? value_for(flag) : inputs.value(mask, position);
  }
  inputs.tensors.erase(flags.name);
  inputs.tensors[mask.name] = std::move(folded);
}

}  // namespace

void restate(Inputs& inputs, const Spec& spec) {
  fold_signs(inputs, spec);
  for (const Tensor& tensor : spec.tensors) {
    if (has_flags(tensor)) fold_flags(inputs, tensor);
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
  if (std::ranges::none_of(spec.tensors, has_flags)) return std::nullopt;
  Spec flagged = spec;
  for (const Tensor& tensor : spec.tensors) {
    if (has_flags(tensor)) flagged.tensors.push_back(flags_for(tensor));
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
