// The cells of some classes in their templates' own terms, with their loops, for those who need not expand them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/budget.h"
#include "kerneq/lanes.h"
#include "term/store.h"

namespace kerneq::reduce {

struct CellClass;

/// Some cells of one template, and the instances of which just those are wanted. A variable's element is its offset
/// plus its stream's shift, and its steps.
struct Family {
  /// What one side leaves in the first cell of a class.
  struct Member {
    std::uint32_t place = 0;  ///< of the class, among those that were asked for
    bool is_candidate = false;
    std::uint32_t instance = 0;
    std::uint32_t cell = 0;
    double weight = 0;  ///< roughly its share of the weight of a store in which all members were expanded
  };

  std::unique_ptr<term::Store> store;
  std::vector<term::TermId> cells;
  std::vector<std::uint32_t> shifts;  ///< by stream without steps: an argument, or `eval::kAbsent`
  std::vector<std::uint32_t> turns;   ///< by loop: an argument
  eval::Instances instances;
  std::vector<Member> members;
};

/// Leaves out the classes in which a side is not written on every input, is marked, or may be infinite or NaN outside
/// a partial operation, and those that would not fit in memory. Gives none if all together weigh less than `least`.
[[nodiscard]] std::vector<Family> families_of(std::span<const CellClass* const> classes, double least,
                                              const Budget& budget);

}  // namespace kerneq::reduce
