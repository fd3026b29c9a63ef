#include "check/comparison.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "base/elements.h"
#include "base/strides.h"
#include "check/faults.h"
#include "check/picture.h"
#include "reduce/pattern.h"

namespace kerneq {
namespace {

using decide::Standing;

/// The ladder does not know whether a word is signed, and prints it as if it were.
std::string as_held(const std::string& value, Type type) {
  std::int64_t number = 0;
  if (is_float(type) || is_signed_integer(type) || !absl::SimpleAtoi(value, &number)) return value;
  return std::to_string(static_cast<std::uint64_t>(number) & low_mask(bit_size(type)));
}

std::vector<DifferingCells> differing_cells(const reduce::Pairing& pairing, std::span<const Tensor> tensors,
                                            std::span<const Standing> standings) {
  std::vector<bool> differs(pairing.size());
  std::vector<std::uint64_t> counts(tensors.size());
  for (std::size_t i = 0; i < pairing.size(); ++i) {
    differs[i] = standings[i] == Standing::differs || standings[i] == Standing::suspected;
    if (differs[i]) counts[pairing[i].tensor] += pairing[i].cells;
  }
  std::vector<DifferingCells> found;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (counts[i] == 0) continue;
    const auto total = static_cast<std::uint64_t>(tensors[i].elements());
    reduce::Pattern pattern(tensors[i]);
    if (counts[i] == total) pattern.add(0, storage_size(tensors[i]));
    Picture picture(tensors[i], counts[i] == total);
    const auto add = [&, describes = true, draws = true](std::int64_t begin, std::int64_t end) mutable {
      describes = describes && pattern.add(begin, end);
      draws = draws && picture.add(begin, end);
      return describes || draws;
    };
    if (counts[i] < total) pairing.for_each_range(i, differs, add);
    found.push_back({tensors[i].name, counts[i], total, pattern.str(), picture.rows()});
  }
  return found;
}

}  // namespace

std::variant<decide::Proof, Verdict> compare_programs(const reduce::Pairing& pairing, const exec::Program& reference,
                                                      const exec::Program& candidate, const Options& options,
                                                      const Budget& budget, decide::Notes& notes) {
  auto outcome = decide::compare(pairing, options, budget, notes);
  if (const auto* proof = std::get_if<decide::Proof>(&outcome)) return *proof;

  auto* refuted = std::get_if<decide::Refuted>(&outcome);
  const reduce::CellClass& cells = pairing[refuted != nullptr ? refuted->index : std::get<decide::Open>(outcome).index];
  const Tensor& tensor = reference.inputs()[cells.tensor];
  const auto reference_line = writer_of(reference, cells.reference);
  const auto candidate_line = writer_of(candidate, cells.candidate);
  if (refuted == nullptr) {
    return Unknown{fmt::format("{}: {} was neither proved nor refuted: {}",
                               candidate_line.value_or(reference_line.value_or(Location{})).str(),
                               element_name(tensor, cells.element()), std::get<decide::Open>(outcome).reason)};
  }
  const auto is_settled = [](Standing standing) {
    return standing == Standing::agrees || standing == Standing::differs;
  };
  return Inequivalent{{tensor.name, index_of(tensor, cells.element()), as_held(refuted->reference_value, tensor.type),
                       as_held(refuted->candidate_value, tensor.type), std::move(refuted->inputs)},
                      {refuted->reference_expression, reference_line},
                      {refuted->candidate_expression, candidate_line},
                      refuted->difference,
                      differing_cells(pairing, reference.inputs(), refuted->standings),
                      std::ranges::all_of(refuted->standings, is_settled)};
}

}  // namespace kerneq
