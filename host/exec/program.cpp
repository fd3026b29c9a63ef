#include "exec/program.h"

#include <fmt/core.h>

#include "exec/grid/commit.h"
#include "exec/grid/conflicts.h"

namespace kerneq::exec {
namespace {

/// nvcc declares most arrays as bytes, so their alignment is all that hints at their elements.
Type element_type(const ptx::Variable& variable) {
  if (variable.type.ends_with("64") || (variable.alignment == 8 && variable.bytes % 8 == 0)) return Type::u64;
  if (variable.alignment >= 4 && variable.bytes % 4 == 0) return Type::u32;
  return variable.alignment >= 2 && variable.bytes % 2 == 0 ? Type::u16 : Type::u8;
}

Tensor as_tensor(const ptx::Variable& variable) {
  if (variable.is_extern) throw Undecided(fmt::format("the variable {} is defined in another module", variable.name));
  const Type type = element_type(variable);
  Tensor tensor{variable.name, type, {static_cast<std::int64_t>(variable.bytes / byte_size(type))}, Role::scratch};
  tensor.values.resize(variable.initial.empty() ? 1 : tensor.elements());
  for (std::size_t at = 0; at < variable.initial.size(); ++at) {
    tensor.values[at / byte_size(type)] +=
        static_cast<Number>(std::uint64_t{variable.initial[at]} << 8 * (at % byte_size(type)));
  }
  return tensor;
}

std::vector<const Template*> templates_of(const Cover& cover) {
  std::vector<const Template*> templates;
  for (const Run* run : cover.runs()) templates.push_back(run->made.get());
  return templates;
}

struct Covered {
  std::vector<Writes> writes;
  bool conflicts_left = false;
};

/// Covers the grid, and then runs again, on their own, the CTAs whose footprints meet.
Covered cover_and_settle(Cover& cover, const Setting& setting, std::size_t most_conflicts) {
  Covered covered;
  cover.cover();
  for (bool knows_conflicts = false; cover.ending() != Ending::halted;) {
    const std::vector<const Template*> templates = templates_of(cover);
    covered.writes = Writes::of(templates, setting.tensors.size(), setting.budget);
    if (knows_conflicts) break;
    const Conflicts conflicts = find_conflicts(templates, covered.writes, most_conflicts, setting.budget);
    knows_conflicts = conflicts.with_themselves.empty();
    if (knows_conflicts && conflicts.with_others.empty()) break;
    covered.conflicts_left = knows_conflicts && conflicts.some_left_out;
    cover.single_out(knows_conflicts ? conflicts.with_others : conflicts.with_themselves);
  }
  return covered;
}

}  // namespace

Program::Program(std::span<const Tensor> inputs, std::span<const Launch> launches, std::span<const Linked> kernels)
    : inputs_(inputs), tensors_(inputs.begin(), inputs.end()) {
  std::map<std::pair<std::size_t, std::string>, std::size_t> known;
  std::vector<std::vector<std::size_t>> globals(kernels.size());
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    for (const ptx::Variable& variable : kernels[i].kernel->variables) {
      std::size_t position = 0;
      if (variable.space == Space::global) {
        position = known.try_emplace({kernels[i].module, variable.symbol}, tensors_.size()).first->second;
        if (position == tensors_.size()) tensors_.push_back(as_tensor(variable));
      }
      globals[i].push_back(position);
      if (variable.symbol.starts_with("__local_depot")) {
        assumptions_.insert(fmt::format("no local array of {} overruns into another: its PTX makes them one allocation",
                                        kernels[i].kernel->name));
      }
      if ((variable.space == Space::global || variable.space == Space::constant) && variable.initial.empty()) {
        assumptions_.insert(fmt::format("{} starts as zeros, as it does when its module is loaded", variable.name));
      }
    }
  }
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Plan& plan = plans_.emplace_back(launches[i], kernels[i].kernel, tensors_, globals[i]);
    assumptions_.insert(plan.code.assumptions.begin(), plan.code.assumptions.end());
  }
}

void Program::run(const Options& options, std::size_t most_conflicts, const Budget& budget) {
  state_ = State::finished;
  contents_.assign(tensors_.size(), {});
  templates_.clear();
  faults_ = std::make_unique<Faults>();
  stats_ = {};
  for (std::uint32_t launch = 0; launch < plans_.size() && state_ != State::stopped; ++launch) {
    run_launch(launch, options, most_conflicts, budget);
  }
}

void Program::run_launch(std::uint32_t launch, const Options& options, std::size_t most_conflicts,
                         const Budget& budget) {
  const Setting setting{plans_[launch], launch, inputs_, tensors_, contents_, *faults_, budget, options.max_steps};
  Cover cover(setting, options.templates);
  std::optional<Covered> covered;
  while (!covered) {
    try {
      covered = cover_and_settle(cover, setting, most_conflicts);
    } catch (const Restart&) {
      cover.start_over();
    }
  }
  tally(launch, cover);
  if (covered->conflicts_left) state_ = State::conflicts_left;
  if (cover.ending() != Ending::finished) state_ = State::stopped;
  std::ranges::move(cover.take_templates(), std::back_inserter(templates_));
  for (std::uint32_t tensor = 0; state_ != State::stopped && tensor < tensors_.size(); ++tensor) {
    if (!covered->writes[tensor].empty())
      contents_[tensor].overwrite(commit(setting, tensor, covered->writes[tensor], templates_));
  }
}

void Program::tally(std::uint32_t launch, const Cover& cover) {
  const Plan& plan = plans_[launch];
  stats_.ctas += volume(plan.launch.grid);
  stats_.ctas_run += cover.ctas_run();
  stats_.thread_instructions_run += cover.thread_instructions_run();
  for (const Run* run : cover.runs()) {
    stats_.thread_instructions += run->thread_instructions * run->made->instances.size();
    for (const AllocationId id : run->underaligned) {
      warnings_.insert(
          fmt::format("{} accesses {} in units wider than its declared alignment of {} bytes; that works only if it "
                      "happens to be placed well",
                      plan.kernel->name, plan.layout[id].name, plan.layout[id].alignment));
    }
  }
}

void Program::add_to(Report& report) const {
  report.stats.ctas += stats_.ctas;
  report.stats.ctas_run += stats_.ctas_run;
  report.stats.thread_instructions += stats_.thread_instructions;
  report.stats.thread_instructions_run += stats_.thread_instructions_run;
  report.warnings.insert(report.warnings.end(), warnings_.begin(), warnings_.end());
  report.assumptions.insert(report.assumptions.end(), assumptions_.begin(), assumptions_.end());
}

}  // namespace kerneq::exec
