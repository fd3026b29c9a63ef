// Loads and stores of several values at one address, for every strand.
#pragma once

#include <span>

#include "exec/cta/cta.h"
#include "exec/instructions/decoder.h"

namespace kerneq::exec {

/// The results, or the values, lie one after another in memory.
void load(Cta& cta, Strands strands, const Address& address, std::span<const Slot> results);
void store(Cta& cta, Strands strands, const Address& address, std::span<const Slot> values, const Update& update);
/// The same, with no regard for locks.
void load_directly(Cta& cta, Strands strands, const Address& address, std::span<const Slot> results);
void store_directly(Cta& cta, Strands strands, const Address& address, std::span<const Slot> values,
                    const Update& update);

/// Each emits an access. A load gives one value of all the address's bytes.
[[nodiscard]] Slot emit_load(Emitter& emit, const Address& address);
void emit_store(Emitter& emit, const Address& address, std::vector<Slot> values, const Update& update = {});

/// Takes the modifiers for the order and the scope, and the hints for caches, which change nothing.
ptx::Semantics take_ordering(Decoder& d);
/// `.add`, `.min`, `.max`, `.and`, `.or` or `.xor`.
[[nodiscard]] Update::Op take_reduction(Decoder& d);
/// A reduction of such elements. Wrapping addition and logic are the same for signed and unsigned words.
[[nodiscard]] Update reduction_of(Update::Op op, Type element);

}  // namespace kerneq::exec
