// Makes a kernel and a grid of a part of a function, with a thread for each turn of its parallel loops.
#pragma once

#include "plain/parts.h"

namespace kerneq::plain {

/// Sets the grid and the block of `launch`.
[[nodiscard]] ptx::Kernel kernel_of(const Body& body, const Part& part, Launch& launch, const Budget& budget);

/// Makes a kernel whose code has been edited ready to execute again.
void relink(ptx::Kernel& kernel, const Budget& budget);

}  // namespace kerneq::plain
