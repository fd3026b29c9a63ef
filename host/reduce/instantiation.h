// Expands terms of templates into one store, in which variables are the tensors' own elements.
#pragma once

#include <absl/container/node_hash_map.h>

#include <optional>

#include "exec/grid/contents.h"
#include "term/copy.h"

namespace kerneq::reduce {

class Instantiation {
 public:
  explicit Instantiation(term::Store& store) : store_(store) {}

  /// With no instance, the term as it is in the CTA that was run.
  [[nodiscard]] term::TermId term(const exec::Template& source, std::optional<exec::Instance> instance,
                                  term::TermId term);
  /// The element at the start of the span.
  [[nodiscard]] exec::Cell cell(std::size_t tensor, const exec::Span& span);

  /// Whether the store is as large as one batch should be.
  [[nodiscard]] bool is_full() const;

 private:
  term::Store& store_;
  absl::node_hash_map<std::tuple<const exec::Template*, std::uint32_t, std::uint32_t>, term::Copier> copiers_;
};

}  // namespace kerneq::reduce
