// What `decide` sees of a check: one pair of terms for each class of cells, made on demand, a batch at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "reduce/families.h"
#include "term/store.h"

namespace kerneq::reduce {

/// What the two programs leave in one cell: two reals, or two words of one width. Neither is marked.
struct CellPair {
  term::TermId reference;
  term::TermId candidate;
};

/// Some classes in a store of their own, in which a variable's stream is its tensor and its offset its element.
struct Batch {
  std::unique_ptr<term::Store> store;
  std::vector<CellPair> pairs;
};

class Classes {
 public:
  static constexpr std::size_t kMostInABatch = std::size_t{1} << 17U;

  virtual ~Classes() = default;

  /// Classes are in the order of their first cells, so neighbours tend to share most of their terms.
  [[nodiscard]] virtual std::size_t size() const = 0;

  /// The first of `indices`, and those after it for as long as the store stays small. Thread-safe.
  [[nodiscard]] virtual Batch load(std::span<const std::size_t> indices) const = 0;
  [[nodiscard]] Batch load(std::size_t first, std::size_t last) const {
    std::vector<std::size_t> indices(std::min(last - first, kMostInABatch));
    std::iota(indices.begin(), indices.end(), first);
    return load(indices);
  }

  /// As `families_of`. There are none if the classes come from no templates.
  [[nodiscard]] virtual std::vector<Family> families(std::span<const std::size_t> /*indices*/, double /*least*/) const {
    return {};
  }
};

}  // namespace kerneq::reduce
