// Gives each call of `malloc`, and so of `new`, memory of its own: a scratch tensor, or a local array.
//
// A call in a loop gets one array for all turns, which is right since a pointer that passed from one turn to a later
// one would have no known object.
#pragma once

#include <vector>

#include "plain/slices.h"

namespace kerneq::plain {

/// The kernel with those calls replaced, and without `free`. The new tensors are appended to `tensors`, and their
/// addresses to the arguments of `call`. With `prefers_arrays`, memory that one loop writes and alone reads is a local
/// array.
[[nodiscard]] ptx::Kernel with_heap_placed(const Body& body, bool prefers_arrays, Launch& call,
                                           std::vector<Tensor>& tensors);

/// Whether every load and store that is reached has a known object.
[[nodiscard]] bool knows_all_objects(const Body& body);

}  // namespace kerneq::plain
