// A term that stands for one of another store, so that it need not be copied.
//
// Launch n of a chain reads what launch n - 1 wrote. If each copied the whole term, the chain would take quadratic
// time. A reference has only the origins that a copy would be given as its operands, so it moves as the copy would. To
// the simplifier it is a finite real, of which nothing is known. A `Copier` expands it unless it is told to keep it.
#pragma once

#include <vector>

#include "term/store.h"

namespace kerneq::term {

struct Reference {
  const Store* store = nullptr;  ///< frozen; it must outlive the term
  TermId term;
  /// An input for offset 0 of each stream that was added to the store, in order.
  std::vector<TermId> origins;
  std::vector<std::int64_t> turns;  ///< of each of the store's loops

  [[nodiscard]] static Reference of(const Store& holder, TermId reference);
  [[nodiscard]] TermId in(Store& holder) const;
};

[[nodiscard]] inline bool is_reference(const Store& store, TermId term) {
  return store.op(term) == Op::pair && store.left(term).sort() == Sort::word;
}

/// Which terms of a frozen store a reference may hide. It may not hide anything that the executor looks for in a term:
/// marks, infinities, a float's bits, a magic constant, or that it is made of integers and constants alone.
class Referable {
 public:
  explicit Referable(const Store& store);

  [[nodiscard]] bool operator()(TermId term);

 private:
  enum class Content : std::uint8_t { unseen, constants, inputs, bits };

  const Store& store_;
  std::vector<Content> contents_;  ///< by node; empty if it has a stream of integers
};

}  // namespace kerneq::term
