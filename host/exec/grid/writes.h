// All that the CTAs of one launch write to one tensor, in order of position.
#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <span>
#include <vector>

#include "base/budget.h"
#include "exec/grid/contents.h"

namespace kerneq::exec {

class Writes {
 public:
  [[nodiscard]] bool empty() const { return bands_.empty(); }

  /// Goes through the tensor in order. `alone` gets what only one piece of one instance writes, and `together` each
  /// stretch that several write, as equal spans in the order of their CTAs.
  void sweep(absl::FunctionRef<void(const Band&)> alone, absl::FunctionRef<void(std::span<const Span>)> together,
             const Budget& budget) const;

  /// Gives `visit` every span that is written within [begin, end).
  void within(std::int64_t begin, std::int64_t end, absl::FunctionRef<void(const Span&)> visit) const;

 private:
  friend class WritesByTensor;

  void add(const Template& source, const Piece& piece, const Budget& budget);

  std::vector<Band> bands_;
  std::vector<std::int64_t> reach_;  ///< the furthest end of each band and those before it
};

/// Its entries are the tensors that are written, each with its `Writes`.
class WritesByTensor {
 public:
  WritesByTensor() = default;
  WritesByTensor(std::span<const Template* const> templates, const Budget& budget);

  [[nodiscard]] const Writes& operator[](std::uint32_t tensor) const;
  [[nodiscard]] bool empty() const { return all_.empty(); }
  [[nodiscard]] auto begin() const { return all_.begin(); }
  [[nodiscard]] auto end() const { return all_.end(); }

 private:
  std::map<std::uint32_t, Writes> all_;
};

}  // namespace kerneq::exec
