#include "ptx/idioms/idioms.h"

#include "ptx/idioms/division.h"
#include "ptx/idioms/expf.h"
#include "ptx/idioms/half_patches.h"
#include "ptx/idioms/joined_bounds.h"
#include "ptx/link/edits.h"

namespace kerneq::ptx {

void recognise_idioms(Kernel& kernel, const Budget& budget) {
  const Dataflow dataflow(kernel, budget);
  Divisions divisions(kernel, dataflow);
  Edits edits;
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    budget.poll();
    std::vector<Instruction> replacement = divisions.rewrite(position);
    if (replacement.empty()) replacement = rewrite_expf(kernel, dataflow, position);
    if (replacement.empty()) replacement = rewrite_half_patch(kernel, dataflow, position);
    if (replacement.empty()) replacement = rewrite_joined_bounds(kernel, dataflow, position);
    if (replacement.empty()) continue;
    for (Instruction& instruction : replacement) instruction.location = kernel.code[position].location;
    // The instructions before the last write only registers of their own.
    replacement.back().guard = kernel.code[position].guard;
    edits.replace(position, std::move(replacement));
  }
  std::move(edits).apply(kernel.code);
}

}  // namespace kerneq::ptx
