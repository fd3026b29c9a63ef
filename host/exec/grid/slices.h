// One template for CTAs whose threads divide their indices, and mask their loads, each in its own way.
//
// A convolution gives a CTA 128 consecutive pixels. In rows of 55, hardly two CTAs meet the padding at the same
// threads, so ordinary guards would have hundreds of them run. But there are only nine kinds of pixel.
//
// So one CTA is run *by thread*: each thread gets its own quotient, and a comparison of remainders is left open, as if
// it were data. Its cells are then cut into *slices*, such as the channels of one pixel. With the outcomes that a CTA
// gives to its comparisons, a slice is an instance of an ordinary template, which it shares with all slices that then
// have the same terms. Any way of cutting would be right; a poor one only makes more templates.
//
// A masked load keeps its guards, so a CTA whose masked addresses leave their tensor is run as usual.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/budget.h"
#include "exec/grid/template.h"

namespace kerneq::exec {

class Slices {
 public:
  /// The tensors of a run by thread: `inputs`, and one more whose variables are the changes in its comparisons.
  [[nodiscard]] static std::shared_ptr<const std::vector<Tensor>> with_outcomes(std::span<const Tensor> inputs);
  /// Whether all that the CTA did to global memory was to read what the launch leaves alone, and to store plainly.
  [[nodiscard]] static bool can_cut(const Template& whole);

  /// Takes the cells of `whole`, which must outlive it.
  Slices(Template& whole, std::span<const Tensor> inputs, const Budget& budget);

  /// Adds an instance for each slice of a CTA that fits the whole with these shifts.
  void add(std::uint64_t cta, std::span<const std::int64_t> shifts);

  std::vector<std::unique_ptr<Template>> templates;

 private:
  /// Two sets of cells with the same words differ only in where their first piece and their streams start.
  struct Spelling {
    std::vector<std::int64_t> words;
    std::vector<term::TermId> bases;  ///< the first variable of each stream
  };
  /// A number in the CTA that was run, and the column of what another adds to it.
  struct Position {
    std::int64_t here = 0;
    Column column{};
  };
  /// The template of a slice with certain outcomes. Each shift is one of the slice's positions plus a constant.
  struct Variant {
    struct Shift {
      std::optional<std::size_t> position;  ///< none for a stream that no term uses
      std::int64_t constant = 0;
    };
    Template* made = nullptr;
    std::vector<Shift> shifts;  ///< by column
  };
  /// All slices that are spelled alike.
  struct Kind {
    std::vector<Piece> pieces;  ///< of the first
    std::vector<term::TermId> bases;
    std::vector<std::size_t> outcomes;  ///< among the bases
    absl::flat_hash_map<std::vector<bool>, Variant> variants;
  };
  struct Slice {
    Kind* kind = nullptr;
    std::vector<Position> positions;  ///< of each base, and then of the first piece
  };

  [[nodiscard]] static Spelling spell(const term::Store& store, std::span<const Cell> cells,
                                      std::span<const Piece> pieces);
  [[nodiscard]] Variant specialise(const Kind& kind, std::span<const std::int64_t> positions, std::uint64_t cta);

  const Template& whole_;
  std::span<const Tensor> inputs_;
  const Budget& budget_;
  std::vector<Cell> cells_;
  std::vector<Slice> slices_;
  absl::node_hash_map<std::vector<std::int64_t>, Kind> kinds_;
  /// The templates by their words, each with its bases.
  absl::flat_hash_map<std::vector<std::int64_t>, std::pair<Template*, std::vector<term::TermId>>> known_;
};

}  // namespace kerneq::exec
