// Loads and stores of several values at one address, for every lane.
#pragma once

#include <span>

#include "exec/cta/cta.h"
#include "exec/instructions/decoder.h"

namespace kerneq::exec {

/// The results, or the values, lie one after another in memory.
void load(Cta& cta, Lanes lanes, const Address& address, std::span<const Slot> results);
void store(Cta& cta, Lanes lanes, const Address& address, std::span<const Slot> values, const Update& update);
/// The same, with no regard for locks.
void load_directly(Cta& cta, Lanes lanes, const Address& address, std::span<const Slot> results);
void store_directly(Cta& cta, Lanes lanes, const Address& address, std::span<const Slot> values, const Update& update);

/// How an access takes part in the memory model.
struct Ordering {
  bool is_strong = false;    ///< atomic
  bool is_volatile = false;  ///< and so strong as well
  bool within_cta = false;
};

/// Takes the modifiers for the order and the scope, and the hints for caches, which change nothing.
[[nodiscard]] Ordering take_ordering(Decoder& decoder);
/// The number of elements that `.v2`, `.v4` or `.v8` gives, or 1.
[[nodiscard]] unsigned take_vector_size(Decoder& decoder);

}  // namespace kerneq::exec
