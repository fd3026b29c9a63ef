#include "check/rows.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>

namespace kerneq {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Special;
using Axes = std::vector<Rows::Axis>;

/// A CTA with fewer is quick enough as it is.
constexpr std::uint64_t kLeastCellsOfCta = 1 << 15;
constexpr std::uint64_t kShortestRow = 64;

bool names_only_positions(const ptx::Operand& operand) {
  return (operand.kind != ptx::Operand::Kind::special || operand.special <= Special::nctaid) &&
         std::ranges::all_of(operand.elements, names_only_positions);
}

/// Whether it means the same whichever threads share its warp and its CTA.
bool is_solitary(const ptx::Instruction& instruction) {
  const bool is_known =
      instruction.opcode <= Opcode::xor_ ||
      instruction.is_any({Opcode::ld, Opcode::st, Opcode::bra, Opcode::call, Opcode::exit, Opcode::trap});
  return is_known &&
         !instruction.has_any({Modifier::cta, Modifier::cluster, Modifier::volatile_, Modifier::relaxed,
                               Modifier::acquire, Modifier::release}) &&
         !(instruction.has(Modifier::uni) && instruction.guard) &&
         std::ranges::all_of(instruction.operands, names_only_positions);
}

bool stores_in_a_loop(const ptx::Kernel& kernel) {
  for (auto last = kernel.code.begin(); last != kernel.code.end(); ++last) {
    const auto head = last->opcode == Opcode::bra ? kernel.code.begin() + last->operands.front().value : last;
    if (head < last && std::any_of(head, last, [](const auto& each) { return each.opcode == Opcode::st; })) return true;
  }
  return false;
}

bool could_be_split(const Launch& launch, const ptx::Kernel& kernel) {
  return exec::volume(launch.block) > 1 && !launch.cluster && !kernel.cluster && !launch.cooperative &&
         launch.shared == 0 && std::ranges::count(kernel.variables, ptx::Space::shared, &ptx::Variable::space) == 0 &&
         std::ranges::all_of(kernel.code, is_solitary) && stores_in_a_loop(kernel);
}

std::uint32_t extent_of(const Launch& launch, const Rows::Axis& axis) {
  return (axis.index == Special::tid ? launch.block : launch.grid)[axis.axis];
}

Axes axes_of(const Launch& launch) {
  Axes axes;
  for (const Special index : {Special::tid, Special::ctaid}) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (extent_of(launch, {index, axis}) > 1) axes.push_back({index, axis});
    }
  }
  return axes;
}

void renumber(ptx::Operand& operand, const Launch& launch, const Axes& axes) {
  for (ptx::Operand& element : operand.elements) renumber(element, launch, axes);
  if (operand.kind != ptx::Operand::Kind::special) return;
  const auto axis = static_cast<std::size_t>(operand.value);
  if (const auto found = std::ranges::find(axes, Rows::Axis{operand.special, axis}); found != axes.end()) {
    operand.special = Special::ctaid;
    operand.value = found - axes.begin();
    return;
  }
  const bool is_extent = operand.special == Special::ntid || operand.special == Special::nctaid;
  const std::int64_t extent = (operand.special == Special::ntid ? launch.block : launch.grid)[axis];
  operand = {.kind = ptx::Operand::Kind::integer, .value = is_extent ? extent : 0};
}

/// Whether the first threads are alike, and write long rows.
bool writes_rows(std::span<const Tensor> tensors, Launch launch, exec::Linked linked, std::uint64_t threads,
                 Options options, const Budget& budget) try {
  constexpr std::uint32_t kThreadsTried = 4;
  constexpr std::uint64_t kMostSteps = 1 << 23;
  launch.grid = {std::min(launch.grid[0], kThreadsTried), 1, 1};
  options.loops = false;
  options.max_steps = std::min(options.max_steps, kMostSteps);
  linked.queueing.unordered.clear();
  exec::Program trial(tensors, {&launch, 1}, {&linked, 1});
  trial.run(options, 1, budget);
  if (trial.templates().size() != 1) return false;
  const exec::Template& made = *trial.templates().front();
  return made.cells.size() * threads >= kLeastCellsOfCta && made.cells.size() >= kShortestRow * made.pieces.size();
} catch (const Undecided&) {
  budget.poll();
  return false;
}

}  // namespace

void Rows::split(Kernels& kernels, const Options& options, const Budget& budget) {
  if (!options.templates || options.assume_converged_warps || !options.survey.empty()) return;
  for (Schedule* schedule : {&kernels.reference, &kernels.candidate}) {
    // A fault names only its kernel, which must tell how to number its threads.
    std::map<std::string, int> launches;
    for (const exec::Linked& linked : schedule->kernels) ++launches[linked.kernel->name];
    for (std::size_t i = 0; i < schedule->launches.size(); ++i) {
      const Launch& launch = schedule->launches[i];
      const ptx::Kernel& kernel = *schedule->kernels[i].kernel;
      const Axes axes = axes_of(launch);
      if (launches[kernel.name] > 1 || !schedule->resources[i] || axes.size() > 3 || !could_be_split(launch, kernel))
        continue;

      auto own = std::make_shared<ptx::Kernel>(kernel);
      own->required_block = own->max_block = std::nullopt;
      for (ptx::Instruction& instruction : own->code) {
        for (ptx::Operand& operand : instruction.operands) renumber(operand, launch, axes);
      }
      Launch single = launch;
      single.grid = single.block = {1, 1, 1};
      for (std::size_t axis = 0; axis < axes.size(); ++axis) single.grid[axis] = extent_of(launch, axes[axis]);
      exec::Linked linked = schedule->kernels[i];
      linked.kernel = std::move(own);
      if (!writes_rows(kernels.tensors, single, linked, exec::volume(launch.block), options, budget)) continue;
      // This throws if the kernel was not compiled for such a block.
      (void)exec::Program(kernels.tensors, {&launch, 1}, {&schedule->kernels[i], 1});
      splits_.push_back({schedule == &kernels.reference ? Side::reference : Side::candidate, kernel.name, axes});
      schedule->launches[i] = std::move(single);
      schedule->kernels[i] = std::move(linked);
    }
  }
}

void Rows::restore(Unsafe& fault) const {
  for (Access& access : fault.accesses) {
    const auto split = std::ranges::find_if(
        splits_, [&](const Split& each) { return each.side == fault.program && each.kernel == access.kernel; });
    if (split == splits_.end()) continue;
    const Dim3 number = std::exchange(access.cta, {});
    for (std::size_t i = 0; i < split->axes.size(); ++i)
      (split->axes[i].index == Special::tid ? access.thread : access.cta)[split->axes[i].axis] = number[i];
    fault.replay.clear();
    absl::StrReplaceAll({{"by another CTA", "by another thread"}}, &fault.message);
  }
}

}  // namespace kerneq
