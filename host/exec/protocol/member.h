// One CTA of a launch that is run in rounds, as its latest run left it.
#pragma once

#include <deque>
#include <memory>

#include "exec/protocol/journal.h"

namespace kerneq::exec {

/// What the tensors held at the start of each round, and then after the last.
using Snapshots = std::deque<std::vector<Contents>>;

struct Member {
  std::uint64_t cta = 0;
  std::vector<std::uint32_t> rounds;  ///< of its legs
  std::optional<LegPlan::Draw> draw;
  std::shared_ptr<const Journal> journal;
  const Template* source = nullptr;
  Instance instance;

  /// A tensor, and an element of it.
  using Element = std::pair<std::uint32_t, std::int64_t>;
  [[nodiscard]] Element locate(const Moving& cell) const {
    return {cell.tensor, cell.element + source->instances.shift(instance, cell.column)};
  }
  [[nodiscard]] std::uint32_t last_leg() const { return static_cast<std::uint32_t>(rounds.size() - 1); }
  [[nodiscard]] bool finishes() const { return draw && draw->finishes; }
  /// Whether it stands for whichever of several CTAs draws last. Only its last leg counts then.
  [[nodiscard]] bool is_stand_in() const { return draw && draw->finishes && draw->count > 1; }
};

/// The bits of an element, if they are the same on every input. A counter may lie among floats.
[[nodiscard]] inline std::optional<std::uint64_t> concrete_element(std::span<const Tensor> tensors,
                                                                   std::span<const Contents> contents,
                                                                   const Member::Element& at) {
  const auto [tensor, element] = at;
  const Span span = contents[tensor].at(element);
  if (span.source == nullptr)
    return tensors[tensor].values.empty() ? std::nullopt : std::optional(initial_bits(tensors[tensor], element));
  const Cell& cell = span.cell(element);
  if (cell.written != term::kTrue) return std::nullopt;
  const term::Store& store = span.source->store;
  if (cell.value.sort() == term::Sort::word) return store.word_value(cell.value);
  // A term keeps no payload of a NaN.
  const auto number = cell.value.has(term::TermId::kNonFinite) ? std::nullopt : store.literal_value(cell.value);
  return number ? std::optional(encode(tensors[tensor].type, *number)) : std::nullopt;
}

}  // namespace kerneq::exec
