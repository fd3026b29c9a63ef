// All that the CTAs of one launch write to one tensor, in order of position.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <vector>

#include "base/budget.h"
#include "exec/grid/contents.h"

namespace kerneq::exec {

class Writes {
 public:
  /// One for each tensor.
  [[nodiscard]] static std::vector<Writes> of(std::span<const Template* const> templates, std::size_t tensors,
                                              const Budget& budget);

  [[nodiscard]] bool empty() const { return bands_.empty(); }

  /// Goes through the tensor in order. `alone` gets what only one piece of one instance writes, and `together` each
  /// stretch that several write, as equal spans in the order of their CTAs.
  void sweep(absl::FunctionRef<void(const Band&)> alone, absl::FunctionRef<void(std::span<const Span>)> together,
             const Budget& budget) const;

  /// Gives `visit` every span that is written within [begin, end).
  void within(std::int64_t begin, std::int64_t end, absl::FunctionRef<void(const Span&)> visit) const;

 private:
  void add(const Template& source, const Piece& piece, const Budget& budget);

  std::vector<Band> bands_;
  std::vector<std::int64_t> reach_;  ///< the furthest end of each band and those before it
};

}  // namespace kerneq::exec
