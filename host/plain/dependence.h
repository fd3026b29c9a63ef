// Whether two turns of a loop can touch the same bytes.
#pragma once

#include <span>

#include "plain/outline.h"

namespace kerneq::plain {

/// A load or a store of one object.
struct Access {
  Affine offset;
  unsigned bytes = 0;
  bool is_store = false;
};

/// Whether no store in one turn meets any access in another, whatever the counters of all other loops are.
[[nodiscard]] bool are_apart(std::span<const Access> accesses, const Loop& loop, const Ranges& ranges);

}  // namespace kerneq::plain
