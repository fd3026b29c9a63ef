// Compares two safe programs, and puts what the ladder finds into the user's terms.
#pragma once

#include "decide/decide.h"
#include "reduce/pairing.h"

namespace kerneq {

[[nodiscard]] std::variant<decide::Proof, Verdict> compare_programs(const reduce::Pairing& pairing,
                                                                    const exec::Program& reference,
                                                                    const exec::Program& candidate,
                                                                    const Options& options, const Budget& budget,
                                                                    decide::Notes& notes);

}  // namespace kerneq
