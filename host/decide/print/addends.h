// Reads nested additions, subtractions and sums as one list of signed products.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "term/store.h"

namespace kerneq::print {

struct Addend {
  term::TermId left;
  term::TermId right = term::kOne;
  bool negative = false;
};

struct Addends {
  std::vector<Addend> first;
  std::uint64_t count = 0;
  /// False if sharing made the list too long to count, so that `count` is only a lower bound.
  bool counted = true;
};

[[nodiscard]] bool is_additive(term::Op op);

/// The addends of a real in order, of which no more than `most` are listed.
[[nodiscard]] Addends addends(const term::Store& store, term::TermId real, std::size_t most);

}  // namespace kerneq::print
