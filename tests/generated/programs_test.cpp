// Generated programs, each against a rewriting of itself, a mutant, or a version with a planted fault.
#include <gtest/gtest.h>

#include <iostream>
#include <map>

#include "generated/schedule.h"

namespace kerneq::testing {
namespace {

/// Whether the report's spelling of a cell is that value.
bool spells(const std::string& text, const mpq_class& value, bool is_exact) {
  const bool is_fraction = text.find_first_not_of("-0123456789/") == std::string::npos;
  if (!is_fraction && (is_exact || text.find_first_not_of("-+0123456789.e") != std::string::npos)) return false;
  const mpq_class spelled = is_fraction ? mpq_class(text, 10) : mpq_class(mpf_class(text, 128, 10));
  return is_exact ? spelled == value : ::abs(spelled - value) <= (1 + ::abs(value)) / 100000;
}

class ProgramTrial {
 public:
  explicit ProgramTrial(int seed) : is_mutant_(seed % 5 == 1 || seed % 5 == 3) {
    using enum Planted;
    Random random(seed);
    reference_ = random_formula(random);
    candidate_ = rewritten(is_mutant_ ? mutated(reference_, random) : reference_, random);
    if (seed % 10 == 4) planted_ = random.among({dropped_barrier, overrun, missed_cell});
    faulty_ = random.among({Side::reference, Side::candidate});
    add_tensors(trial_, reference_);
    schedule(trial_, Side::reference, reference_, faulty_ == Side::reference ? planted_ : nothing, random);
    schedule(trial_, Side::candidate, candidate_, faulty_ == Side::candidate ? planted_ : nothing, random);
  }

  Trial& trial() { return trial_; }

  /// What is wrong with the verdict; empty if nothing is.
  [[nodiscard]] std::string objection(const Verdict& verdict) const {
    if (std::holds_alternative<Unknown>(verdict)) return "";
    if (planted_ != Planted::nothing) {
      const FaultKind kind = planted_ == Planted::dropped_barrier ? FaultKind::race
                             : planted_ == Planted::overrun       ? FaultKind::out_of_bounds
                                                                  : FaultKind::uninitialized;
      const auto* unsafe = std::get_if<Unsafe>(&verdict);
      return unsafe != nullptr && unsafe->kind == kind && unsafe->program == faulty_ ? ""
                                                                                     : "the planted fault was missed";
    }
    if (!is_mutant_) return std::holds_alternative<Equivalent>(verdict) ? "" : "the programs are equivalent";
    const auto* inequivalent = std::get_if<Inequivalent>(&verdict);
    return inequivalent != nullptr ? replay(inequivalent->witness) : "the programs are safe, and differ";
  }

 private:
  [[nodiscard]] std::string replay(const Witness& witness) const {
    const Input input = [&](const std::string& tensor, int element) {
      return static_cast<double>(witness.inputs.value(trial_.tensor(tensor), element));
    };
    const auto cell = static_cast<int>(witness.index.at(0));
    const mpq_class reference = evaluate(reference_, input, cell);
    const mpq_class candidate = evaluate(candidate_, input, cell);
    const bool replays = witness.tensor == "out" && reference != candidate &&
                         spells(witness.reference, reference, reference_.is_rational()) &&
                         spells(witness.candidate, candidate, candidate_.is_rational());
    return replays ? "" : fmt::format("the witness gives {} and {}", reference.get_d(), candidate.get_d());
  }

  Trial trial_;
  Formula reference_;
  Formula candidate_;
  bool is_mutant_;
  Planted planted_ = Planted::nothing;
  Side faulty_ = Side::candidate;
};

/// Seeds take turns, so that each shortcut is switched off alone, and all together.
Options without_shortcuts(int seed) {
  const int turn = seed / 10 % 4;
  Options options = trial_options();
  options.templates = turn != 0 && turn != 1;
  options.classes = turn != 0 && turn != 2;
  options.simd = turn != 0 && turn != 3;
  return options;
}

TEST(GeneratedPrograms, VerdictsAreRightWithAndWithoutShortcuts) {
  const Seeds seeds;
  std::map<std::string_view, int> verdicts;
  for (int seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    SCOPED_TRACE(fmt::format("KERNEQ_FIRST_SEED={} KERNEQ_PROGRAMS=1", seed));
    ProgramTrial generated(seed);
    Trial& trial = generated.trial();
    const Report with = check(trial.spec, trial_options());
    const Report without = check(trial.spec, without_shortcuts(seed));

    EXPECT_EQ(generated.objection(with.verdict), "") << trial.keep(with);
    EXPECT_EQ(generated.objection(without.verdict), "") << "without shortcuts: " << trial.keep(without);
    // Right verdicts differ only if one is `unknown`, as when the solver's time is shared among more classes.
    const Report& weaker = std::holds_alternative<Unknown>(without.verdict) ? without : with;
    if (std::holds_alternative<Unknown>(weaker.verdict))
      std::cout << "seed " << seed << ": " << trial.keep(weaker) << std::flush;
    ++verdicts[verdict_name(weaker.verdict)];
  }
  for (const auto& [verdict, count] : verdicts) std::cout << count << " " << verdict << "\n";
  if (!seeds.are_many()) return;
  EXPECT_LE(verdicts["unknown"], seeds.count / 50);
}

TEST(GeneratedPrograms, RewritingKeepsTheEvaluatorsValue) {
  for (int seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const Formula formula = random_formula(random);
    const Input input = [&](const std::string& tensor, int element) {
      return (tensor[0] * 7 + element * seed) % 9 / 2.0 - 2;
    };
    const double value = evaluate(formula, input, 1).get_d();
    EXPECT_NEAR(evaluate(rewritten(formula, random), input, 1).get_d(), value, 1e-9 * (1 + std::fabs(value))) << seed;
  }
}

}  // namespace
}  // namespace kerneq::testing
