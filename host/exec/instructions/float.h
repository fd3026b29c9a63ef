// Float operations that several families are built on.
#pragma once

#include "exec/instructions/decoder.h"

namespace kerneq::exec {

[[nodiscard]] Slot is_nan(Emitter& emit, Type format, Slot x);
/// `.sat`: clamps to [0, 1], and takes NaN to 0.
[[nodiscard]] Slot clamp_to_unit(Emitter& emit, Type format, Slot x);
/// `x` within [low, high]. NaN stays NaN.
[[nodiscard]] Slot clamp(Emitter& emit, Type format, Slot x, double low, double high);
[[nodiscard]] Slot copy_sign(Emitter& emit, Type format, Slot magnitude, Slot sign);

/// `Decoder::elementwise` for a result of `type`. With a second type, as in `add.f32.f16`, all but the last source have
/// that one, and `widen` converts them first.
void on_mixed_floats(Decoder& d, OperandType type, std::size_t count, const std::function<Slot(Type from, Slot)>& widen,
                     const std::function<Slot(std::span<const Slot>)>& each);

/// Whether it is a `cvt` to or from a microscaling format. Those mean the same over the reals and on the machine.
[[nodiscard]] bool converts_microscaling(const ptx::Instruction& instruction);
void decode_microscaling_conversion(Decoder& d);

/// Whether one of `outcomes` is how two floats compare. Only the format and the flushing of the mode count.
using CompareFloats = Slot (*)(Emitter&, Outcomes outcomes, FloatMode, Slot x, Slot y);
/// Decodes a `setp`, a `set` or a `slct`.
void decode_comparison(Decoder& d, CompareFloats compare);

}  // namespace kerneq::exec
