#include "decide/witness/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "decide/witness/boundary.h"
#include "decide/witness/judge.h"
#include "decide/witness/scatter.h"
#include "decide/witness/screen.h"
#include "decide/witness/shrink.h"
#include "decide/witness/suspects.h"
#include "decide/witness/visibility.h"

namespace kerneq::witness {
namespace {

using exact::Evaluator;
using term::TermId;

/// What is looked for: a point that separates the pair as demanded. A condition is paired with `kFalse`.
struct Goal {
  reduce::CellPair pair;
  Demand demand;
};

/// Of a point: its visibility, and then its finding.
using Worth = std::pair<int, Finding>;
constexpr Worth kWorthless{std::numeric_limits<int>::min(), Finding::nothing};
constexpr Worth kBestWorth{kPlainlyVisible, Finding::finite};

/// Each way of looking returns true once there is nothing better to find, and leaves the point there.
class Search {
 public:
  Search(const term::Store& store, Goal goal, const Effort& effort, const Budget& budget)
      : goal_(std::move(goal)),
        effort_(effort),
        budget_(budget),
        evaluator_(store, roots_of(goal_.pair, goal_.demand), budget),
        rolled_(store, roots_of(goal_.pair, goal_.demand)),
        point_(evaluator_),
        random_(effort.seed),
        scatter_(rolled_, random_),
        boundaries_(find_boundaries(evaluator_)) {}

  std::optional<Inputs> everywhere() {
    [[maybe_unused]] const bool ended_early =
        uniform() || (screen().is_rational() && screened(0, Candidates::kSparse)) || scattered(0, 3) ||
        one_hot(kPrimeSuspects) || beyond_constants() || below_constants() || at_ties() || at_jumps() ||
        on_boundaries() || scattered(3, Scatter::kKinds) || screened(Candidates::kSparse, kMostCandidates) ||
        one_hot(point_.size()) || sharply();
    return result();
  }

  std::optional<Inputs> near(const smt::Model& first, smt::Solver& solver) {
    for (std::optional<smt::Model> model = first; model && !around(*model) && best_ == kWorthless;) {
      model = solver.another_model();
    }
    return result();
  }

 private:
  static constexpr std::size_t kPrimeSuspects = 4;
  static constexpr std::size_t kMostCandidates = 4096;

  Worth worth() {
    const Finding finding = judge(evaluator_, goal_.pair, goal_.demand);
    if (finding == Finding::nothing) return kWorthless;
    return {effort_.shrink ? visibility(evaluator_, goal_.pair) : kPlainlyVisible, finding};
  }

  bool look() {
    budget_.poll();
    if (const Worth found = worth(); found > best_) {
      if (found.second == Finding::finite && !patience_) patience_ = evaluator_.work() + effort_.work;
      best_ = found;
      best_state_ = point_.state();
      best_precision_ = evaluator_.precision();
    }
    return best_ == kBestWorth || (patience_ && evaluator_.work() > *patience_);
  }

  /// Tries to make a faint witness plain: at other scales, as a whole and a variable at a time, and at uniform points.
  void magnify() {
    constexpr std::array kScales{4.0, 16.0, 64.0, 0.25, 0x1p-4, 0x1p-8, 0x1p10, 0x1p-16, 0x1p20, 0x1p40};
    // A few dense points are tried whatever they cost.
    patience_ = evaluator_.work() + effort_.work + std::uint64_t{32} * evaluator_.cone().size();
    for (Worth before = kWorthless; std::exchange(before, best_) < best_;) {
      const Point::State start = best_state_;
      for (const double scale : kScales) {
        point_.restore(start);
        for (Point::Variable variable = 0; variable < point_.size(); ++variable) {
          if (point_.term(variable).sort() == term::Sort::real) point_.set(variable, scale * start.values[variable]);
        }
        if (look()) return;
      }
      for (const Number rest : {-100, 100, -10, 10}) {
        point_.fill(rest);
        if (look()) return;
      }
      point_.restore(best_state_);
      for (Point::Variable variable = 0; variable < point_.size(); ++variable) {
        const Number x = point_[variable] == 0 ? 1 : point_[variable];
        if (vary(variable, {0, 16 * x, -16 * x, x / 16})) return;
      }
    }
  }

  /// Starts a way of looking, which may spend one part in `parts` of the effort.
  void allow(std::uint64_t parts) { end_ = evaluator_.work() + effort_.work / parts; }
  [[nodiscard]] bool is_out_of_work() const { return evaluator_.work() > end_; }

  /// Tries other values for one variable.
  bool vary(Point::Variable variable, std::initializer_list<Number> values) {
    const Number before = point_[variable];
    for (const Number value : values) {
      point_.set(variable, value);
      if (point_[variable] != before && look()) return true;
    }
    point_.set(variable, before);
    return false;
  }

  bool beside(Point::Variable variable) {
    const Number x = point_[variable];
    const exact::Domain& domain = point_.domain(variable);
    return vary(variable, {x + 1, x - 1, 2 * x, x / 2, domain.next(x, 1), domain.next(x, -1)});
  }

  /// The points from which single variables are moved: all 0, all 1, and then random ones.
  void start_from(std::size_t base) {
    if (base < 2) {
      point_.fill(static_cast<Number>(base));
    } else {
      scatter_.draw(point_, base - 2);
    }
  }

  bool uniform() {
    return std::ranges::any_of(std::array{0, 1, -1}, [&](Number rest) {
      point_.fill(rest);
      return look();
    });
  }

  /// For a seed or a padding that is too small: it shows only when every element is past it.
  bool beyond_constants() {
    constexpr std::size_t kMostConstants = 4;
    std::vector<Number> largest(kMostConstants);
    std::ranges::partial_sort_copy(scatter_.constants(), largest,
                                   [](Number a, Number b) { return std::fabs(a) > std::fabs(b); });
    allow(8);
    for (std::size_t i = 0; i < largest.size() && std::fabs(largest[i]) > 1 && (i == 0 || !is_out_of_work()); ++i) {
      for (const Number factor : {2, 1, -2}) {
        point_.fill(factor * largest[i]);
        if (look()) return true;
      }
    }
    return false;
  }

  /// For an epsilon in the wrong place: it shows only when every element, or a product of two, is below it.
  bool below_constants() {
    Number least = 1;
    for (const Number constant : scatter_.constants()) least = constant > 0 ? std::min(least, constant) : least;
    if (least > 0x1p-10) return false;
    return std::ranges::any_of(std::array{2, 1}, [&](int degree) {
      scatter_.draw(point_, 0);
      for (Point::Variable variable = 0; variable < point_.size(); ++variable) {
        if (point_.term(variable).sort() == term::Sort::real)
          point_.set(variable, std::ldexp(point_[variable], std::ilogb(least) / degree - 8));
      }
      return look();
    });
  }

  Screen& screen() { return screen_ ? *screen_ : screen_.emplace(point_, rolled_, goal_.demand, effort_, budget_); }

  bool screened(std::size_t first, std::size_t most) {
    allow(8);
    for (const std::size_t candidate : screen().promising(goal_.pair, first, most)) {
      screen().go_to(candidate);
      if (look()) return true;
      if (is_out_of_work()) break;
    }
    return false;
  }

  bool scattered(std::size_t first, std::size_t last) {
    allow(4);
    for (std::size_t round = first; round < last && (round < first + 3 || !is_out_of_work()); ++round) {
      scatter_.draw(point_, round);
      if (look()) return true;
    }
    return false;
  }

  bool one_hot(std::size_t most) {
    constexpr std::size_t kBases = 3;
    if (suspects_.empty()) suspects_ = rank_suspects(point_, goal_.pair.reference, goal_.pair.candidate);
    for (std::size_t base = 0; base < kBases; ++base) {
      start_from(base);
      if (look()) return true;
      allow(4 * kBases);
      for (std::size_t i = 0; i < std::min(most, suspects_.size()) && !is_out_of_work(); ++i) {
        const Number size = base == 0 ? 1 : 4;
        if (vary(suspects_[i], {size, -size})) return true;
        const exact::Domain& domain = point_.domain(suspects_[i]);
        if (i < kPrimeSuspects && vary(suspects_[i], {0, 0x1p-10, 1024, -1024})) return true;
        if (point_.term(suspects_[i]).sort() == term::Sort::word && i < kPrimeSuspects &&
            vary(suspects_[i], {domain.least(), domain.greatest()})) {
          return true;
        }
      }
    }
    return false;
  }

  /// Visits boundaries and stays on each, so that conditions which must hold together come to.
  bool walk(bool in_order) {
    for (std::size_t i = 0; i < 2 * boundaries_.size() && !is_out_of_work(); ++i) {
      const auto boundary = boundaries_[(in_order ? i : random_()) % boundaries_.size()];
      const std::optional<Point::Variable> moved = move_to_boundary(point_, boundary, random_);
      if (!moved) continue;
      if (look() || beside(*moved)) return true;
      if (!in_order && random_() % 3 == 0) point_.set(*moved, point_[*moved] + (random_() % 2 == 0 ? 1 : -1));
    }
    return false;
  }

  bool on_boundaries() {
    constexpr std::size_t kBases = 2 + Scatter::kKinds;
    const std::uint64_t end = evaluator_.work() + effort_.work / 3;
    for (std::size_t base = 0; base < kBases && !boundaries_.empty() && evaluator_.work() <= end; ++base) {
      start_from(base);
      allow(kBases);
      if (walk(base % 2 == 1)) return true;
    }
    return false;
  }

  /// For two ways to break a tie: a quantiser's scale is 1 where its greatest element is one of its constants.
  bool at_ties() {
    constexpr std::size_t kMostTries = 8;
    if (!evaluator_.store().has_made(term::Op::rint) && !evaluator_.store().has_made(term::Op::floor)) return false;
    if (suspects_.empty()) suspects_ = rank_suspects(point_, goal_.pair.reference, goal_.pair.candidate);
    std::size_t tries = 0;
    for (const Number constant : scatter_.constants()) {
      if (constant <= 2 || constant != std::floor(constant) || tries++ >= kMostTries) continue;
      point_.fill(constant);
      for (std::size_t i = 0; i < std::min(kPrimeSuspects, suspects_.size()); ++i) {
        if (vary(suspects_[i], {0.5, 0.75, 1.5, -0.5})) return true;
      }
    }
    return false;
  }

  /// For two ways of rounding: they part only within an ulp or two of a jump, on values that use all of their bits.
  bool at_jumps() {
    const std::vector<term::Cone::Position> jumps = jumps_after_rounding(evaluator_, boundaries_);
    allow(2);
    for (std::size_t round = 0; !jumps.empty() && !is_out_of_work(); ++round) {
      if (round % 8 == 0) scatter_.draw_precise(point_, round / 8);
      const std::optional<Point::Variable> moved = move_to_boundary(point_, jumps[random_() % jumps.size()], random_);
      if (look()) return true;
      if (!moved) return false;
      const Number x = point_[*moved];
      const exact::Domain& domain = point_.domain(*moved);
      if (vary(*moved, {domain.next(x, 1), domain.next(x, -1)})) return true;
      point_.set(*moved, x * (1 + static_cast<Number>(random_() % 1024) / 2048 - Number{0.25}));
    }
    return false;
  }

  /// For a difference too small to show at the first precision.
  bool sharply() {
    constexpr std::size_t kMostTerms = 20'000;
    if (best_ != kWorthless || evaluator_.cone().size() > kMostTerms) return false;
    scatter_.draw(point_, 2);
    while (evaluator_.sharpen()) {
      if (look()) return true;
    }
    return false;
  }

  bool around(const smt::Model& model) {
    constexpr std::size_t kBases = 4;
    for (std::size_t base = 0; base < kBases; ++base) {
      start_from(base);
      std::vector<Point::Variable> given;
      for (const auto& [term, value] : model) {
        if (const std::optional<Point::Variable> variable = point_.find(term)) {
          point_.set(*variable, value);
          given.push_back(*variable);
        }
      }
      if (look()) return true;
      allow(16 * kBases);
      for (std::size_t i = 0; i < given.size() && !is_out_of_work(); ++i) {
        if (beside(given[i])) return true;
      }
      if (walk(false)) return true;
    }
    return false;
  }

  std::optional<Inputs> result() {
    if (best_ == kWorthless) return std::nullopt;
    if (best_.second == Finding::finite && best_ != kBestWorth) magnify();
    point_.restore(best_state_);
    evaluator_.set_precision(best_precision_);
    if (effort_.shrink) {
      // A large cone needs a hundred or so evaluations to get from a dense point to a sparse one.
      const std::uint64_t work = 2 * effort_.work + std::uint64_t{100} * evaluator_.cone().size();
      shrink(
          point_, [&] { return worth() >= best_; }, work);
    }
    return point_.inputs();
  }

  Goal goal_;
  Effort effort_;
  const Budget& budget_;
  Evaluator evaluator_;
  term::RolledCone rolled_;
  Point point_;
  std::mt19937_64 random_;
  Scatter scatter_;
  std::vector<term::Cone::Position> boundaries_;
  std::optional<Screen> screen_;
  std::vector<Point::Variable> suspects_;
  std::uint64_t end_ = 0;

  Worth best_ = kWorthless;
  /// The work at which to stop looking for a plainer witness, once there is one.
  std::optional<std::uint64_t> patience_;
  Point::State best_state_;
  exact::Precision best_precision_ = Evaluator::kFirstPrecision;
};

}  // namespace

std::optional<Separation> separate(const term::Store& store, reduce::CellPair pair, const Demand& demand,
                                   const Effort& effort, const Budget& budget) {
  const std::optional<Inputs> inputs = Search(store, {pair, demand}, effort, budget).everywhere();
  return inputs ? Separation::confirm(store, pair, demand, *inputs, budget) : std::nullopt;
}

std::optional<Satisfaction> satisfy(const term::Store& store, TermId condition, const Effort& effort,
                                    const Budget& budget) {
  const std::optional<Inputs> inputs = Search(store, {{condition, term::kFalse}}, effort, budget).everywhere();
  return inputs ? Satisfaction::confirm(store, condition, *inputs, budget) : std::nullopt;
}

std::optional<Separation> separate_near(const term::Store& store, reduce::CellPair pair, const Demand& demand,
                                        const smt::Model& model, smt::Solver& solver, const Effort& effort,
                                        const Budget& budget) {
  const std::optional<Inputs> inputs = Search(store, {pair, demand}, effort, budget).near(model, solver);
  return inputs ? Separation::confirm(store, pair, demand, *inputs, budget) : std::nullopt;
}

std::optional<Satisfaction> satisfy_near(const term::Store& store, TermId condition, const smt::Model& model,
                                         smt::Solver& solver, const Effort& effort, const Budget& budget) {
  const std::optional<Inputs> inputs = Search(store, {{condition, term::kFalse}}, effort, budget).near(model, solver);
  return inputs ? Satisfaction::confirm(store, condition, *inputs, budget) : std::nullopt;
}

}  // namespace kerneq::witness
