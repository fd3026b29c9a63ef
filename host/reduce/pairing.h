// Shape Reduction's second half: pairs the two programs' cells, and puts the pairs into classes.
//
// Two pairs are in one class if both terms have the same shapes and all their bases in each tensor lie the same
// distance apart. One is then the other with each tensor moved as a whole, which renames variables one to one.
// Stretches of cells are paired in the same way first, so that one that has been seen costs no more than a look-up.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <vector>

#include "reduce/classes.h"
#include "reduce/instantiation.h"
#include "reduce/regions.h"
#include "reduce/shapes.h"

namespace kerneq::reduce {

struct CellClass {
  std::size_t tensor = 0;
  /// Both start at the first cell of the class.
  exec::Span reference;
  exec::Span candidate;
  std::uint64_t cells = 0;
  Hull positions;  ///< about those by which its cells are known; empty only if their terms have none
  std::int64_t first_position = 0;

  [[nodiscard]] std::int64_t element() const { return reference.begin; }
};

class Pairing : public Classes {
 public:
  /// What becomes of cells that differ only in their positions, where `Regions` cannot tell that they are alike.
  enum class Positions : std::uint8_t {
    free,     ///< they are one class, which is loaded with its positions as variables, so that only a proof counts
    sampled,  ///< they are a few classes, each loaded at its first position, so that only a witness counts
    exact,    ///< each position has its class
  };

  /// Without `merge`, each cell is a class.
  Pairing(const ProgramShapes& reference, const ProgramShapes& candidate, bool merge, const Budget& budget,
          Positions wanted = Positions::exact);

  /// `exact` if there are no such cells.
  [[nodiscard]] Positions positions() const { return positions_; }
  /// Goes on to later `Positions`, and makes the classes anew.
  void refine();

  [[nodiscard]] std::size_t size() const override { return classes_.size(); }
  using Classes::load;
  [[nodiscard]] Batch load(std::span<const std::size_t> indices) const override;
  [[nodiscard]] std::vector<Family> families(std::span<const std::size_t> indices, double least) const override;
  [[nodiscard]] const CellClass& operator[](std::size_t index) const { return classes_[index]; }

  /// Gives `visit` the ranges [begin, end) of the tensor whose classes are chosen, in order, until it returns false.
  void for_each_range(std::size_t tensor, const std::vector<bool>& chosen,
                      const std::function<bool(std::int64_t, std::int64_t)>& visit) const;

 private:
  struct Stretch {
    std::vector<std::uint32_t> classes;  ///< of each cell
    std::uint64_t repeats = 0;
    Hull anchors;    ///< of the positions of its repeats
    Hull positions;  ///< of its cells, from the anchor
  };

  void make_classes();
  void find_regions();

  template <class Visit>
  void for_each_stretch(std::size_t tensor, Visit visit) const;
  Stretch classify(std::size_t tensor, const exec::Span& left, const exec::Span& right, Names& keys,
                   std::int64_t anchor);

  const ProgramShapes& reference_;
  const ProgramShapes& candidate_;
  std::span<const Tensor> tensors_;
  bool merge_;
  const Budget& budget_;
  std::vector<CellClass> classes_;
  absl::flat_hash_map<Name, std::uint32_t> class_numbers_;
  absl::flat_hash_map<exec::Alignment::Key, Stretch> stretches_;
  std::optional<std::size_t> position_tensor_ = exec::positions_in(tensors_);
  Positions positions_ = Positions::free;
  std::optional<Regions> regions_;
  absl::flat_hash_map<exec::Alignment::Key, Hull> moving_;  ///< `Stretch::positions`, of those that repeat at others
  double cost_of_each_position_ = 0;
};

}  // namespace kerneq::reduce
