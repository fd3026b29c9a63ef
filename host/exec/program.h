// Runs the launches of one program in order, and keeps what they leave in memory.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/budget.h"
#include "exec/grid/contents.h"
#include "exec/grid/dependents.h"
#include "exec/grid/rivals.h"
#include "exec/plan.h"
#include "exec/protocol/convergence.h"
#include "exec/protocol/residency.h"
#include "exec/survey.h"

namespace kerneq::exec {

struct Linked {
  std::shared_ptr<const ptx::Kernel> kernel;
  std::size_t module = 0;                        ///< kernels of one module share its global variables
  std::map<std::string, std::size_t> variables;  ///< those that are among the inputs, by symbol
  Queueing queueing;
  IsAbsent is_absent;
  ActiveLanes lanes = ActiveLanes::together;  ///< that `activemask` finds
};

/// A global variable, with its first values.
[[nodiscard]] Tensor as_tensor(const ptx::Variable& variable);

class Cover;
struct ProtocolCode;
struct Setting;

class Program {
 public:
  /// Throws `InputError` if a launch does not suit its kernel. `inputs` and `launches` must outlive the program.
  Program(std::span<const Tensor> inputs, std::span<const Launch> launches, std::span<const Linked> kernels);

  /// Has `run` keep each float operation apart, under a `term::Stamp`.
  void stamp_operations(term::Arithmetic arithmetic = term::Arithmetic::stamped) { arithmetic_ = arithmetic; }
  /// Has `run` leave out every CTA of a launch but the first. That can show a fault, and nothing else.
  void keep_to_first_cta() { ctas_ = {0}; }
  /// Lets `run` leave wrong sums where the last launch adds floats atomically. Their faults are kept.
  void keep_only_faults() { wants_results_ = false; }
  /// Has `run` start with these elements of variables uninitialised. They are sorted, and do not overlap.
  void start_unwritten(std::span<const Range> ranges);
  /// Has `run` call this again and again once a launch has proved slow. It may throw.
  void when_slow(std::function<void()> call) { when_slow_ = std::move(call); }

  /// If CTAs read what others write, only `most_conflicts` of them are looked into, and then the program stops.
  void run(const Options& options, std::size_t most_conflicts, const Budget& budget);

  enum class State : std::uint8_t {
    finished,
    stopped,         ///< at a fault on every input, which is among the obligations
    conflicts_left,  ///< with more conflicts than it was to look into: only its races can be trusted
  };
  [[nodiscard]] State state() const { return state_; }

  [[nodiscard]] std::span<const Tensor> inputs() const { return inputs_; }
  /// The inputs, and then the global variables.
  [[nodiscard]] std::span<const Tensor> tensors() const { return tensors_; }
  [[nodiscard]] const Contents& contents(std::size_t tensor) const { return contents_[tensor]; }
  /// In the order of their launches and first CTAs.
  [[nodiscard]] std::span<const std::unique_ptr<Template>> templates() const { return templates_; }
  [[nodiscard]] const Plan& plan(std::uint32_t launch) const { return plans_[launch]; }
  /// Whether the launch's CTAs hand work to each other through flags, counters or locks.
  [[nodiscard]] bool has_protocols(std::uint32_t launch) const { return launches_with_protocols_.contains(launch); }
  [[nodiscard]] const Faults& faults() const { return *faults_; }
  [[nodiscard]] Faults& faults() { return *faults_; }
  [[nodiscard]] const Location& location(std::uint32_t launch, const Site& site) const {
    return plans_[launch].kernel->locations[site.location];
  }

  /// The tensors that are variables of modules, and whether each has an initialiser.
  [[nodiscard]] const std::map<std::uint32_t, bool>& variables() const { return variables_; }
  /// By launch, for those that have flags or counters.
  [[nodiscard]] const std::map<std::uint32_t, Residency>& residencies() const { return residencies_; }

  /// Why the program is `unknown`, unless it shows a fault.
  [[nodiscard]] const std::optional<std::string>& doubt() const { return doubt_; }
  /// Why it cannot pass, though what it did is one thing that it may do.
  [[nodiscard]] const std::optional<std::string>& placement_doubt() const { return placement_doubt_; }
  /// The packings of a launch's shared arrays, besides that of its plan, in which it may have faults.
  [[nodiscard]] const std::set<Packing>& other_packings(std::uint32_t launch) const { return other_packings_[launch]; }

  /// About how many thread-instructions would have been run with every loop unrolled.
  [[nodiscard]] std::uint64_t unrolled_instructions() const {
    return stats_.thread_instructions_run + summarised_instructions_;
  }

  /// Adds its counts, warnings and assumptions.
  void add_to(Report& report) const;

 private:
  [[nodiscard]] Code decode(std::uint32_t launch, Overlay overlay, const Options& options) const;
  void run_launches(const Options& options, std::size_t most_conflicts, const Budget& budget);
  void run_launch(std::uint32_t launch, const Options& options, std::size_t most_conflicts, const Budget& budget);
  /// Finds the launches that a programmatic dependent meets before its wait.
  void run_early_part(const Setting& whole, const Options& options, std::size_t most_conflicts);
  /// Runs a launch in which the order of some atomics seemed to matter.
  void run_protocols(const Setting& plain, const ProtocolCode& protocols, const Options& options,
                     std::size_t most_conflicts);
  void tally(std::uint32_t launch, const Cover& cover);

  std::span<const Tensor> inputs_;
  std::vector<Tensor> tensors_;
  std::map<std::uint32_t, bool> variables_;
  std::deque<Plan> plans_;
  std::map<std::uint32_t, Residency> residencies_;
  std::vector<Contents> start_;
  std::deque<Template> blanks_;  ///< the sources of `start_`
  Rivals rivals_;
  Dependents dependents_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> overlaps_;  ///< that the latest run has found
  std::vector<ActiveLanes> lanes_;                                 ///< by launch
  std::set<std::uint32_t> launches_with_protocols_;
  State state_ = State::finished;
  std::optional<std::string> doubt_;
  std::optional<std::string> placement_doubt_;
  std::vector<std::set<Packing>> other_packings_;  ///< by launch
  std::unique_ptr<Survey> survey_;
  term::Arithmetic arithmetic_ = term::Arithmetic::exact;
  std::vector<std::uint64_t> ctas_;  ///< none for all
  bool wants_results_ = true;
  std::function<void()> when_slow_;
  std::vector<Contents> contents_;
  std::vector<std::unique_ptr<Template>> templates_;
  std::unique_ptr<Faults> faults_;
  Stats stats_;
  std::uint64_t summarised_instructions_ = 0;
  std::set<std::string> warnings_;
  std::set<std::string> assumptions_;
};

}  // namespace kerneq::exec
