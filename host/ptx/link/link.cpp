#include "ptx/idioms/idioms.h"
#include "ptx/link/liveness.h"
#include "ptx/link/passes.h"
#include "ptx/maths/library.h"
#include "ptx/names.h"

namespace kerneq::ptx {
namespace {

void mark_endless_code(Kernel& kernel, const Graph& graph) {
  std::vector<bool> can_exit(graph.blocks.size());
  std::vector<std::uint32_t> pending;
  for (std::uint32_t block = 0; block < graph.blocks.size(); ++block) {
    if (ends_thread(kernel.code[graph.blocks[block].end - 1])) pending.push_back(block);
  }
  while (!pending.empty()) {
    const std::uint32_t block = pending.back();
    pending.pop_back();
    if (can_exit[block]) continue;
    can_exit[block] = true;
    pending.insert(pending.end(), graph.blocks[block].predecessors.begin(), graph.blocks[block].predecessors.end());
  }
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    kernel.code[position].never_exits = !can_exit[graph.block_of[position]];
  }
}

}  // namespace

Kernel link(const Module& module, std::string_view name, const Location& asked_at, const Budget& budget,
            const ModelLoader& load_models) {
  const Function& entry = find_entry(module, name, asked_at);
  Kernel kernel = inline_calls(module, entry, budget);
  kernel.name = function_name(entry.symbol);
  kernel.required_block = entry.required_block;
  kernel.max_block = entry.max_block;
  kernel.cluster = entry.cluster;
  kernel.target = module.target;
  kernel.needs_cluster = entry.needs_cluster;
  kernel.most_cluster_ctas = entry.most_cluster_ctas;

  split_wide_registers(kernel);
  forward_parameters(kernel, budget);
  order_blocks(kernel, budget);
  shorten_call_operands(kernel, budget);
  recognise_idioms(kernel, budget);
  remove_dead_code(kernel, budget);
  maths::recognise_library(kernel, load_models, budget);
  cut_frames(kernel);
  remove_unused_names(kernel);

  kernel.liveness = std::make_shared<const Liveness>(kernel, budget);
  kernel.liveness->mark_dead_results(kernel);
  mark_endless_code(kernel, kernel.liveness->graph());
  allocate_slots(kernel, budget);
  return kernel;
}

}  // namespace kerneq::ptx
