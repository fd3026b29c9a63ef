// Puts back the operations that a compiler expanded into bit tricks.
//
// Only the last instruction of an idiom is replaced, by code that gives its result from the idiom's inputs. So it does
// not matter where the earlier steps are or what else uses them; `remove_dead_code` drops those that nothing needs.
#pragma once

#include "base/budget.h"
#include "ptx/kernel.h"

namespace kerneq::ptx {

/// The blocks must have been ordered.
void recognise_idioms(Kernel& kernel, const Budget& budget);

}  // namespace kerneq::ptx
