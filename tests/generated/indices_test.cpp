// Generated index arithmetic, checked with and without CTA templates, against an oracle in plain C++.
#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>
#include <memory>

#include "generated/movement.h"

namespace kerneq::testing {
namespace {

using Pipeline = std::vector<Movement>;
using Cells = std::map<std::int64_t, Sum>;

constexpr std::uint32_t kTableThreads = 256;

/// Either one launch, or two of which the second reads what the first wrote, with another tiling.
Pipeline random_pipeline(Random& random, const std::vector<std::int32_t>& table) {
  const std::int64_t elements = random.among({1000, 4096, 65521});
  if (!random.one_in(3)) return {random_movement(random, "x", "out", table, elements)};
  Movement first = random_movement(random, "x", "between", table, elements);
  if (!random.one_in(4)) first.enabled = first.indices.constant(1);
  const std::int64_t threads = first.grid[0] * first.grid[1] * first.grid[2] * first.threads;
  Movement second = random_movement(random, "between", "out", table, threads);
  return {std::move(first), std::move(second)};
}

/// A reference with no index arithmetic: it reads from tables which terms each cell has.
void launch_from_tables(Trial& trial, const Cells& cells) {
  std::vector<std::int64_t> targets;
  std::vector<std::int64_t> starts{0};
  std::vector<std::int32_t> terms;
  std::vector<std::int32_t> biases;
  for (const auto& [element, sum] : cells) {
    targets.push_back(element);
    biases.push_back(sum.bias);
    terms.insert(terms.end(), sum.terms.begin(), sum.terms.end());
    starts.push_back(std::ssize(terms));
  }
  trial.table("targets", Type::i32, targets);
  trial.table("starts", Type::i32, starts);
  trial.table("terms", Type::i32, terms);
  trial.table("biases", Type::f32, biases);
  trial.tensor("sums", Type::f32, Role::scratch, std::ssize(starts));

  const auto for_each_cell = [&](const std::function<void(Assembly&, const Operand&)>& body) {
    Assembly code;
    const Operand cell = code.global_thread();
    code.when(code.test("lt.u32", cell, cells.size()), [&] { body(code, cell); });
    trial.launch(Side::reference, code, cells.size() / kTableThreads + 1, kTableThreads);
  };
  const auto load = [](Assembly& code, const char* tensor, const Operand& index) {
    return code.word("ld.global.b32", {code.element(tensor, index)});
  };
  for_each_cell([&](Assembly& code, const Operand& cell) {
    const Operand sum = load(code, "biases", cell);
    code.loop(load(code, "starts", cell), load(code, "starts", code.word("add.u32", {cell, 1})), 1,
              [&](const Operand& i) {
                const Operand term = load(code, "terms", i);
                code.when(
                    code.test("ge.s32", term, 0),
                    [&] {
                      code.add("add.f32", {sum, sum, load(code, "x", term)});
                    },
                    [&] {
                      code.add("add.f32", {sum, sum, load(code, "out", code.word("not.b32", {term}))});
                    });
              });
    code.add("st.global.f32", {code.element("sums", cell), sum});
  });
  for_each_cell([&](Assembly& code, const Operand& cell) {
    code.add("st.global.f32", {code.element("out", load(code, "targets", cell)), load(code, "sums", cell)});
  });
}

/// A candidate; a reference that is its oracle's tables, those with a few wrong cells, or itself with a wrong constant;
/// and what the oracle expects of the two.
class IndexTrial {
 public:
  explicit IndexTrial(int seed) : random_(seed) {
    const std::vector<std::int32_t> table = random_table();
    const Pipeline candidate = random_pipeline(random_, table);
    out_is_input_ = candidate.back().write != Movement::Write::store ? !random_.one_in(10) : random_.one_in(3);
    Pipeline reference;
    if (random_.one_in(3)) {
      reference = candidate;
      reference[random_.below(std::ssize(reference))].indices.nudge_a_constant(random_);
    }
    run_oracles(reference, candidate);
    // Most movements leave holes, and that fault would hide every other.
    if (std::ssize(oracles_[1].written["out"]) < sizes_["out"] && !random_.one_in(8)) {
      out_is_input_ = true;
      run_oracles(reference, candidate);
    }
    trial_.tensor("x", Type::f32, Role::in, sizes_["x"]);
    trial_.tensor("between", Type::f32, Role::scratch, sizes_["between"]);
    trial_.tensor("out", Type::f32, out_is_input_ ? Role::inout : Role::out, sizes_["out"]);
    trial_.table("table", Type::i32, table);
    for (const Movement& movement : candidate) launch(trial_, Side::candidate, movement);
    for (const Movement& movement : reference) launch(trial_, Side::reference, movement);
    if (reference.empty()) launch_from_tables(trial_, tabulate());
    compare_cells();
  }

  Trial& trial() { return trial_; }
  [[nodiscard]] bool may_fault() const {
    return !oracles_[0].possible_faults.empty() || !oracles_[1].possible_faults.empty();
  }

  /// What is wrong with the report; empty if nothing is.
  [[nodiscard]] std::string objection(const Report& report) const {
    if (std::holds_alternative<Unknown>(report.verdict)) return "";
    if (const auto* unsafe = std::get_if<Unsafe>(&report.verdict)) {
      return oracle(unsafe->program).possible_faults.contains(unsafe->kind) ? "" : "the oracle has no such fault";
    }
    if (oracles_[0].surely_faults || oracles_[1].surely_faults) return "a fault was missed";
    if (may_fault()) return "";
    const auto* inequivalent = std::get_if<Inequivalent>(&report.verdict);
    if (inequivalent == nullptr) return differing_ == 0 ? "" : fmt::format("{} cells differ", differing_);
    const std::uint64_t count = inequivalent->cells.at(0).count;
    if (inequivalent->count_is_exact && count != differing_) return fmt::format("{} cells differ", differing_);
    return replays(inequivalent->witness) ? "" : "the witness does not replay";
  }

 private:
  [[nodiscard]] const Oracle& oracle(Side side) const { return oracles_[static_cast<std::size_t>(side)]; }

  /// Mostly a progression, so that CTAs can be instances of one another, with exceptions.
  std::vector<std::int32_t> random_table() {
    std::vector<std::int32_t> table(random_.between(5, 200));
    const int step = random_.among({0, 1, 4, -3});
    for (int i = 0; i < std::ssize(table); ++i) table[i] = random_.one_in(10) ? random_.between(-50, 500) : i * step;
    return table;
  }

  /// Makes each tensor just large enough, and now and then one element too small.
  void run_oracles(const Pipeline& reference, const Pipeline& candidate) {
    const auto run = [&] {
      oracles_.assign(2, Oracle(sizes_, out_is_input_));
      for (const Movement& movement : reference) oracles_[0].run(movement);
      for (const Movement& movement : candidate) oracles_[1].run(movement);
    };
    for (const char* name : {"x", "between", "out"}) sizes_[name] = Oracle::kMostElements;
    run();
    for (auto& [name, size] : sizes_)
      size = std::max<std::int64_t>({2, oracles_[0].reached[name], oracles_[1].reached[name]});
    if (!random_.one_in(12)) return;
    --sizes_[random_.among({"x", "out"})];
    run();
  }

  Cells tabulate() {
    Cells& cells = oracles_[0].written["out"] = oracles_[1].written["out"];
    for (auto& [element, sum] : cells) sum.uninitialized = false;
    for (int wrong = random_.among({0, 0, 1, 3}); wrong > 0; --wrong) {
      Sum& sum = cells[random_.below(sizes_["out"])];
      if (!sum.terms.empty()) sum.terms.pop_back();
      sum += Sum{{random_.below(sizes_["x"])}};
    }
    return cells;
  }

  void compare_cells() {
    std::set<std::int64_t> elements;
    for (Oracle& side : oracles_) {
      for (const auto& [element, sum] : side.written["out"]) elements.insert(element);
    }
    std::int64_t hole = 0;
    while (elements.contains(hole)) ++hole;
    if (hole < sizes_["out"]) elements.insert(hole);
    for (const std::int64_t element : elements) {
      differing_ += oracles_[0].value("out", element) != oracles_[1].value("out", element) ? 1 : 0;
      for (Oracle& side : oracles_) {
        if (!side.value("out", element).uninitialized) continue;
        side.possible_faults.insert(FaultKind::uninitialized);
        side.surely_faults = true;
      }
    }
  }

  [[nodiscard]] bool replays(const Witness& witness) const {
    const auto value = [&](Side side) {
      const Sum sum = oracle(side).value("out", witness.index.at(0));
      Number total = sum.bias;
      for (const std::int32_t term : sum.terms) {
        total += witness.inputs.value(trial_.tensor(term < 0 ? "out" : "x"), term < 0 ? ~term : term);
      }
      return total;
    };
    return witness.tensor == "out" && value(Side::reference) != value(Side::candidate);
  }

  Random random_;
  Trial trial_;
  bool out_is_input_ = false;
  std::map<std::string, std::int64_t> sizes_;
  std::vector<Oracle> oracles_;  ///< by `Side`
  std::uint64_t differing_ = 0;
};

/// A fault hides every wrong index behind it, so half of the seeds draw again until there is none.
std::unique_ptr<IndexTrial> draw_index_trial(int seed) {
  constexpr int kAttempts = 4;
  for (int attempt = 0;; ++attempt) {
    auto drawn = std::make_unique<IndexTrial>(seed * kAttempts + attempt);
    if (seed % 2 == 0 || !drawn->may_fault() || attempt == kAttempts - 1) return drawn;
  }
}

/// What must not depend on templates.
std::string outcome(const Verdict& verdict) {
  if (const auto* unsafe = std::get_if<Unsafe>(&verdict)) {
    return fmt::format("fault of kind {} on side {}", static_cast<int>(unsafe->kind),
                       static_cast<int>(unsafe->program));
  }
  if (const auto* inequivalent = std::get_if<Inequivalent>(&verdict))
    return fmt::format("{} cells differ", inequivalent->cells.at(0).count);
  return std::string(verdict_name(verdict));
}

TEST(GeneratedIndices, VerdictsMatchTheOracleWithAndWithoutTemplates) {
  const Seeds seeds;
  std::map<std::string_view, int> verdicts;
  int shortened = 0;
  for (int seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    SCOPED_TRACE(fmt::format("KERNEQ_FIRST_SEED={} KERNEQ_PROGRAMS=1", seed));
    const std::unique_ptr<IndexTrial> generated = draw_index_trial(seed);
    Trial& trial = generated->trial();
    Options options = trial_options();
    const Report with = check(trial.spec, options);
    options.templates = false;
    const Report without = check(trial.spec, options);

    EXPECT_EQ(generated->objection(with), "") << trial.keep(with);
    EXPECT_EQ(generated->objection(without), "") << "without templates: " << trial.keep(without);
    EXPECT_EQ(outcome(with.verdict), outcome(without.verdict)) << trial.keep(with) << trial.keep(without);
    if (std::holds_alternative<Unknown>(with.verdict))
      std::cout << "seed " << seed << ": " << trial.keep(with) << std::flush;
    ++verdicts[verdict_name(with.verdict)];
    shortened += 2 * with.stats.ctas_run < without.stats.ctas_run ? 1 : 0;
  }
  for (const auto& [verdict, count] : verdicts) std::cout << count << " " << verdict << ", ";
  std::cout << "and templates saved over half of the CTAs of " << shortened << "\n";
  if (!seeds.are_many()) return;
  EXPECT_LE(verdicts["unknown"], seeds.count / 100);
  EXPECT_GE(shortened, seeds.count / 5);
  for (const char* verdict : {"equivalent", "inequivalent", "unsafe"})
    EXPECT_GE(verdicts[verdict], seeds.count / 10) << verdict;
}

}  // namespace
}  // namespace kerneq::testing
