// Tells PTX that kerneq cannot read from text that is not PTX. ptxas is the judge.
#pragma once

#include <string_view>

#include "lower/lower.h"
#include "ptx/module.h"

namespace kerneq {

/// `ptx::parse`, but what that cannot read is an `InputError` if ptxas refuses it too, and is otherwise skipped. What
/// cannot be skipped is `Undecided`, or an `InputError` if there is no ptxas.
[[nodiscard]] ptx::Module read_ptx(const lower::Ptx& ptx, std::string_view arch, const Options& options,
                                   const Budget& budget);

}  // namespace kerneq
