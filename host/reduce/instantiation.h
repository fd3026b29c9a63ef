// Expands terms of templates into one store, in which variables are the tensors' own elements.
#pragma once

#include <absl/container/node_hash_map.h>

#include <optional>

#include "exec/grid/contents.h"
#include "exec/grid/positions.h"
#include "term/copy.h"

namespace kerneq::reduce {

/// The nodes and the products of the element at the start of the span, once it is expanded.
[[nodiscard]] std::uint64_t expanded_weight(const exec::Span& span);

class Instantiation {
 public:
  /// A position becomes its number, unless it is to stay a variable that may be any number.
  explicit Instantiation(term::Store& store, bool keeps_positions = false)
      : store_(store), positions_(keeps_positions ? std::nullopt : exec::positions_in(store.tensors())) {}
  /// Keeps the loops, and appends the turns of each to `turns`, which must have an entry for each loop of the store.
  Instantiation(term::Store& store, std::vector<std::int64_t>& turns) : store_(store), turns_(&turns) {}

  /// With no instance, the term as it is in the CTA that was run.
  [[nodiscard]] term::TermId term(const exec::Template& source, std::optional<exec::Instance> instance,
                                  term::TermId term);
  /// The element at the start of the span.
  [[nodiscard]] exec::Cell cell(std::size_t tensor, const exec::Span& span);

  /// Whether the store is as large as one batch should be.
  [[nodiscard]] bool is_full() const;

 private:
  term::Store& store_;
  std::vector<std::int64_t>* turns_ = nullptr;
  std::shared_ptr<term::Copier::Expansions> expansions_;
  std::optional<std::size_t> positions_ = exec::positions_in(store_.tensors());
  absl::node_hash_map<std::tuple<const exec::Template*, std::uint32_t, std::uint32_t>, term::Copier> copiers_;
};

}  // namespace kerneq::reduce
