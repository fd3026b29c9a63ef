// Turns the stamped terms of a program into those that are decided.
//
// Each term has two images. Under anything discrete (a floor, an integer, a bit pattern, an address, the condition of a
// fault) it is what the machine holds, with an `Op::round` for each stamp. Anywhere else its stamps are dropped. So
//
//   y = a * b; out = y + table[(int)y]     is     a*b + table[int(f32(a*b))]
//
// Terms have one zero, so a sign bit becomes a condition, which says from the operands where the value is -0.
#pragma once

#include "exec/program.h"

namespace kerneq::discrete {

/// The program must have been run in `Arithmetic::machine`. `sensitivities` are what is to count, in both programs of
/// the check alike.
void resolve(exec::Program& program, term::Sensitivities sensitivities, const Budget& budget);

}  // namespace kerneq::discrete
