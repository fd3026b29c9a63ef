#include "check/hazards.h"

#include <fmt/core.h>

#include "base/elements.h"
#include "base/words.h"
#include "rounding/origins.h"
#include "rounding/search.h"
#include "rounding/tolerance.h"

namespace kerneq {
namespace {

using rounding::Goal;
using rounding::Machine;
using rounding::Point;
using rounding::Position;
using rounding::Roots;

std::string on_machine(Number value) {
  return std::isnan(value) ? "NaN" : fmt::format("{:.9g}", static_cast<double>(value));
}

std::vector<term::TermId> roots_of(const Hunt& where) {
  std::vector<term::TermId> roots;
  for (const auto& [number, pair] : where.cells) roots.insert(roots.end(), {pair.reference, pair.candidate});
  return roots;
}

Position root_of(Roots roots, Side side) { return side == Side::reference ? roots.reference : roots.candidate; }

/// 0 where either value is not finite.
double error_at(const Machine& machine, Position root) {
  const auto error = static_cast<double>(std::fabs(machine.held(root) - machine.exact(root)));
  return std::isfinite(error) ? error : 0;
}

class Hunter {
 public:
  Hunter(const Hunt& where, std::uint64_t seed, const Budget& budget, Bounds& bounds)
      : where_(where),
        budget_(budget),
        bounds_(bounds),
        dag_(where.store, roots_of(where)),
        search_(dag_, seed, budget),
        machine_(dag_) {
    for (const auto& [number, pair] : where.cells)
      roots_.push_back({dag_.position(pair.reference), dag_.position(pair.candidate)});
  }

  void run(const BoundOptions& wanted, OutputBounds& output) {
    if (dag_.has_lookups()) {
      bounds_.check.warnings.push_back(output.tensor +
                                       " depends on an index from data, so no input was searched for it");
      return;
    }
    enum : std::uint8_t { kError, kOverflow, kNan, kPerSide, kExcess = 2 * kPerSide };
    std::vector<Goal> goals;
    for (const Side side : {Side::reference, Side::candidate}) {
      goals.push_back(worst([=](const Machine& m, Roots roots) { return error_at(m, root_of(roots, side)); }));
      for (const auto kind : {Hazard::Kind::overflow, Hazard::Kind::nan}) {
        goals.push_back(worst([this, side, kind](const Machine& m, Roots roots) {
          return spoiling(m, root_of(roots, side)) == kind ? rounding::kUnbounded : 0;
        }));
      }
    }
    if (const auto tolerance = wanted.tolerance)
      goals.push_back(worst([=](const Machine& m, Roots roots) { return excess(m, roots, *tolerance); }));
    constexpr std::uint64_t kUsualWeight = 50'000;
    search_.run(goals,
                std::max<std::uint64_t>(1, wanted.inputs * kUsualWeight / std::max(dag_.weight(), kUsualWeight)));

    for (const Side side : {Side::candidate, Side::reference}) {
      if (side == Side::reference && !output.reference) continue;
      const std::span own = std::span(goals).subspan(side == Side::reference ? 0 : kPerSide);
      double& found = (side == Side::reference ? *output.reference : output.candidate).found;
      found = std::max(found, own[kError].best);
      report_spoiling(side, Hazard::Kind::overflow, own[kOverflow]);
      report_spoiling(side, Hazard::Kind::nan, own[kNan]);
    }
    if (where_.has_reference) compare_accuracy(goals[kError], goals[kPerSide + kError], wanted.exact_reference);
    if (wanted.tolerance && !bounds_.excess && goals[kExcess].best > 1)
      report_excess(*wanted.tolerance, goals[kExcess].point);
  }

 private:
  template <class Score>
  Goal worst(Score score) const {
    return {[this, score](const Machine& machine) {
      double most = 0;
      for (const Roots roots : roots_) most = std::max(most, score(machine, roots));
      return most;
    }};
  }

  /// An overflow counts if it ruins the result: one that only makes a sigmoid 0 does not.
  [[nodiscard]] std::optional<Hazard::Kind> spoiling(const Machine& machine, Position root) const {
    const Number held = machine.held(root);
    const Number exact = machine.exact(root);
    const bool is_ruined =
        std::isnan(held) || (held != exact && !(std::fabs(held - exact) <= std::max(std::fabs(exact) / 64, 0x1p-12L)));
    const auto first = is_ruined && dag_[root].is_real() ? machine.first_spoiled(root) : std::nullopt;
    if (!first) return std::nullopt;
    const Position inner = dag_[*first].operands[0];
    const bool overflows =
        std::isinf(machine.held(*first)) &&
        (std::isfinite(machine.held(inner)) || dag_[inner].op == term::Op::exp || dag_[inner].op == term::Op::exp2);
    if (overflows) return Hazard::Kind::overflow;
    return std::isfinite(held) ? std::nullopt : std::optional(Hazard::Kind::nan);
  }

  [[nodiscard]] std::string cell_name(std::size_t cell) const {
    const reduce::CellClass& cells = where_.programs.pairing()[where_.cells[cell].first];
    return element_name(where_.programs.tensor(cells), cells.element());
  }

  /// The first cell for which `holds` does at the point, which is then shrunk. It leaves the machine there.
  template <class Holds>
  std::optional<std::size_t> settle_on(Point& point, Holds holds) {
    for (std::size_t cell = 0; cell < roots_.size(); ++cell) {
      const auto holds_at = [&](const Point& trial) {
        machine_.run(trial);
        return holds(trial, roots_[cell]);
      };
      if (!holds_at(point)) continue;
      point = search_.shrunk(point, holds_at);
      machine_.run(point);
      return cell;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has(Side side, Hazard::Kind kind) const {
    return std::ranges::any_of(bounds_.hazards,
                               [&](const Hazard& each) { return each.program == side && each.kind == kind; });
  }

  [[nodiscard]] std::string effect(std::size_t cell, Position root) const {
    const Number exact = machine_.exact(root);
    return fmt::format("{} is {}", cell_name(cell), on_machine(machine_.held(root))) +
           (std::isfinite(exact) ? " in place of " + on_machine(exact) : "");
  }

  void report_spoiling(Side side, Hazard::Kind kind, const Goal& goal) {
    if (goal.best == 0 || has(side, kind)) return;
    Point point = goal.point;
    const auto cell =
        settle_on(point, [&](const Point&, Roots roots) { return spoiling(machine_, root_of(roots, side)) == kind; });
    if (!cell) return;
    const Position root = root_of(roots_[*cell], side);
    const term::Stamp stamp = dag_[machine_.first_spoiled(root).value_or(root)].stamp;
    const std::string cause = kind == Hazard::Kind::overflow
                                  ? fmt::format("a value overflows {}", type_name(stamp.format))
                                  : "an operation leaves its domain";
    bounds_.hazards.push_back({kind, side, where_.programs.place(side, stamp), cause + ", and " + effect(*cell, root),
                               inputs_of(dag_, point)});
  }

  /// An exact reference is taken to stand for one that accumulates in f32.
  void compare_accuracy(const Goal& of_reference, const Goal& of_candidate, bool is_exact) {
    constexpr double kTimesWorse = 16;
    if (of_candidate.best == 0) return;
    Point point = of_candidate.point;
    const auto cell = settle_on(
        point, [&](const Point&, Roots roots) { return error_at(machine_, roots.candidate) >= of_candidate.best / 2; });
    if (!cell) return;
    const Roots roots = roots_[*cell];
    const auto own = narrowest_accumulator(dag_, roots.candidate);
    const auto other = narrowest_accumulator(dag_, roots.reference);
    const Type usual = other ? other->format : Type::f32;
    Hazard hazard{.inputs = inputs_of(dag_, point)};
    if (own && (other || is_exact) && precision(own->format) < precision(usual)) {
      hazard.kind = Hazard::Kind::narrow_accumulator;
      hazard.where = where_.programs.place(Side::candidate, *own);
      hazard.message =
          fmt::format("it accumulates in {} and the reference in {}", type_name(own->format), type_name(usual));
    } else if (!is_exact && of_candidate.best > kTimesWorse * of_reference.best && of_reference.best > 0) {
      const auto parts = shares(dag_, rounding::Analysis(dag_, false, budget_).at(machine_), roots.candidate);
      const auto largest = std::ranges::max_element(parts, {}, &std::pair<term::Stamp, double>::second);
      hazard.kind = Hazard::Kind::less_accurate;
      if (largest != parts.end()) hazard.where = where_.programs.place(Side::candidate, largest->first);
      hazard.message =
          fmt::format("its worst error is {:.3g} times the reference's", of_candidate.best / of_reference.best);
    } else {
      return;
    }
    hazard.message += ", and " + effect(*cell, roots.candidate);
    if (!has(Side::candidate, hazard.kind)) bounds_.hazards.push_back(std::move(hazard));
  }

  void report_excess(Tolerance tolerance, Point point) {
    const rounding::Analysis analysis(dag_, false, budget_);
    const auto cell = settle_on(
        point, [&](const Point& trial, Roots roots) { return is_exceeded(dag_, roots, analysis, tolerance, trial); });
    if (!cell) return;
    const reduce::CellClass& cells = where_.programs.pairing()[where_.cells[*cell].first];
    const Tensor& tensor = where_.programs.tensor(cells);
    bounds_.excess =
        Witness{tensor.name, index_of(tensor, cells.element()), on_machine(machine_.held(roots_[*cell].reference)),
                on_machine(machine_.held(roots_[*cell].candidate)), inputs_of(dag_, point)};
  }

  const Hunt& where_;
  const Budget& budget_;
  Bounds& bounds_;
  rounding::Dag dag_;
  rounding::Search search_;
  Machine machine_;
  std::vector<Roots> roots_;
};

}  // namespace

void hunt(const Hunt& where, const BoundOptions& wanted, std::uint64_t seed, const Budget& budget, OutputBounds& output,
          Bounds& bounds) {
  Hunter(where, seed, budget, bounds).run(wanted, output);
}

}  // namespace kerneq
