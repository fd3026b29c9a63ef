// The instructions on floats as the machine runs them: bits in, bits out.
//
// They are decoded here a second time, with none of the executor's primitives on reals, so that a mistake in either
// shows as a disagreement. Whatever only moves or chooses bits is left to the executor's own decoding.
#pragma once

#include "exec/instructions/decoder.h"

namespace kerneq::exec {

/// For `Overlay::instead`.
[[nodiscard]] bool decode_for_machine(Decoder& decoder);

}  // namespace kerneq::exec
