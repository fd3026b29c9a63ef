// What `decide` sees of a check: one pair of terms for each class of cells, made on demand, a batch at a time.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "term/store.h"

namespace kerneq::reduce {

/// What the two programs leave in one cell: two reals, or two words of one width. Neither is marked.
struct CellPair {
  term::TermId reference;
  term::TermId candidate;
};

/// Consecutive classes in a store of their own, in which a variable's stream is its tensor and its offset its element.
struct Batch {
  std::unique_ptr<term::Store> store;
  std::vector<CellPair> pairs;
};

class Classes {
 public:
  virtual ~Classes() = default;

  /// Classes are in the order of their first cells, so neighbours tend to share most of their terms.
  [[nodiscard]] virtual std::size_t size() const = 0;

  /// Class `first`, and those after it and before `last` for as long as the store stays small. Thread-safe.
  [[nodiscard]] virtual Batch load(std::size_t first, std::size_t last) const = 0;
};

}  // namespace kerneq::reduce
