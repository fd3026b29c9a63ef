// The way through `kerneq::bound`: check over the reals, run with stamps, then enclose and search each batch of
// classes.
#include "kerneq/bound.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include <map>
#include <set>

#include "base/elements.h"
#include "check/hazards.h"
#include "check/inputs.h"
#include "check/limited.h"
#include "check/parcel.h"
#include "rounding/origins.h"
#include "rounding/tolerance.h"

namespace kerneq {
namespace {

using Outcome = Bounds::Outcome;
using rounding::Enclosure;

/// What a tensor's cells have needed so far.
struct Gathered {
  OutputBounds output;
  Tolerance mixed;
  double absolute = 0;
  unsigned hunts = 0;
};

bool assumes(const Report& report, const char* words) {
  return std::ranges::any_of(report.assumptions,
                             [&](const std::string& line) { return absl::StrContains(line, words); });
}

bool is_exactly_equivalent(const Verdict& verdict) {
  const auto* equivalent = std::get_if<Equivalent>(&verdict);
  return equivalent != nullptr && !equivalent->difference_bound;
}

class Bounder {
 public:
  Bounder(const Spec& spec, const BoundOptions& wanted, const Options& options, const Budget& budget, Bounds& bounds)
      : wanted_(wanted),
        options_(options),
        budget_(budget),
        bounds_(bounds),
        programs_(spec, wanted.exact_reference, options, budget),
        has_reference_(!spec.reference.empty()),
        // A finite mask is no infinity to a score that is low enough.
        are_equal_(is_exactly_equivalent(bounds.check.verdict) && !assumes(bounds.check, "is read as -inf")),
        reads_literals_(assumes(bounds.check, "is read as")) {}

  void run() {
    const reduce::Pairing& pairing = programs_.pairing();
    for (std::size_t first = 0; first < pairing.size() && !bounds_.excess;) {
      budget_.progress({"bound", first, pairing.size()});
      const reduce::Batch batch = pairing.load(first, pairing.size());
      enclose(batch, first);
      first += batch.pairs.size();
    }
    for (auto& [tensor, each] : gathered_) {
      // A relative part is of use only where it leaves little to the absolute one.
      const Tolerance best = each.mixed.atol < each.absolute / 2 ? each.mixed : Tolerance{each.absolute, 0};
      if (are_equal_ && std::isfinite(best.atol)) each.output.tolerance = best;
      bounds_.outputs.push_back(std::move(each.output));
    }
    conclude();
  }

 private:
  void enclose(const reduce::Batch& batch, std::size_t first) {
    std::vector<term::TermId> terms;
    for (const reduce::CellPair pair : batch.pairs) terms.insert(terms.end(), {pair.reference, pair.candidate});

    const rounding::Dag dag(*batch.store, terms);
    if (dag.has_rounded_index()) throw Undecided("a rounding may change an index");
    const rounding::Enclosures known = rounding::Analysis(dag, reads_literals_, budget_).everywhere();

    // For each tensor, the cells to search: its first and last, the worst of each side, and the first that is not
    // proved.
    std::map<std::size_t, std::map<int, std::size_t>> chosen;
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < batch.pairs.size(); ++i) {
      const reduce::CellClass& cells = programs_.pairing()[first + i];
      const rounding::Roots roots{dag.position(batch.pairs[i].reference), dag.position(batch.pairs[i].candidate)};
      Gathered& own = gathered(cells);
      std::map<int, std::size_t>& picks = chosen[cells.tensor];
      picks.try_emplace(0, i);
      picks[1] = i;
      if (own.output.reference && widen(*own.output.reference, known[roots.reference])) picks[2] = i;
      if (widen(own.output.candidate, known[roots.candidate])) picks[3] = i;
      const Tolerance mixed = mixed_tolerance(known[roots.reference], known[roots.candidate]);
      own.mixed = {std::max(own.mixed.atol, mixed.atol), std::max(own.mixed.rtol, mixed.rtol)};
      own.absolute =
          std::max(own.absolute, (known[roots.reference].absolute + known[roots.candidate].absolute) * (1 + 0x1p-40));
      if (wanted_.tolerance &&
          !is_within(known[roots.reference], known[roots.candidate], are_equal_, *wanted_.tolerance)) {
        picks.try_emplace(4, i);
        open.push_back(i);
      }
    }
    for (const auto& [tensor, picks] : chosen) {
      OutputBounds& output = gathered_.at(tensor).output;
      if (picks.contains(2) && output.reference)
        explain(*output.reference, Side::reference, dag, known, batch.pairs[picks.at(2)].reference);
      if (picks.contains(3)) explain(output.candidate, Side::candidate, dag, known, batch.pairs[picks.at(3)].candidate);
      search(batch, first, tensor, picks);
    }
    for (const std::size_t i : open) {
      const reduce::CellClass& cells = programs_.pairing()[first + i];
      if (!bounds_.excess && unproved_.empty() && !is_proved_by_boxes(batch, i))
        unproved_ = element_name(programs_.tensor(cells), cells.element());
    }
  }

  Gathered& gathered(const reduce::CellClass& cells) {
    const auto [entry, is_new] = gathered_.try_emplace(cells.tensor);
    if (is_new) entry->second.output.tensor = programs_.tensor(cells).name;
    if (is_new && has_reference_) entry->second.output.reference.emplace();
    return entry->second;
  }

  /// Returns whether the cell is the worst so far.
  static bool widen(ErrorBound& bound, const Enclosure& cell) {
    bound.relative = std::max(bound.relative, std::isnan(cell.ratio()) ? rounding::kUnbounded : cell.ratio());
    return std::exchange(bound.absolute, std::max(bound.absolute, cell.absolute)) < cell.absolute;
  }

  [[nodiscard]] bool is_proved_by_boxes(const reduce::Batch& batch, std::size_t i) const {
    const reduce::CellPair pair = batch.pairs[i];
    const rounding::Dag dag(*batch.store, std::array{pair.reference, pair.candidate});

    return is_within_by_boxes(dag, {dag.position(pair.reference), dag.position(pair.candidate)},
                              rounding::Analysis(dag, reads_literals_, budget_), are_equal_,
                              wanted_.tolerance.value_or(Tolerance{}));
  }

  void explain(ErrorBound& bound, Side side, const rounding::Dag& dag, const rounding::Enclosures& known,
               term::TermId cell) const {
    constexpr std::size_t kMostLines = 5;
    bound.lines.clear();
    if (!std::isfinite(bound.absolute)) {
      const auto first = first_unbounded(dag, known, dag.position(cell));
      bound.reason = first ? programs_.place(side, dag[*first].stamp).str() + ": " : "";
      bound.reason +=
          !first || !dag[dag.position(cell)].is_real()                 ? "a rounding may change a choice or an integer"
          : dag[*first].stamp.accuracy == term::Accuracy::undocumented ? "the error of this operation is not documented"
          : known[*first].may_be_nan                                   ? "this may overflow, or leave its domain"
                                     : "this may overflow " + std::string(type_name(dag[*first].stamp.format));
      return;
    }
    for (const auto& [stamp, share] : shares(dag, known, dag.position(cell))) {
      const Location& where = programs_.place(side, stamp);
      const auto same = std::ranges::find(bound.lines, where, &Contribution::where);
      (same != bound.lines.end() ? *same : bound.lines.emplace_back(Contribution{where})).share += share;
    }
    std::ranges::stable_sort(bound.lines, std::greater(), &Contribution::share);
    std::erase_if(bound.lines, [](const Contribution& line) { return line.share < 0.01; });
    bound.lines.resize(std::min(bound.lines.size(), kMostLines));
  }

  void search(const reduce::Batch& batch, std::size_t first, std::size_t tensor,
              const std::map<int, std::size_t>& picks) {
    constexpr unsigned kMostHunts = 4;
    Gathered& own = gathered_.at(tensor);
    if (own.hunts == kMostHunts || (own.hunts > 0 && picks.size() <= 2)) return;
    ++own.hunts;
    std::set<std::size_t> cells;
    for (const auto& [why, i] : picks) cells.insert(i);
    Hunt where{programs_, *batch.store, {}, has_reference_};
    for (const std::size_t i : cells) where.cells.emplace_back(first + i, batch.pairs[i]);
    hunt(where, wanted_, options_.seed, budget_, own.output, bounds_);
  }

  void conclude() {
    if (wanted_.tolerance) {
      bounds_.outcome = bounds_.excess ? Outcome::exceeded : unproved_.empty() ? Outcome::within : Outcome::unknown;
      if (bounds_.outcome == Outcome::unknown)
        bounds_.reason =
            unproved_ +
            " was not proved to be within the tolerance, and no input was found that exceeds it on every GPU";
      return;
    }
    for (const OutputBounds& output : bounds_.outputs) {
      for (const auto& side : {output.reference, std::optional(output.candidate)}) {
        if (side && !side->reason.empty())
          bounds_.reason = fmt::format("{} has no bound: {}", output.tensor, side->reason);
      }
    }
    bounds_.outcome = bounds_.reason.empty() ? Outcome::bounded : Outcome::unknown;
  }

  const BoundOptions& wanted_;
  const Options& options_;
  const Budget& budget_;
  Bounds& bounds_;
  StampedPrograms programs_;
  bool has_reference_;
  bool are_equal_;
  bool reads_literals_;
  std::map<std::size_t, Gathered> gathered_;
  std::string unproved_;
};

/// What is left of the time after `used` seconds.
Options after(Options options, double used) {
  if (options.timeout) options.timeout = std::max(*options.timeout - used, 1e-3);
  return options;
}

/// An `unknown` may be about equality alone, which a bound can do without.
void demand_safety(const Spec& spec, const Options& options, const Budget& budget) {
  for (const auto side : {&Spec::reference, &Spec::candidate}) {
    if ((spec.*side).empty()) continue;
    Spec alone = spec;
    alone.candidate = spec.*side;
    alone.reference.clear();
    const Verdict verdict = check(alone, after(options, budget.seconds_used())).verdict;
    if (const auto* unknown = std::get_if<Unknown>(&verdict)) throw Undecided(unknown->reason);
    if (const auto* unsafe = std::get_if<Unsafe>(&verdict)) throw Undecided(unsafe->message);
  }
}

void validate(const Spec& spec, const BoundOptions& wanted) {
  if (!wanted.tolerance) return;
  const Location file{spec.file.string()};
  if (spec.reference.empty()) throw InputError(file, "a tolerance needs a [[reference]] to compare with");
  for (const double part : {wanted.tolerance->atol, wanted.tolerance->rtol}) {
    if (!(part >= 0) || !std::isfinite(part)) throw InputError({}, "atol and rtol must be finite, and not negative");
  }
}

Bounds bound_here(const Spec& spec, const BoundOptions& wanted, const Options& options) {
  validate(spec, wanted);
  const Budget budget(options);
  Options over_the_reals = options;
  over_the_reals.reals_only = true;
  Bounds bounds{.check = check(spec, over_the_reals)};
  if (std::holds_alternative<Unsafe>(bounds.check.verdict)) {
    bounds.outcome = Outcome::unsafe;
    return bounds;
  }
  for (const Tensor& tensor : spec.tensors) {
    if (tensor.symbolic() && is_float(tensor.type) && (!tensor.lower || !tensor.upper))
      bounds.check.warnings.push_back(fmt::format("{} lacks a min or a max, so it may be as large as {} allows",
                                                  tensor.name, type_name(tensor.type)));
  }
  try {
    if (std::holds_alternative<Unknown>(bounds.check.verdict)) demand_safety(spec, options, budget);
    Bounder(with_flags(spec).value_or(spec), wanted, options, budget, bounds).run();
  } catch (const Undecided& reason) {
    bounds = {.reason = reason.what(), .hazards = std::move(bounds.hazards), .check = std::move(bounds.check)};
  } catch (const std::bad_alloc&) {
    bounds = {.reason = "the machine ran out of memory", .check = std::move(bounds.check)};
  }
  if (bounds.excess) restate(bounds.excess->inputs, spec);
  for (Hazard& hazard : bounds.hazards) restate(hazard.inputs, spec);
  bounds.check.stats.seconds.total = budget.seconds_used();
  bounds.check.stats.peak_memory_bytes = std::max(bounds.check.stats.peak_memory_bytes, budget.peak_bytes());
  return bounds;
}

}  // namespace

Bounds bound(const Spec& spec, const BoundOptions& wanted, const Options& options) {
  return bound_apart([&](const Options& own) { return pack(bound_here(spec, wanted, own)); }, options);
}

}  // namespace kerneq
