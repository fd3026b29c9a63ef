// The terms that some roots depend on, numbered densely with operands first, so that a pass over them is a plain loop.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "term/store.h"
#include "term/table.h"

namespace kerneq::term {

/// Whether a run is a long sum of variables, or of products of two.
[[nodiscard]] inline bool is_dot(const Run& run) {
  constexpr std::uint32_t kLong = 8;
  return run.count >= kLong && run.left.is_variable() &&
         (run.right.is_variable() || (run.right == kOne && run.right_step == 0));
}

class Cone {
 public:
  using Position = std::uint32_t;

  /// Of a run that `is_dot`, a cone has every product or only the first.
  enum class Dots : std::uint8_t { expanded, whole };

  Cone(const Store& store, std::span<const TermId> roots, Dots dots = Dots::expanded);

  [[nodiscard]] Position size() const { return static_cast<Position>(terms_.size()); }
  [[nodiscard]] TermId term(Position position) const { return terms_[position]; }
  /// For a sum, its factors in pairs: left, right, left, right...
  [[nodiscard]] std::span<const Position> operands(Position position) const {
    return {operands_.data() + starts_[position], operands_.data() + starts_[position + 1]};
  }
  /// `term` must be in the cone.
  [[nodiscard]] Position position(TermId term) const {
    const Position found = positions_[term];
    if (found == kNowhere) throw std::out_of_range("a term is not in its cone");
    return found;
  }
  [[nodiscard]] bool contains(TermId term) const { return positions_.contains(term); }

 private:
  static constexpr Position kNowhere = ~0U;

  Position place(TermId term);

  std::vector<TermId> terms_;
  std::vector<std::size_t> starts_{0};
  std::vector<Position> operands_;
  Table<Position> positions_{kNowhere};
};

}  // namespace kerneq::term
