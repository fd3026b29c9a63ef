#include "exec/program.h"

#include <fmt/core.h>

#include "exec/grid/commit.h"
#include "exec/grid/positions.h"
#include "exec/grid/scatters.h"
#include "exec/grid/settle.h"
#include "exec/protocol/protocol.h"
#include "exec/protocol/rounds.h"
#include "term/cases.h"
#include "term/marks.h"

namespace kerneq::exec {
namespace {

/// nvcc declares most arrays as bytes, so their alignment is all that hints at their elements.
Type element_type(const ptx::Variable& variable) {
  if (variable.type.width == 64 || (variable.alignment == 8 && variable.bytes % 8 == 0)) return Type::u64;
  if (variable.alignment >= 4 && variable.bytes % 4 == 0) return Type::u32;
  return variable.alignment >= 2 && variable.bytes % 2 == 0 ? Type::u16 : Type::u8;
}

bool steers_by_order(const CtaRun* run) {
  return std::ranges::any_of(run->made->obligations, [&](const Obligation& obligation) {
    return std::ranges::any_of(term::causes_in(run->made->store, obligation.term),
                               [](std::uint64_t cause) { return Faults::category(cause) == FaultCategory::order; });
  });
}

/// Whether a compare-and-swap loop could go on for ever, as far as terms show, even with no other thread in its way.
bool retries_on_data(const ptx::Kernel& kernel) {
  return std::ranges::any_of(find_retries(kernel), [](const Retry& retry) {
    return retry.exit || (retry.kind == Retry::Kind::update && !retry.guess) ||
           (retry.kind >= Retry::Kind::update && retry.loads.empty());
  });
}

}  // namespace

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

Program::Program(std::span<const Tensor> inputs, std::span<const Launch> launches, std::span<const Linked> kernels)
    : inputs_(inputs), tensors_(inputs.begin(), inputs.end()) {
  std::map<std::pair<std::size_t, std::string>, std::size_t> known;
  std::vector<std::vector<std::size_t>> globals(kernels.size());
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    for (const ptx::Variable& variable : kernels[i].kernel->variables) {
      if (const auto named = kernels[i].variables.find(variable.symbol); named != kernels[i].variables.end()) {
        globals[i].push_back(named->second);
        variables_[named->second] = !variable.initial.empty();
        continue;
      }
      std::size_t position = 0;
      if (variable.space == Space::global) {
        position = known.try_emplace({kernels[i].module, variable.symbol}, tensors_.size()).first->second;
        if (position == tensors_.size()) tensors_.push_back(as_tensor(variable));
        variables_[position] = !variable.initial.empty();
      }
      globals[i].push_back(position);
    }
  }
  const auto table = std::make_shared<const TensorTable>(tensors_);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Plan& plan = plans_.emplace_back(launches[i], kernels[i].kernel, table, kernels[i].is_absent, globals[i]);
    other_packings_.emplace_back();
    rivals_.add_launch(kernels[i].queueing);
    dependents_.add_launch(kernels[i].queueing.stream, launches[i].programmatic);
    lanes_.push_back(kernels[i].lanes);
    assumptions_.insert(plan.code.assumptions.begin(), plan.code.assumptions.end());
  }
  start_.resize(tensors_.size());
}

void Program::start_unwritten(std::span<const Range> ranges) {
  constexpr std::int64_t kBlankCells = 1024;
  std::map<std::uint32_t, std::vector<Band>> bands;
  for (const Range& range : ranges) {
    std::vector<Band>& own = bands[range.tensor];
    if (own.empty()) {
      // Its instances lie end to end over the whole variable.
      Template& blank = blanks_.emplace_back(inputs_);
      const Tensor& variable = tensors_[range.tensor];
      blank.cells.assign(kBlankCells, {blank.store.word(bit_size(variable.type), 0), term::kFalse});
      blank.pieces.push_back({{range.tensor, Column::fixed, 0, kBlankCells}});
      for (std::int64_t at = 0; at < variable.elements(); at += kBlankCells) blank.instances.append(0, {});
      blank.store.freeze();
    }
    own.push_back({range.begin, range.begin + range.length, &blanks_.back(), blanks_.back().pieces.data()});
  }
  for (auto& [tensor, own] : bands) start_[tensor].overwrite(own);
}

Code Program::decode(std::uint32_t launch, Overlay overlay, const Options& options) const {
  if (options.assume_converged_warps) overlay = with_converged_warps(overlay);
  if (lanes_[launch] != ActiveLanes::together) overlay = with_active_lanes(std::move(overlay), lanes_[launch]);
  if (survey_) overlay = survey_->watching(std::move(overlay));
  if (arithmetic_ != term::Arithmetic::exact) overlay.stamps = launch;
  const Plan& plan = plans_[launch];
  Code code = decode_kernel(*plan.kernel, plan.launch, plan.layout, overlay);
  code.arithmetic = arithmetic_;
  return code;
}

void Program::run(const Options& options, std::size_t most_conflicts, const Budget& budget) {
  if (!options.survey.empty()) survey_ = std::make_unique<Survey>(options.survey);
  faults_ = std::make_unique<Faults>();
  // Launches that are found to overlap must be run as rivals from the start.
  for (bool has_more = true; std::exchange(has_more, false);) {
    rivals_.forget_runs();
    run_launches(options, most_conflicts, budget);
    for (const auto& [earlier, dependent] : std::exchange(overlaps_, {}))
      has_more |= rivals_.add_overlap(earlier, dependent);
  }
  const auto plan_of = [&](std::uint32_t launch) -> const Plan& { return plans_[launch]; };
  if (!rivals_.need_second_run(plan_of, tensors_, templates_, budget)) return;
  // The second run builds on the footprints of the first, and does not run the early parts of dependents again.
  const std::optional<std::string> first_doubt = doubt_;
  run_launches(options, most_conflicts, budget);
  if (!doubt_) doubt_ = first_doubt;
}

void Program::run_launches(const Options& options, std::size_t most_conflicts, const Budget& budget) {
  state_ = State::finished;
  contents_ = start_;
  residencies_.clear();
  templates_.clear();
  doubt_.reset();
  placement_doubt_.reset();
  other_packings_.assign(plans_.size(), {});
  stats_ = {};
  summarised_instructions_ = 0;
  for (std::uint32_t launch = 0; launch < plans_.size() && state_ != State::stopped; ++launch) {
    run_launch(launch, options, most_conflicts, budget);
  }
}

void Program::run_launch(std::uint32_t launch, const Options& options, std::size_t most_conflicts,
                         const Budget& budget) {
  const bool overlaps = dependents_.is_dependent(launch) && rivals_.has_any(launch);
  if (Plan& plan = plans_[launch]; options.assume_converged_warps || arithmetic_ != term::Arithmetic::exact ||
                                   survey_ || overlaps || lanes_[launch] != ActiveLanes::together) {
    if (survey_) survey_->look_at(*plan.kernel, plan.launch);
    const auto is_awaited = [this, launch](std::uint32_t other) { return rivals_.overlap(other, launch); };
    plan.code = decode(launch, overlaps ? with_late_dependency(is_awaited) : Overlay{}, options);
    assumptions_.insert(plan.code.assumptions.begin(), plan.code.assumptions.end());
  }
  Setting setting{plans_[launch], launch, inputs_, tensors_, contents_, *faults_, budget, options.max_steps};
  setting.rival_writes = rivals_.writes_against(launch, budget);
  setting.rivals = &rivals_;
  setting.ctas = ctas_;
  setting.when_slow = when_slow_;
  if (options.templates && options.loops && arithmetic_ == term::Arithmetic::exact && !survey_)
    setting.loops = options.eager ? Setting::Loops::summarised_eagerly : Setting::Loops::summarised;
  if (positions_in(inputs_) && !rivals_.has_any(launch))
    setting.few_places = !options.templates ? kMostPlaces : options.eager ? 1 : term::kFewPlaces;
  rivals_.note_start(launch, contents_);
  if (dependents_.is_dependent(launch) && !rivals_.is_second_run()) run_early_part(setting, options, most_conflicts);

  const std::optional<ProtocolCode> protocols = setting.plan.cluster().size > 1 || setting.plan.cluster().batch > 1
                                                    ? std::nullopt
                                                    : find_protocols(*setting.plan.kernel);
  if (protocols && (protocols->cuts == Cuts::at_grid_barriers || retries_on_data(*setting.plan.kernel)))
    return run_protocols(setting, *protocols, options, most_conflicts);
  // The first conflict tends to show that a protocol is in use, and each one costs runs of a CTA.
  Cover cover(setting, options.templates);
  Settled settled = settle(cover, setting, protocols ? 1 : most_conflicts);
  if (protocols && settled.conflicts_left && std::ranges::none_of(cover.runs(), steers_by_order)) {
    cover.start_over();
    settled = settle(cover, setting, most_conflicts);
  }
  if (protocols && std::ranges::any_of(cover.runs(), steers_by_order))
    return run_protocols(setting, *protocols, options, most_conflicts);
  tally(launch, cover);
  if (settled.conflicts_left) state_ = State::conflicts_left;
  if (cover.ending() != Ending::finished) state_ = State::stopped;
  std::vector<std::unique_ptr<Template>> made = cover.take_templates();
  // A chain of launches would otherwise gain a column with each one.
  for (const auto& each : made) {
    for (auto& [stream, column] : each->streams) column = each->instances.first_like(column);
  }
  rivals_.note(launch, made);
  std::vector<const Template*> sources(made.size());
  std::ranges::transform(made, sources.begin(), &std::unique_ptr<Template>::get);
  std::ranges::move(made, std::back_inserter(templates_));
  const bool wants_sums =
      wants_results_ || launch + 1 < plans_.size() || rivals_.has_any(launch) || plans_[launch].launch.programmatic;
  for (const auto& [tensor, writes] : settled.writes) {
    if (state_ != State::stopped) contents_[tensor].overwrite(commit(setting, tensor, writes, templates_, wants_sums));
  }
  if (state_ != State::stopped && !commit_scatters(setting, options, most_conflicts, sources, contents_, templates_))
    state_ = State::conflicts_left;
  if (state_ != State::stopped && !rivals_.mark_shared_cells(setting, most_conflicts, contents_, templates_)) {
    state_ = State::conflicts_left;
  }
}

void Program::run_early_part(const Setting& whole, const Options& options, std::size_t most_conflicts) {
  std::atomic<bool> holds_back = false;
  Plan plan = whole.plan;
  plan.code = decode(whole.launch, until_dependency(holds_back), options);
  Setting setting{plan, whole.launch, inputs_, tensors_, contents_, *faults_, whole.budget, whole.max_steps};
  setting.ctas = whole.ctas;
  setting.loops = whole.loops;
  setting.few_places = whole.few_places;
  Cover cover(setting, options.templates);
  static_cast<void>(settle(cover, setting, most_conflicts));
  if (!doubt_ && (cover.ending() != Ending::finished || std::ranges::any_of(cover.runs(), steers_by_order))) {
    doubt_ = fmt::format("{}: what {} does before griddepcontrol.wait could not be followed", plan.launch.where.str(),
                         plan.kernel->name);
  }
  for (const std::uint32_t earlier : dependents_.meetings(setting, cover.templates(), holds_back, templates_))
    overlaps_.emplace_back(earlier, whole.launch);
  rivals_.note_early_part(whole.launch, cover.take_templates());
}

void Program::run_protocols(const Setting& plain, const ProtocolCode& protocols, const Options& options,
                            std::size_t most_conflicts) {
  launches_with_protocols_.insert(plain.launch);
  Plan plan = plain.plan;
  plan.code = decode(plain.launch, protocols.overlay, options);
  const Setting setting{plan, plain.launch, inputs_, tensors_, contents_, *faults_, plain.budget, plain.max_steps};
  const Stats before = stats_;
  std::uint64_t longest = 0;
  const auto count = [&](const Cover& cover) {
    tally(plain.launch, cover);
    longest = std::max(longest, std::exchange(stats_.thread_instructions, before.thread_instructions));
    stats_.ctas = before.ctas + volume(plan.launch.grid);
  };
  LaunchEffects left = run_in_rounds(setting, {protocols.cuts, options.templates, most_conflicts, count});
  stats_.thread_instructions = longest;
  if (left.conflicts_left) state_ = State::conflicts_left;
  if (left.stopped) state_ = State::stopped;
  residencies_[plain.launch] = std::move(left.residency);
  if (!doubt_) doubt_ = left.doubt;
  contents_ = std::move(left.contents);
  rivals_.note(plain.launch, left.templates, true);
  std::ranges::move(left.templates, std::back_inserter(templates_));
}

void Program::tally(std::uint32_t launch, const Cover& cover) {
  const Plan& plan = plans_[launch];
  stats_.ctas += volume(plan.launch.grid);
  stats_.ctas_run += cover.ctas_run() * plan.cluster().size;
  stats_.thread_instructions_run += cover.thread_instructions_run();
  for (const CtaRun* run : cover.runs()) {
    const Instances& instances = run->made->instances;
    stats_.thread_instructions += (run->thread_instructions + run->summarised_instructions) * instances.size();
    // Unrolled, each number of turns would have been a CTA to run.
    std::uint64_t lengths = 1;
    std::uint64_t more = 0;
    for (const auto& [column, instructions] : run->instructions_per_turn) {
      const auto [least, most, total] = instances.spread(column);
      more += instructions * total;
      lengths = std::max<std::uint64_t>(lengths, most - least + 1);
    }
    stats_.thread_instructions += more;
    const std::uint64_t usual = run->thread_instructions + run->summarised_instructions +
                                static_cast<std::int64_t>(more) / static_cast<std::int64_t>(instances.size());
    summarised_instructions_ += lengths * usual - run->thread_instructions;
    other_packings_[launch].insert(run->other_packings.begin(), run->other_packings.end());
    if (!placement_doubt_) placement_doubt_ = run->placement_doubt;
    for (const AllocationId id : run->underaligned) {
      warnings_.insert(
          fmt::format("{} accesses {} in units wider than its declared alignment of {} bytes; that works only if it "
                      "happens to be placed well",
                      plan.kernel->name, plan.layout[id].name, plan.layout[id].alignment));
    }
  }
}

void Program::add_to(Report& report) const {
  if (survey_) survey_->add_to(report.sizes);
  report.stats.ctas += stats_.ctas;
  report.stats.ctas_run += stats_.ctas_run;
  report.stats.thread_instructions += stats_.thread_instructions;
  report.stats.thread_instructions_run += stats_.thread_instructions_run;
  report.warnings.insert(report.warnings.end(), warnings_.begin(), warnings_.end());
  report.assumptions.insert(report.assumptions.end(), assumptions_.begin(), assumptions_.end());
}

}  // namespace kerneq::exec
