// Runs the turns of a loop that differ, and summarises those that repeat them.
//
// A turn is treated as a CTA is: the integers that grow from turn to turn get a drift, and the guards that the turn
// leaves say which later turns take the same branches, and stay in bounds. A loop that cycles through buffers repeats
// after a *period* of several turns, which then count as one. It takes two periods:
//
// 1. The *trial* only adds the drifts. It changes no result, and shows whether a summary would pay.
// 2. The *proof* starts from an `Induction`'s guess, which stands for the start of every repeating turn.
//
// The two make the same accesses to shared memory and the same synchronisations. Two accesses that race in any turns
// therefore race in these, since whatever orders an access before one turn orders it before all later ones.
//
// What then stands for the turns depends on what they do with global memory: see `Manner`.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "exec/grid/repeats.h"
#include "exec/loops/facts.h"
#include "exec/loops/induction.h"

namespace kerneq::exec {

/// What a CTA has done so far.
struct Work {
  std::uint64_t steps = 0;         ///< towards `Options::max_steps`
  std::uint64_t instructions = 0;  ///< of threads, that were run
  std::uint64_t summarised = 0;    ///< and that were not

  [[nodiscard]] std::uint64_t all_instructions() const { return instructions + summarised; }
};

enum class Manner : std::uint8_t {
  unrolls,
  /// It only reads untouched inputs, at addresses that are linear in the turn. The reals that it carries become
  /// `Op::loop`s.
  folds,
  /// It stores as well. Its turns become the instances of a template of their own, whose footprints account for them as
  /// for CTAs, and in each a carried real is a loop over the turns before it.
  scans,
  /// The same with any addresses and any reads, but nothing may pass from turn to turn except integers.
  repeats,
};

struct Summary {
  Manner manner = Manner::folds;
  Induction::Rules rules;
  Template::Turns turns;
  std::vector<term::TermId> carried;  ///< by a scan, each as an `Op::loop`
  std::uint64_t instructions_per_turn = 0;
};

/// Serves all the passes over one CTA, which must summarise the same turns. Asks for a rerun where a proof fails, with
/// the fact not to try it again.
class Summaries {
 public:
  struct Settings {
    bool is_eager = false;
    bool has_instances = true;  ///< without which no loop repeats
    Dim3 id{};                  ///< of the CTA
  };

  Summaries(Template& made, Origins& origins, LoopFacts& facts, Faults& faults, const Settings& settings)
      : made_(made), origins_(origins), facts_(facts), first_facts_(facts), faults_(faults), settings_(settings) {}

  void start_pass(Cta& cta);
  void finish_pass();
  /// Call it once the template has its cells and obligations. If any depends on a value that was lost, it gives up.
  [[nodiscard]] bool gives_up_on_losses(const Template& effects) const;
  /// Returns whether any turn has been run from a guess. Then the CTA must be run again, and will unroll every loop.
  [[nodiscard]] bool give_up() const;

  /// Call it before any strand executes an action.
  void before(std::uint32_t action) {
    while (action > end_) leave();
  }
  /// A strand branches on data.
  void disturb();
  /// The strands have jumped back to `head`. `others` is the first action at which any other strand is, if none is
  /// blocked.
  void at_head(std::uint32_t head, Strands strands, std::span<const Slot> live, std::optional<std::uint32_t> others,
               Work& work);

  /// Takes the turns of the loops that store out of the finished template.
  /// Returns false if it gives up.
  [[nodiscard]] bool split_off_stores(Drifts& drifts, std::vector<Repeat>& repeats);
  [[nodiscard]] std::span<const Summary> made() const { return summaries_; }

 private:
  struct Loop : LoopFacts::Loop {
    std::uint32_t head = 0;
    std::uint32_t end = 0;
    std::int64_t pause = 0;  ///< the effort to spend on it before the next trial
    unsigned failures = 0;   ///< since its last summary
  };
  /// A trial or a proof.
  struct Period {
    unsigned length = 0;
    unsigned turns_left = 0;
    std::vector<Strand> strands;
    std::span<const Slot> live;
    std::vector<std::int64_t> gains;
    Drift turn = Drift::none;
    Work work;
    Time time = 0;
    Memory::Activity activity;
    std::size_t obligations = 0;
    std::size_t counts = 0;
    std::size_t summaries = 0;
    std::optional<Snapshot> before;      ///< of a trial
    std::optional<Induction> induction;  ///< of a proof
  };
  /// A loop that is running.
  struct Visit {
    Loop* loop = nullptr;
    std::uint64_t instructions_before = 0;
    std::uint64_t effort = 0;
    std::uint64_t private_writes = 0;
    std::deque<std::vector<Value>> history;  ///< one strand's registers in the latest turns, the newest first
    std::unique_ptr<Period> period;
  };

  Loop& loop_at(std::uint32_t head);
  void leave();
  void end_turn(Period& period);
  void drop_period(Visit& visit);
  void start_period(Period& period, const Work& work);
  void start_trial(Visit& visit, Strands strands, std::span<const Slot> live, const Work& work);
  [[nodiscard]] Manner manner_of(const Period& period, const TurnGuards& guards, bool has_memory) const;
  /// Whether the integers have gained what the trial supposed.
  [[nodiscard]] bool has_gained(const Period& trial) const;
  [[nodiscard]] bool pays(const Visit& visit, Manner manner, const TurnCount& count, const Work& work) const;
  [[nodiscard]] bool start_proof(Visit& visit, const Work& work);
  [[nodiscard]] bool finish_proof(Visit& visit, Work& work);

  Template& made_;
  Origins& origins_;
  LoopFacts& facts_;
  LoopFacts first_facts_;
  Faults& faults_;
  Settings settings_;
  std::optional<std::uint64_t> lost_;
  std::vector<Summary> summaries_;
  bool is_first_pass_ = true;

  // Of one pass.
  Cta* cta_ = nullptr;
  std::map<std::uint32_t, Loop> loops_;
  std::vector<Visit> visits_;  ///< the innermost last
  std::uint32_t end_ = ~0U;    ///< of the innermost
  std::uint32_t turns_made_ = 0;
  std::size_t proofs_ = 0;
  std::vector<Drift> counts_;  ///< the drifts of the summaries' numbers of turns
};

}  // namespace kerneq::exec
