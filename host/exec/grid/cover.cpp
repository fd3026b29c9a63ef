#include "exec/grid/cover.h"

#include <algorithm>

#include "exec/grid/rivals.h"

namespace kerneq::exec {
namespace {

constexpr std::uint64_t kChunkCtas = 1024;
constexpr std::size_t kMostWavesPerThread = 64;
constexpr std::uint64_t kSpareSteps = 4096;
constexpr std::uint64_t kSlowCtas = 8;
constexpr std::uint64_t kSlowInstructions = 1 << 27;

/// In the units of `Fit::test_cost`, which are about a nanosecond.
std::int64_t cost_of_running(const CtaRun& run) {
  constexpr std::int64_t kStartUp = 20'000;
  return kStartUp + 2 * static_cast<std::int64_t>(run.thread_instructions);
}

void add_instance(CtaRun& run, std::uint64_t cta, std::span<const std::int64_t> shifts) {
  run.made->instances.append(cta, shifts);
  if (run.slices) run.slices->add(cta, shifts);
}

/// Visits the pointer to each of a run's templates that has instances.
template <class AnyRun, class Visit>
void for_each_template(AnyRun& run, Visit visit) {
  const auto if_used = [&](auto& made) {
    if (made->instances.size() > 0) visit(made);
  };
  if_used(run.made);
  for (auto& repeat : run.repeats) if_used(repeat.made);
  if (run.slices) std::ranges::for_each(run.slices->templates, if_used);
}

void own(CtaRun& run, const Setting& setting) {
  const std::vector<std::int64_t> shifts(run.fit.columns());
  const std::uint64_t cta = run.made->cta;
  // `run_cta` has seen to it that they fit.
  static_cast<void>(
      add_turns(run.repeats, run.fit, cta, position_in(setting.plan.grid(), cta), shifts, setting.budget));
  add_instance(run, cta, shifts);
}

void disown(CtaRun& run) {
  for_each_template(run, [](const auto& made) { made->instances.clear(); });
}

void next_position(Dim3& id, const Dim3& grid) {
  for (unsigned axis = 0; axis < id.size() && ++id[axis] == grid[axis]; ++axis) id[axis] = 0;
}

}  // namespace

Cover::Cover(const Setting& setting, bool use_templates) : setting_(setting), use_templates_(use_templates) {
  // Most launches only read what their program consumes. A write from outside the launch would not correct that guess.
  if (setting.leg_plan != nullptr || setting.rivals == nullptr || setting.rivals->has_any(setting.launch)) return;
  for (std::uint32_t tensor = 0; tensor < setting.tensors.size(); ++tensor) {
    if (setting.tensors[tensor].role == Role::consumed)
      usage_.use(Layout::of_tensor(tensor), setting.tensors).written = false;
  }
}

std::optional<std::vector<CtaRun>> Cover::run_all(std::span<const Request> requests) {
  std::vector<CtaRun> runs(requests.size());
  setting_.budget.parallel_for(runs.size(), [&](std::size_t i) { runs[i] = run_cta(setting_, requests[i], usage_); });
  bool blind = false;
  for (const CtaRun& run : runs) {
    ++ctas_run_;
    usage_.loops.add(run.usage.loops);
    thread_instructions_run_ += run.thread_instructions;
    for (const auto& [id, found] : run.usage.uses) {
      MemoryUsage::Use& known = usage_.use(id, setting_.tensors);
      blind |= found.written && !std::exchange(known.written, true);
      known.granule_bytes = std::min(known.granule_bytes, found.granule_bytes);
      known.indexing = std::max(known.indexing, found.indexing);
    }
  }
  // The other CTAs have read that tensor without a record of it.
  if (blind && (!runs_.empty() || runs.size() > 1)) return std::nullopt;
  return runs;
}

/// Its own CTA is its first instance.
CtaRun& Cover::keep(CtaRun run) {
  own(run, setting_);
  return runs_.emplace_back(std::move(run));
}

bool Cover::unroll_stores() {
  const bool has_repeats = std::ranges::any_of(runs(), [](const CtaRun* run) { return !run->repeats.empty(); });
  usage_.loops.must_unroll_stores |= has_repeats;
  return has_repeats;
}

void Cover::index_otherwise(std::uint32_t tensor, Indexing indexing) {
  Indexing& own = usage_.use(Layout::of_tensor(tensor), setting_.tensors).indexing;
  own = std::max(own, indexing);
}

void Cover::start_over() {
  runs_.clear();
  templates_.clear();
  singled_.clear();
  candidates_.clear();
  ctas_matched_ = 0;
  has_tried_slices_ = false;
}

void Cover::match(Candidate& candidate, Chunk& chunk) {
  if (chunk.ctas.empty()) return;
  const Fit& fit = candidate.run->fit;
  fit.test(chunk.ids, outcome_);
  candidate.credit -= static_cast<std::int64_t>(chunk.ctas.size() * (1 + fit.test_cost() / 4));
  std::size_t left = 0;
  for (std::size_t i = 0; i < chunk.ctas.size(); ++i) {
    if (outcome_.passes(i) && fit.find_shifts(outcome_, i, shifts_) &&
        (candidate.run->repeats.empty() ||
         add_turns(candidate.run->repeats, fit, chunk.ctas[i], chunk.ids[i], shifts_, setting_.budget))) {
      add_instance(*candidate.run, chunk.ctas[i], shifts_);
      candidate.credit += cost_of_running(*candidate.run);
      if (fit.memory_cost() > 0) setting_.budget.poll();
    } else {
      chunk.ctas[left] = chunk.ctas[i];
      chunk.ids[left++] = chunk.ids[i];
    }
  }
  ctas_matched_ += chunk.ctas.size() - left;
  chunk.ctas.resize(left);
  chunk.ids.resize(left);
}

/// Runs the first few CTAs that are left.
Ending Cover::run_wave(Chunk& chunk) {
  std::vector<Request> requests;
  for (std::size_t i = 0; i < std::min(wave_, chunk.ctas.size()); ++i)
    requests.push_back({chunk.ctas[i], use_templates_});
  const std::size_t before = chunk.ctas.size();
  auto runs = run_all(requests);
  if (!runs) return Ending::rerun;
  for (CtaRun& fresh : *runs) {
    if (chunk.ctas.empty() || chunk.ctas.front() != fresh.made->cta) continue;  // an earlier one of the wave took it
    CtaRun& run = keep(std::move(fresh));
    chunk.ctas.erase(chunk.ctas.begin());
    chunk.ids.erase(chunk.ids.begin());
    if (run.ending == Ending::halted) return Ending::halted;
    templates_.push_back(&run);
    if (use_templates_) match(candidates_.emplace_back(Candidate{&run, cost_of_running(run)}), chunk);
  }
  // Running several at once pays only if they are unlikely to be alike.
  const std::size_t covered = before - chunk.ctas.size();
  const std::size_t threads = setting_.budget.threads();
  const bool are_small = thread_instructions_run_ / ctas_run_ < 100'000;
  wave_ = 2 * covered > before                      ? 1
          : covered > requests.size() || !are_small ? threads
                                                    : std::min(2 * wave_, kMostWavesPerThread * threads);
  return Ending::finished;
}

/// Whether the CTAs that are left would cost more to run, at the rate so far, than to cut into slices.
bool Cover::would_slices_pay(const Chunk& chunk) const {
  // A run by thread costs several others, and each slice of each CTA some instructions.
  constexpr std::uint64_t kFewestRuns = 3;
  constexpr std::uint64_t kRunsPerRunByThread = 10;
  constexpr std::uint64_t kInstructionsPerSlice = 20;
  const CtaRun& last = runs_.back();
  if (has_tried_slices_ || chunk.ctas.empty() || last.division != Drifts::Division::together ||
      setting_.loops == Setting::Loops::unrolled || setting_.leg_plan != nullptr)
    return false;
  if (setting_.loops == Setting::Loops::summarised_eagerly) return true;
  const Launch& launch = setting_.plan.launch;
  const std::uint64_t runs_left = chunk.ctas.size() * runs_.size() / (runs_.size() + ctas_matched_);
  return runs_.size() >= kFewestRuns &&
         runs_left * last.thread_instructions >
             kRunsPerRunByThread * (last.thread_instructions + last.summarised_instructions) +
                 kInstructionsPerSlice * volume(launch.grid) * volume(launch.block);
}

/// Runs a CTA by thread, from the middle, where its masked addresses are likeliest to be in bounds. If anything is
/// amiss with it, it is forgotten, and ordinary runs find out what.
void Cover::try_slices(Chunk& chunk) {
  has_tried_slices_ = true;
  const auto tensors = Slices::with_outcomes(setting_.inputs);
  Setting setting = setting_;
  setting.inputs = *tensors;
  setting.loops = Setting::Loops::unrolled;
  // A loop whose end is left open never ends.
  setting.max_steps = std::min(
      setting.max_steps, kSpareSteps + (runs_.back().thread_instructions + runs_.back().summarised_instructions) / 8);
  const auto middle = std::ssize(chunk.ctas) / 2;
  CtaRun fresh;
  try {
    fresh = run_cta(setting, {.cta = chunk.ctas[middle], .by_thread = true}, usage_);
  } catch (const LimitReached&) {
    throw;
  } catch (const Undecided&) {
    return;
  }
  ++ctas_run_;
  thread_instructions_run_ += fresh.thread_instructions;
  const auto is_newly_written = [&](const auto& each) {
    return each.second.written && !usage_.use(each.first, setting_.tensors).written;
  };
  if (fresh.ending != Ending::finished || fresh.placement_doubt || !Slices::can_cut(*fresh.made) ||
      std::ranges::any_of(fresh.usage.uses, is_newly_written))
    return;
  fresh.made->own_tensors = tensors;
  fresh.slices = std::make_unique<Slices>(*fresh.made, setting_.inputs, setting_.budget);
  CtaRun& run = *templates_.emplace_back(&keep(std::move(fresh)));
  chunk.ctas.erase(chunk.ctas.begin() + middle);
  chunk.ids.erase(chunk.ids.begin() + middle);
  match(candidates_.emplace_back(Candidate{&run, cost_of_running(run)}), chunk);
}

Ending Cover::cover_chunk(Chunk& chunk) {
  for (Candidate& candidate : candidates_) match(candidate, chunk);
  while (!chunk.ctas.empty()) {
    if (setting_.when_slow && ctas_run_ >= kSlowCtas && thread_instructions_run_ >= kSlowInstructions)
      setting_.when_slow();
    if (const Ending ending = run_wave(chunk); ending != Ending::finished) return ending;
    if (would_slices_pay(chunk)) try_slices(chunk);
  }
  std::erase_if(candidates_, [](const Candidate& candidate) { return candidate.credit < 0; });
  std::ranges::stable_sort(candidates_, std::greater(), &Candidate::credit);
  return Ending::finished;
}

bool Cover::cover() {
  const Dim3& grid = setting_.plan.grid();
  const std::span<const std::uint64_t> some = setting_.ctas;
  const std::uint64_t total = some.empty() ? volume(grid) : some.size();
  Chunk chunk;
  Dim3 id{};
  std::vector<std::uint64_t> settled;  // last first
  for (const CtaRun* run : runs()) settled.push_back(run->made->cta);
  std::ranges::reverse(settled);
  for (std::uint64_t done = 0; done < total;) {
    setting_.budget.poll();
    setting_.budget.progress({"execute", done, total});
    for (const std::uint64_t end = std::min(total, done + kChunkCtas); done < end; ++done, next_position(id, grid)) {
      const std::uint64_t cta = some.empty() ? done : some[done];
      if (!some.empty()) id = position_in(grid, cta);
      if (!settled.empty() && settled.back() == cta) {
        settled.pop_back();
        continue;
      }
      chunk.ctas.push_back(cta);
      chunk.ids.push_back(id);
    }
    if (const Ending ending = cover_chunk(chunk); ending != Ending::finished) return ending != Ending::rerun;
  }
  return true;
}

bool Cover::single_out(const Singled& ctas) {
  std::vector<Request> requests;
  for (const auto& [cta, foreign] : ctas) requests.push_back({cta, false, foreign});
  auto fresh = run_all(requests);
  if (!fresh) return false;

  candidates_.clear();
  for (CtaRun* run : templates_) {
    disown(*run);
    if (use_templates_) candidates_.push_back({run, cost_of_running(*run)});
    if (!ctas.contains(run->made->cta) && !singled_.contains(run->made->cta)) own(*run, setting_);
  }
  for (CtaRun& run : *fresh) {
    CtaRun*& place = singled_[run.made->cta];
    if (place != nullptr) disown(*place);
    place = &keep(std::move(run));
  }
  return cover();
}

std::vector<const CtaRun*> Cover::runs() const {
  std::vector<const CtaRun*> used;
  for (const CtaRun& run : runs_) {
    if (run.made->instances.size() > 0) used.push_back(&run);
  }
  std::ranges::sort(used, {}, [](const CtaRun* run) { return run->made->instances.cta({}); });
  return used;
}

std::vector<const Template*> Cover::templates() const {
  std::vector<const Template*> used;
  for (const CtaRun* run : runs()) for_each_template(*run, [&](const auto& made) { used.push_back(made.get()); });
  return used;
}

std::vector<std::unique_ptr<Template>> Cover::take_templates() {
  std::vector<std::unique_ptr<Template>> used;
  for (CtaRun& run : runs_) for_each_template(run, [&](auto& made) { used.push_back(std::move(made)); });
  std::ranges::stable_sort(used, {}, [](const auto& made) { return made->instances.cta({}); });
  return used;
}

Ending Cover::ending() const {
  Ending worst = Ending::finished;
  for (const CtaRun* run : runs()) worst = std::max(worst, run->ending);
  return worst;
}

}  // namespace kerneq::exec
