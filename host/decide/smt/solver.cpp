#include "decide/smt/solver.h"

#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <future>
#include <thread>

#include "decide/smt/queries.h"
#include "decide/smt/translation.h"

namespace kerneq::smt {
namespace {

using term::TermId;

/// Multiples of `unit`, up to `most` in size.
struct Grid {
  Number unit;
  Number most;
};
constexpr std::array kGrids{Grid{1, 8}, Grid{0x1p-4, 16}, Grid{0x1p-11, 0x1p12}, Grid{0, 1}};

Number read(const z3::expr& numeral, Type type) {
  if (numeral.is_bv()) return decode(type, numeral.get_numeral_uint64());
  const std::string text = numeral.get_decimal_string(80);
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace

class Solver::Session : public std::enable_shared_from_this<Session> {
 public:
  explicit Session(std::optional<std::filesystem::path> folder) : folder_(std::move(folder)) {}

  /// An interrupt that comes just too late can stay pending, so the context is not used again.
  [[nodiscard]] bool was_interrupted() const { return interrupted_; }

  /// `pose` makes the formula from the translated roots.
  template <class Pose>
  Outcome ask(const term::Store& store, std::span<const TermId> roots, std::span<const TermId> cuts,
              Translation::Cuts kind, const Limits& limits, const Budget& budget, Pose pose) {
    variables_.clear();
    grids_tried_ = kGrids.size();
    steps_ = limits.steps;
    try {
      Facts& facts = facts_.emplace(context_);
      Translation translation(facts, store, cuts, kind, budget);
      for (const TermId root : roots) {
        if (!translation.add(root, limits.terms)) return GaveUp{"the terms are too large for the solver"};
      }
      facts.add(pose(translation));
      if (folder_ && has_room_for_a_query(*folder_)) {
        z3::solver query(context_, z3::solver::simple());
        query.add(facts.all());
        save_query(*folder_, query.to_smt2());
      }
      for (const TermId variable : translation.variables()) {
        variables_.push_back({variable, store.tensor(variable).type, translation[variable].value});
      }
    } catch (const z3::exception& error) {
      return failure(error);
    }
    Outcome outcome = supervise(std::nullopt, steps_, budget);
    if (std::holds_alternative<Possible>(outcome)) grids_tried_ = 0;
    return outcome;
  }

  std::optional<Model> another_model(const Budget& budget) {
    while (grids_tried_ < kGrids.size() && !interrupted_) {
      Outcome outcome = supervise(kGrids[grids_tried_++], steps_ / 8, budget);
      if (auto* possible = std::get_if<Possible>(&outcome)) return std::move(possible->model);
    }
    return std::nullopt;
  }

 private:
  struct Variable {
    TermId term;
    Type type;
    z3::expr value;
  };

  static GaveUp failure(const z3::exception& error) { return {std::string("the solver failed: ") + error.msg()}; }

  /// Solves on a thread of its own, and interrupts that when the budget is spent or the steps take too long. Some of
  /// Z3's procedures heed neither steps nor interrupts: the thread is then left, and keeps the session alive, until it
  /// ends or the check's process does. So the caller must hold none of Z3's objects.
  Outcome supervise(std::optional<Grid> grid, std::uint32_t steps, const Budget& budget) {
    constexpr double kSlowestStepsPerSecond = 200'000;
    constexpr std::chrono::milliseconds kTick(10);
    constexpr int kTicksOfGrace = 20;
    std::packaged_task<Outcome()> task([session = shared_from_this(), grid, steps]() -> Outcome {
      try {
        return session->solve(grid ? session->on_grid(*grid) : session->context_.bool_val(true), steps);
      } catch (const z3::exception& error) {
        return failure(error);
      }
    });
    std::future<Outcome> outcome = task.get_future();
    std::thread worker(std::move(task));
    const double end = budget.seconds_used() + 1 + steps / kSlowestStepsPerSecond;
    int ticks = 0;
    while (ticks < kTicksOfGrace && outcome.wait_for(kTick) != std::future_status::ready) {
      if (!budget.spent() && budget.seconds_used() < end) continue;
      interrupted_ = true;
      context_.interrupt();
      ++ticks;
    }
    ticks < kTicksOfGrace ? worker.join() : worker.detach();
    budget.poll();
    return interrupted_ ? GaveUp{"the solver reached its limit"} : outcome.get();
  }

  z3::expr on_grid(const Grid& grid) {
    z3::expr_vector conditions(context_);
    for (const auto& [term, type, value] : variables_) {
      if (!value.is_real()) continue;
      conditions.push_back(-facts_->number(grid.most) <= value && value <= facts_->number(grid.most));
      if (grid.unit == 0) continue;
      conditions.push_back(value == facts_->number(grid.unit) * z3::to_real(facts_->fresh(context_.int_sort())));
    }
    return z3::mk_and(conditions);
  }

  /// The general engine is quick on questions that only look nonlinear; the complete procedure gets the others.
  Outcome solve(const z3::expr& extra, std::uint32_t steps) {
    const auto tactic = [&](const char* name) { return z3::tactic(context_, name); };
    const z3::tactic prepare = tactic("simplify") & tactic("propagate-values");
    const bool nonlinear = facts_->is_nonlinear();
    // Procedures that multiply polynomials out take exponential time in the variables, and heed no limit meanwhile.
    constexpr std::size_t kMostVariables = 32;
    const bool complete = variables_.size() <= kMostVariables;
    z3::params general(context_);
    for (const char* procedure : {"arith.nl.nra", "arith.nl.horner", "arith.nl.grobner"})
      general.set(procedure, complete);
    Outcome outcome = run(prepare & z3::with(tactic("smt"), general), extra, nonlinear ? steps / 8 : steps);
    if (!nonlinear || !complete || interrupted_ || !std::holds_alternative<GaveUp>(outcome)) return outcome;
    return run(prepare & tactic("bit-blast") & tactic("qfnra-nlsat"), extra, steps);
  }

  Outcome run(const z3::tactic& tactic, const z3::expr& extra, std::uint32_t steps) {
    z3::solver solver = tactic.mk_solver();
    z3::params parameters(context_);
    parameters.set("rlimit", std::max(steps, 1U));
    // Z3 would otherwise take over the process's handler for Ctrl-C.
    parameters.set("ctrl_c", false);
    solver.set(parameters);
    solver.add(z3::mk_and(facts_->all()) && extra);
    const z3::check_result result = solver.check();
    if (result == z3::unknown || interrupted_) return GaveUp{"the solver reached its limit"};
    if (result == z3::unsat) return Impossible{};
    const z3::model found = solver.get_model();
    Possible possible;
    for (const auto& [term, type, value] : variables_) {
      const z3::expr numeral = found.eval(value);
      if (numeral.is_numeral() || numeral.is_algebraic()) possible.model.emplace_back(term, read(numeral, type));
    }
    return possible;
  }

  std::optional<std::filesystem::path> folder_;
  z3::context context_;
  std::atomic<bool> interrupted_ = false;

  // The last question.
  std::optional<Facts> facts_;
  std::vector<Variable> variables_;
  std::uint32_t steps_ = 0;
  std::size_t grids_tried_ = kGrids.size();
};

Solver::Solver(const Budget& budget, std::optional<std::filesystem::path> folder)
    : budget_(budget), folder_(std::move(folder)) {}
Solver::~Solver() = default;

Solver::Session& Solver::session() {
  if (!session_ || session_->was_interrupted()) session_ = std::make_shared<Session>(folder_);
  return *session_;
}

Outcome Solver::can_differ(const term::Store& store, reduce::CellPair pair, std::span<const TermId> cuts,
                           const Limits& limits) {
  const auto parts = [&](TermId side) {
    return side.sort() == term::Sort::real ? store.split(side) : term::Extended{.finite = side};
  };
  const term::Extended a = parts(pair.reference);
  const term::Extended b = parts(pair.candidate);
  const std::array roots{a.nan, a.plus, a.minus, a.finite, b.nan, b.plus, b.minus, b.finite};
  return session().ask(store, roots, cuts, Translation::Cuts::finite, limits, budget_, [&](Translation& of) {
    // The parts exclude each other only while their conditions are uncut, so they are ranked as `join` ranks them.
    const auto kind = [&](const term::Extended& x) {
      z3::context& context = of[x.nan].value.ctx();
      const auto code = [&](int number) { return context.bv_val(number, 2); };
      return z3::ite(of[x.nan].value, code(3),
                     z3::ite(of[x.plus].value, code(2), z3::ite(of[x.minus].value, code(1), code(0))));
    };
    const Meaning& x = of[a.finite];
    const Meaning& y = of[b.finite];
    return kind(a) != kind(b) || (kind(a) == 0 && !x.lost && !y.lost && x.value != y.value);
  });
}

Outcome Solver::can_hold(const term::Store& store, TermId condition, std::span<const TermId> cuts,
                         const Limits& limits) {
  return session().ask(store, {&condition, 1}, cuts, Translation::Cuts::may_be_lost, limits, budget_,
                       [&](Translation& of) { return of[condition].value; });
}

std::optional<Model> Solver::another_model() { return session_ ? session_->another_model(budget_) : std::nullopt; }

}  // namespace kerneq::smt
