// The way through: lower, execute, reduce, decide.
#include "kerneq/check.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <future>
#include <limits>

#include "base/words.h"
#include "certify/certifier.h"
#include "check/comparison.h"
#include "check/counted.h"
#include "check/environment.h"
#include "check/first_cta.h"
#include "check/here.h"
#include "check/inputs.h"
#include "check/instability.h"
#include "check/kernels.h"
#include "check/limited.h"
#include "check/parcel.h"
#include "check/replay.h"
#include "check/rows.h"
#include "check/safety.h"
#include "check/sites.h"
#include "check/stamped.h"
#include "decide/smt/queries.h"
#include "discrete/resolution.h"
#include "discrete/survey.h"
#include "eval/backend.h"
#include "spec/python.h"

namespace kerneq {
namespace {

/// Adds the time until it ends to a total, also when an exception ends it.
class Stopwatch {
 public:
  Stopwatch(const Budget& budget, double& total) : budget_(budget), total_(total) { total_ -= budget_.seconds_used(); }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { total_ += budget_.seconds_used(); }

 private:
  const Budget& budget_;
  double& total_;
};

bool is_unsafe(const std::optional<Verdict>& verdict) { return verdict && std::holds_alternative<Unsafe>(*verdict); }

void remove_repeats(std::vector<std::string>& lines) {
  absl::flat_hash_set<std::string> seen;
  std::erase_if(lines, [&](const std::string& line) { return !seen.insert(line).second; });
}

/// What the host functions of a side were seen to launch, since the check file does not say.
void add_host_launches(const Spec& spec, const Kernels& kernels, Side side, std::vector<std::string>& assumptions) {
  constexpr std::size_t kMostNamed = 8;
  const std::vector<Launch>& declared = side == Side::reference ? spec.reference : spec.candidate;
  if (std::ranges::all_of(declared, [](const Launch& launch) { return launch.function.empty(); })) return;
  const Schedule& schedule = kernels.of(side);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < schedule.launches.size(); ++i)
    names.push_back(fmt::format("{} at {}", schedule.kernels[i].kernel->name, brief(schedule.launches[i].where)));
  remove_repeats(names);
  if (const std::size_t count = names.size(); count > kMostNamed) {
    names.resize(kMostNamed);
    names.push_back(fmt::format("and {} more", count - kMostNamed));
  }
  assumptions.push_back(fmt::format("on a GPU the {} launches what it launched here: {}", words::name_of(side),
                                    names.empty() ? "nothing" : absl::StrJoin(names, ", ")));
}

/// What the attempts at one check may differ in.
struct Way {
  const Prepared* prepared = nullptr;
  exec::ActiveLanes lanes = exec::ActiveLanes::together;
};

class Check {
 public:
  Check(const Spec& spec, const Way& way, const Options& options, Counted counted)
      : spec_(spec),
        prepared_(way.prepared),
        options_(options),
        budget_(options),
        safety_(options, budget_, notes_),
        counted_(counted),
        wanted_(counted),
        lanes_(way.lanes) {}

  Report run() {
    try {
      report_.verdict = in_any_environment(verdict());
    } catch (const Unsafe& fault) {
      report_.verdict = fault;
      is_cut_short_ = true;
    } catch (const Undecided& reason) {
      report_.verdict = Unknown{reason.what()};
    } catch (const std::bad_alloc&) {
      report_.verdict = Unknown{"the machine ran out of memory"};
    }
    if (prepared_ != nullptr && prepared_->inspect && candidate_.shapes && wanted_ == counted_ &&
        candidate_.program->state() != exec::Program::State::stopped) {
      prepared_->inspect(*candidate_.program);
    }
    if (candidate_.program) report_.verdict = replayed(std::move(report_.verdict), scene());
    if (auto* fault = std::get_if<Unsafe>(&report_.verdict)) rows_.restore(*fault);
    for (const Subject* subject : {&reference_, &candidate_}) {
      if (subject->program) subject->program->add_to(report_);
    }
    report_.assumptions.insert(report_.assumptions.end(), notes_.assumptions.begin(), notes_.assumptions.end());
    // The Python package looks for these first words, in cuts.py.
    if (counted_.sensitivities != 0 && std::holds_alternative<Equivalent>(report_.verdict))
      report_.assumptions.emplace_back("roundings count, and the same instructions round the same operands alike");
    remove_repeats(report_.assumptions);
    remove_repeats(report_.warnings);
    if (options_.explain) report_.steps = std::move(notes_.steps);
    report_.stats.modular_multiplications = notes_.modular_multiplications;
    report_.stats.peak_memory_bytes = budget_.peak_bytes();
    report_.stats.seconds.total = budget_.seconds_used();
    return std::move(report_);
  }

  /// Whether a first CTA showed a fault while a slow launch was running.
  [[nodiscard]] bool is_cut_short() const { return is_cut_short_; }
  [[nodiscard]] bool has_active_mask() const { return has_active_mask_; }
  /// If this is more than it was given, its report means nothing.
  [[nodiscard]] Counted wanted() const { return wanted_; }

 private:
  struct Subject {
    Side side;
    std::unique_ptr<exec::Program> program;
    std::unique_ptr<reduce::ProgramShapes> shapes;
  };

  Verdict verdict() {
    prepare();
    if (spec_.reference.empty()) {
      if (const std::optional<Verdict> found = examine(candidate_)) return *found;
      // A whole program may write the rest of a tensor later.
      if (const auto gap =
              prepared_ != nullptr ? std::nullopt : safety_.of_coverage(*candidate_.shapes, Side::candidate, nullptr))
        return *gap;
      look_for_hidden();
      return Safe{};
    }

    const std::optional<Verdict> of_reference = examine(reference_);
    if (is_unsafe(of_reference)) return *of_reference;
    const std::optional<Verdict> of_candidate = examine(candidate_);
    // What counts on one side must be found on the other before they are compared.
    if (!of_reference && !of_candidate && counted_.sensitivities != 0) look_for_hidden();
    if (wanted_ != counted_) return Unknown{"rounding has yet to be counted"};
    // A fault of the candidate stands even if the reference is not understood.
    if (of_reference) return is_unsafe(of_candidate) ? *of_candidate : *of_reference;
    if (of_candidate && (!is_unsafe(of_candidate) || candidate_.program->state() != exec::Program::State::finished))
      return *of_candidate;

    const Stopwatch watch(budget_, report_.stats.seconds.decide);
    reduce::Pairing pairing = pair_cells();
    const auto reference_gap = safety_.of_coverage(*reference_.shapes, Side::reference, candidate_.program.get());
    if (is_unsafe(reference_gap)) return *reference_gap;
    if (of_candidate) return *of_candidate;
    if (const auto gap = safety_.of_coverage(*candidate_.shapes, Side::candidate, reference_.program.get()))
      return *gap;
    if (reference_gap) return *reference_gap;

    auto outcome = compare(pairing);
    auto* proof = std::get_if<decide::Proof>(&outcome);
    if (proof == nullptr) return std::get<Verdict>(std::move(outcome));
    if (safety_.evidence() != Evidence::proof) {
      proof->evidence = Evidence::identity_test;
      proof->log2_error_bound.reset();
    }
    const certify::Claim claim{*proof, pairing, *reference_.program, *candidate_.program};
    // Each of the two is slow on a long row, so the search starts beside the certifier if there is a core for it.
    std::vector<std::string> warnings;
    auto search = std::async(budget_.threads() > 1 && !options_.reals_only ? std::launch::async : std::launch::deferred,
                             [&] { return find_instability(scene(), pairing, warnings); });
    Verdict certified = certify::Certifier::certify(claim, options_, budget_, notes_.steps);
    if (counted_.sensitivities == 0 && !std::holds_alternative<Inequivalent>(certified)) look_for_hidden();
    if (wanted_ != counted_ || options_.reals_only || !std::holds_alternative<Equivalent>(certified)) return certified;
    const std::optional<Unstable> unstable = search.get();
    report_.warnings.insert(report_.warnings.end(), warnings.begin(), warnings.end());
    return unstable ? *unstable : certified;
  }

  [[nodiscard]] ReplayScene scene() const {
    Report so_far;
    for (const Subject* subject : {&reference_, &candidate_}) subject->program->add_to(so_far);
    return {spec_,
            kernels_,
            *reference_.program,
            *candidate_.program,
            options_,
            budget_,
            so_far.stats.thread_instructions_run};
  }

  /// Takes back a pass that rests on what the check file does not fix.
  Verdict in_any_environment(Verdict verdict) {
    if (exit_code(verdict) != 0) return verdict;
    for (const Subject* subject : {&reference_, &candidate_}) {
      if (!subject->shapes) continue;
      if (const auto& packed = subject->program->placement_doubt()) return Unknown{*packed};
      const auto doubt =
          environment_doubt(kernels_, subject->side, *subject->program, options_, budget_, notes_.assumptions);
      if (doubt) return *doubt;
    }
    return verdict;
  }

  void prepare() {
    const Stopwatch watch(budget_, report_.stats.seconds.compile);
    if (options_.explain) smt::clear_queries(*options_.explain);
    kernels_ = load_kernels(spec_, options_, budget_, prepared_);
    for (Schedule* schedule : {&kernels_.reference, &kernels_.candidate}) {
      for (exec::Linked& linked : schedule->kernels) {
        if (std::ranges::count(linked.kernel->code, ptx::Opcode::activemask, &ptx::Instruction::opcode) == 0) continue;
        linked.lanes = lanes_;
        has_active_mask_ = true;
      }
    }
    rows_.split(kernels_, options_, budget_);
    report_.warnings = kernels_.warnings;
    report_.assumptions = kernels_.assumptions;
    for (const Side side : {Side::reference, Side::candidate})
      add_host_launches(spec_, kernels_, side, report_.assumptions);
    reference_.program =
        std::make_unique<exec::Program>(kernels_.tensors, kernels_.reference.launches, kernels_.reference.kernels);
    candidate_.program =
        std::make_unique<exec::Program>(kernels_.tensors, kernels_.candidate.launches, kernels_.candidate.kernels);
    if (spec_.reference.empty()) candidate_.program->keep_only_faults();
    for (const Subject* subject : {&reference_, &candidate_})
      subject->program->when_slow([this] { try_first_ctas_once(); });
  }

  /// Throws the `Unsafe` that it finds.
  void try_first_ctas_once() {
    if (std::exchange(has_tried_first_ctas_, true)) return;
    for (const Subject* subject : {&reference_, &candidate_}) {
      if (subject->shapes) continue;
      if (const auto fault = fault_in_first_cta(kernels_, subject->side, options_, budget_, report_))
        throw Unsafe(*fault);
    }
  }

  /// Runs a program. Gives `Unsafe`, `Unknown`, or nothing if it is safe.
  std::optional<Verdict> examine(Subject& subject) {
    // A race between CTAs tends to be in all of them, and a few are enough to show it.
    constexpr std::size_t kFewConflicts = 16;
    std::optional<Verdict> found = examine(subject, kFewConflicts);
    if (subject.program->state() != exec::Program::State::conflicts_left) return found;
    const auto* unsafe = found ? std::get_if<Unsafe>(&*found) : nullptr;
    if (found && (unsafe == nullptr || unsafe->kind == FaultKind::race)) return found;
    return examine(subject, std::numeric_limits<std::size_t>::max());
  }

  std::optional<Verdict> examine(Subject& subject, std::size_t most_conflicts) {
    subject.shapes.reset();
    {
      const Stopwatch watch(budget_, report_.stats.seconds.execute);
      if (counted_.has(subject.side)) subject.program->stamp_operations(term::Arithmetic::machine);
      subject.program->run(options_, most_conflicts, budget_);
      wanted_.add(subject.side, survey(*subject.program));
      if (wanted_ != counted_) return Unknown{"rounding has yet to be counted"};
      if (counted_.has(subject.side)) discrete::resolve(*subject.program, counted_.sensitivities, budget_);
    }
    const Stopwatch watch(budget_, report_.stats.seconds.decide);
    subject.shapes = std::make_unique<reduce::ProgramShapes>(*subject.program, budget_);
    std::optional<Verdict> found = safety_.of_program(*subject.shapes, subject.side);
    // A race that only a comparison keeps from the results may get there by rounding.
    if (!found && notes_.stores_may_differ && !counted_.has(subject.side))
      wanted_.add(subject.side, survey(*subject.program));
    if (wanted_ != counted_) return Unknown{"rounding has yet to be counted"};
    if (!found && subject.program->state() == exec::Program::State::stopped)
      return Unknown{"a launch stopped before its end"};
    if (const auto& doubt = subject.program->doubt(); !found && doubt) return Unknown{*doubt};
    return found;
  }

  [[nodiscard]] term::Sensitivities survey(const exec::Program& program) const {
    return discrete::survey(program, spec_.reference.empty(), notes_.stores_may_differ, options_, budget_);
  }

  /// Surveys each side that was run over the reals once more, where a run with its roundings kept may show more.
  void look_for_hidden() {
    for (const Subject* subject : {&reference_, &candidate_}) {
      if (options_.reals_only || !subject->shapes || counted_.has(subject->side)) continue;
      const discrete::Hidden hidden = discrete::hidden_from_survey(*subject->program, budget_);
      if (hidden == discrete::Hidden::signed_pole) wanted_.add(subject->side, term::kRounding | term::kSignOfZero);
      if (hidden != discrete::Hidden::something) continue;
      const Schedule& schedule = kernels_.of(subject->side);
      exec::Program again(kernels_.tensors, schedule.launches, schedule.kernels);
      again.stamp_operations(term::Arithmetic::machine);
      again.run(options_, std::numeric_limits<std::size_t>::max(), budget_);
      wanted_.add(subject->side, survey(again));
    }
  }

  reduce::Pairing pair_cells() {
    budget_.progress({"reduce"});
    reduce::Pairing pairing(*reference_.shapes, *candidate_.shapes, options_.classes, budget_,
                            reduce::Pairing::Positions::free);
    report_.stats.classes = pairing.size();
    for (std::size_t i = 0; i < pairing.size(); ++i) report_.stats.cells += pairing[i].cells;
    return pairing;
  }

  /// Refines the pairing until its outcome counts.
  std::variant<decide::Proof, Verdict> compare(reduce::Pairing& pairing) {
    using Positions = reduce::Pairing::Positions;
    for (const decide::Notes before = notes_;; notes_ = before, pairing.refine()) {
      report_.stats.classes = pairing.size();
      auto outcome = compare_programs(pairing, *reference_.program, *candidate_.program, options_, budget_, notes_);
      auto* verdict = std::get_if<Verdict>(&outcome);
      if (pairing.positions() == (verdict != nullptr ? Positions::free : Positions::sampled)) continue;
      if (auto* different = std::get_if<Inequivalent>(verdict))
        different->count_is_exact &= pairing.positions() == Positions::exact;
      return outcome;
    }
  }

  const Spec& spec_;
  const Prepared* prepared_;
  const Options& options_;
  Budget budget_;
  decide::Notes notes_;
  Safety safety_;
  Counted counted_;
  Counted wanted_;
  exec::ActiveLanes lanes_;
  bool has_active_mask_ = false;
  Kernels kernels_;
  Rows rows_;
  Subject reference_{Side::reference};
  Subject candidate_{Side::candidate};
  Report report_;
  bool has_tried_first_ctas_ = false;
  bool is_cut_short_ = false;
};

struct Checked {
  Report report;
  bool is_cut_short = false;
  bool has_active_mask = false;
};

/// Checks over the reals, and again for as long as that shows more that has to be counted.
Checked check_counting(const Spec& spec, const Way& way, Options options) {
  Counted counted;
  for (Stats::Seconds spent;;) {
    const Spec counted_spec = with_signs(spec, counted);
    Check attempt(counted_spec, way, options, counted);
    Report report = attempt.run();
    if (Inputs* inputs = inputs_in(report.verdict)) fold_signs(*inputs, counted_spec);
    Stats::Seconds& own = report.stats.seconds;
    if (options.timeout) options.timeout = std::max(*options.timeout - own.total, 1e-3);
    own = spent = {spent.compile + own.compile, spent.execute + own.execute, spent.decide + own.decide,
                   spent.total + own.total};
    if (std::exchange(counted, attempt.wanted()) == attempt.wanted())
      return {std::move(report), attempt.is_cut_short(), attempt.has_active_mask()};
  }
}

/// Tells the author of a race within a warp whether that warp running together is all that the code counts on.
void try_converged_warps(const Spec& spec, const Prepared* prepared, Options options, Report& report) {
  auto* race = std::get_if<Unsafe>(&report.verdict);
  if (race == nullptr || !race->within_warp) return;
  // The verdict is known, so this may take only about as long again.
  constexpr double kLeastSeconds = 10;
  const double used = report.stats.seconds.total;
  const double left = options.timeout ? (*options.timeout - used) / 2 : std::numeric_limits<double>::infinity();
  if (left <= 0) return;
  options.timeout = std::min(left, kLeastSeconds + 4 * used);
  options.assume_converged_warps = true;
  const Report converged = check_counting(spec, {prepared}, options).report;
  report.stats.seconds.total += converged.stats.seconds.total;
  const auto* still = std::get_if<Unsafe>(&converged.verdict);
  if (std::holds_alternative<Unknown>(converged.verdict) || (still != nullptr && still->kind == FaultKind::race))
    return;
  race->message +=
      exit_code(converged.verdict) == 0
          ? "; a converged warp is all that it lacks: add __syncwarp(), or pass --assume-converged-warps"
          : fmt::format("; a converged warp would order them, but with --assume-converged-warps the verdict is `{}`",
                        verdict_name(converged.verdict));
}

/// Takes back a pass that needs `activemask` to find all the lanes that it could.
void try_other_lanes(const Spec& spec, const Prepared* prepared, const Options& options, Report& report) {
  for (const auto& [lanes, how] : {std::pair{exec::ActiveLanes::alone, "each lane alone"},
                                   {exec::ActiveLanes::even_and_odd, "the even and the odd lanes apart"}}) {
    if (exit_code(report.verdict) != 0) return;
    Options own = options;
    if (own.timeout) own.timeout = std::max(*own.timeout - report.stats.seconds.total, 1e-3);
    const Report other = check_counting(spec, {prepared, lanes}, own).report;
    report.stats.seconds.total += other.stats.seconds.total;
    if (exit_code(other.verdict) == 0) continue;
    const auto* unknown = std::get_if<Unknown>(&other.verdict);
    report.verdict = Unknown{fmt::format(
        "the check passes if activemask finds all the lanes that it could, but if it finds {}, as PTX allows, the "
        "verdict is `{}`{}; name the lanes, or pass --assume-converged-warps",
        how, verdict_name(other.verdict), unknown != nullptr ? " (" + unknown->reason + ")" : "")};
  }
  if (exit_code(report.verdict) != 0) return;
  report.assumptions.emplace_back(
      "no result depends on which lanes activemask finds; they were tried all together, each alone, and even apart "
      "from odd");
}

void add_blame(const Spec& spec, const Prepared* prepared, Options options, Report& report) {
  auto* different = std::get_if<Inequivalent>(&report.verdict);
  if (different == nullptr) return;
  if (options.timeout) options.timeout = std::max(*options.timeout - report.stats.seconds.total, 1e-3);
  const Budget budget(options);
  try {
    different->blame = StampedPrograms(spec, false, options, budget, prepared).suspects(different->witness);
  } catch (const Undecided& reason) {
    report.warnings.push_back(std::string("nothing could be blamed: ") + reason.what());
  }
  report.stats.seconds.total += budget.seconds_used();
}

}  // namespace

Report check_here(const Spec& spec, const Options& options, const Prepared* prepared) {
  eval::require(options.backend);
  const eval::GpuRecord gpu;
  const std::optional<Spec> flagged = with_flags(spec);
  const Spec& inner = flagged ? *flagged : spec;
  auto [report, is_cut_short, has_active_mask] = check_counting(inner, {prepared}, options);
  if (!options.assume_converged_warps && !is_cut_short) try_converged_warps(inner, prepared, options, report);
  if (!options.assume_converged_warps && has_active_mask) try_other_lanes(inner, prepared, options, report);
  if (options.blame) add_blame(inner, prepared, options, report);
  gpu.add_to(report);
  return as_declared(std::move(report), spec);
}

Report check(const Spec& spec, const Options& options) {
  const Work work = [&](const Options& own) {
    validate(spec);
    if (const Launch* launch = spec::first_in_python(spec))
      throw InputError(launch->where, "a side in Python needs the Python package: call kerneq.check_file there");
    return pack(check_here(spec, own, nullptr));
  };
  return check_apart(work, options);
}

}  // namespace kerneq
