#include "certify/certifier.h"

#include <fmt/core.h>

#include "base/strides.h"
#include "certify/formats.h"
#include "certify/trial.h"
#include "reduce/lighter.h"

namespace kerneq::certify {
namespace {

// Work is counted and never timed, so that a verdict does not depend on the machine. A unit is about a nanosecond.
using Work = std::int64_t;
constexpr Work kSymbolicInstruction = 7;
constexpr Work kMachineInstruction = 10;
constexpr Work kMachineStart = 20'000;
constexpr Work kNodeMade = 150;
constexpr Work kTermListed = 40;
constexpr Work kTermEvaluated = 25;
constexpr Work kInputChosen = 2'000;
/// Each of the two stages may take this, and a share of what the check has taken.
constexpr Work kLeastWork = 1'000'000;
constexpr Work kShare = 25;
/// What the first run of both sides may take besides, and likewise all runs at poles, which few checks have.
constexpr Work kFirstRun = 3'000'000;
constexpr Work kRunsAtPoles = 40'000'000;

/// What the least points may take besides, though one is tried whatever it takes; and likewise the first cell.
constexpr Work kLeastSample = 30'000'000;

constexpr unsigned kLeastPoints = 3;
constexpr unsigned kMostPoints = 64;
constexpr unsigned kMostPoles = 16;

/// The last of `count`, then the first, and then others that lie evenly between them.
std::int64_t spread(std::uint64_t turn, std::int64_t count, std::uint64_t start) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  if (turn < 2) return turn == 0 ? count - 1 : 0;
  return static_cast<std::int64_t>(__uint128_t{start + turn * kGoldenRatio} * static_cast<std::uint64_t>(count) >> 64U);
}

/// With the bounds that the proof gave to those that have none.
std::vector<Tensor> within_size(std::span<const Tensor> inputs, Number size) {
  std::vector<Tensor> tensors(inputs.begin(), inputs.end());
  for (Tensor& tensor : tensors) {
    if (!is_float(tensor.type)) continue;
    const Bound upper{std::max(tensor.lower.value_or(Bound{}).value, 0.0L) + size};
    const Bound lower{std::min(tensor.upper.value_or(Bound{}).value, 0.0L) - size};
    tensor.upper = tensor.upper.value_or(upper);
    tensor.lower = tensor.lower.value_or(lower);
  }
  return tensors;
}

class Examination {
 public:
  Examination(const Claim& claim, const Options& options, const Budget& budget)
      : programs_{&claim.reference, &claim.candidate},
        reference_(claim.reference, options, budget),
        candidate_(claim.candidate, options, budget),
        setting_{claim, {&reference_, &candidate_}, {}, options, budget},
        random_(options.seed) {
    Work taken = 0;
    for (const exec::Program* program : programs_) {
      formats_.add(*program);
      Report report;
      program->add_to(report);
      taken += kSymbolicInstruction * static_cast<Work>(report.stats.thread_instructions_run);
      for (const auto& source : program->templates()) taken += kNodeMade * static_cast<Work>(source->store.size());
      likely_run_ += kMachineInstruction * static_cast<Work>(report.stats.thread_instructions /
                                                             std::max<std::uint64_t>(report.stats.ctas, 1));
    }
    setting_.grid = formats_.grid;
    if (claim.proof.input_size) bounded_ = within_size(claim.reference.inputs(), *claim.proof.input_size);
    allowance_ = kLeastWork + taken / kShare;
  }

  /// Guards the prover: few cells, at many points.
  std::optional<Verdict> check_classes(std::vector<std::string>& steps) {
    const reduce::Pairing& pairing = setting_.claim.pairing;
    const auto count = static_cast<std::int64_t>(pairing.size());
    Sample sample(programs_, most_unrolled());
    std::set<std::int64_t> seen;
    const std::uint64_t start = random_();
    for (std::uint64_t turn = 0; std::ssize(seen) < count; ++turn) {
      const Work evaluating = sample.cells().empty() ? 0 : kMostPoints * work_to_evaluate(sample) / 2;
      if (turn != 0 && work_to_load(sample) + evaluating + kNodeMade * static_cast<Work>(turn) > allowance_ / 2) break;
      const auto [index, is_new] =
          seen.insert(turn == 0 ? static_cast<std::int64_t>(reduce::lighter_class(pairing, count - 1))
                                : spread(turn, count, start));
      if (is_new) sample.add({pairing[*index].tensor, pairing[*index].element()}, false);
    }
    sample.close();

    left_ = allowance_ - work_to_load(sample);
    unsigned points = 0;
    const std::vector<Number> constants = constants_of(sample);
    const Work least = std::clamp<Work>(kLeastSample / work_to_evaluate(sample), 1, kLeastPoints);
    for (; !sample.cells().empty() && points < kMostPoints && (points < least || left_ > 0); ++points) {
      const Point point = next_point(sample, constants, points);
      if (auto verdict = check_terms(Trial(setting_, sample, point))) return verdict;
    }
    steps.push_back(points == 0
                        ? fmt::format("certifier: the sides are one term in the {} of {} classes that it loaded",
                                      seen.size(), count)
                        : fmt::format("certifier: evaluated both sides of {} of {} classes at {} points", seen.size(),
                                      count, points));
    return std::nullopt;
  }

  /// Guards the executor, the templates and the classes: cells of any CTA, each at one point.
  std::optional<Verdict> check_cells(std::vector<std::string>& steps) {
    std::vector<std::size_t> outputs;
    for (std::size_t i = 0; i < programs_[0]->inputs().size(); ++i) {
      const bool is_written = !programs_[0]->contents(i).pristine() || !programs_[1]->contents(i).pristine();
      if (is_written && reduce::is_compared(programs_[0]->inputs()[i])) outputs.push_back(i);
    }
    // The first stage may have had to take more than both were allowed.
    left_ = std::min(left_, Work{0}) + allowance_;
    bool can_run = likely_run_ <= allowance_ + kFirstRun;
    std::uint64_t turn = 0;
    std::size_t cells = 0;
    std::size_t cells_run = 0;
    unsigned runs = 0;
    Work places = 1;
    const std::uint64_t start = random_();
    for (unsigned visit = 0; !outputs.empty() && visit < kMostPoints && (left_ > 0 || (visit == 0 && can_run));
         ++visit) {
      const Work before = left_;
      Sample sample(programs_, most_unrolled());
      std::set<std::pair<std::size_t, std::int64_t>> seen;
      for (Work place = 0; place < places; ++place, ++turn) {
        const std::size_t tensor = outputs[turn % outputs.size()];
        add_cells_near({tensor, spread(turn / outputs.size(), storage_size(programs_[0]->inputs()[tensor]), start)},
                       sample, seen);
      }
      sample.close();
      left_ -= work_to_load(sample);
      if (sample.cells().empty()) continue;
      const Point point = next_point(sample, constants_of(sample), visit);
      const Trial trial(setting_, sample, point);
      if (auto verdict = check_terms(trial)) return verdict;
      cells += sample.cells().size();
      if (point.is_uniform()) turn -= places;
      if (const Work most = visit == 0 ? allowance_ + kFirstRun : left_; can_run && likely_run_ <= most) {
        const Trial::Runs ran = trial.compare_with_machine(sample.cells(), most / kMachineInstruction);
        if (ran.verdict) return ran.verdict;
        left_ -= work_of(ran) + work_to_evaluate(sample);
        can_run = ran.is_complete;
        runs += ran.is_complete ? 1 : 0;
        cells_run += ran.is_complete ? sample.cells().size() : 0;
      }
      // Where work is to spare, each of the points that remain gets several places.
      if (visit == 0) places = std::clamp<Work>(left_ / (before - left_) / kMostPoints, 1, 8);
    }
    steps.push_back(fmt::format("certifier: evaluated both sides of {} cells, whatever their classes", cells));
    steps.push_back(
        runs == 0
            ? "certifier: did not run the PTX, which did not fit its budget of work or could not be run"
            : fmt::format("certifier: ran the PTX of both sides on {} inputs, for {} of those cells", runs, cells_run));
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::uint64_t most_unrolled() const { return setting_.options.eager ? 0 : reduce::kHeavyWeight; }
  static Work work_to_load(const Sample& sample) {
    return kNodeMade * static_cast<Work>(sample.store().size()) +
           kTermListed * static_cast<Work>(sample.store().weight());
  }
  static Work work_to_evaluate(const Sample& sample) { return kTermEvaluated * static_cast<Work>(sample.weight()); }
  static Work work_of(const Trial::Runs& runs) {
    return 2 * kMachineStart + kMachineInstruction * static_cast<Work>(runs.instructions);
  }

  [[nodiscard]] std::vector<Number> constants_of(const Sample& sample) const {
    std::vector<Number> constants = sample.constants();
    constants.insert(constants.end(), formats_.constants.begin(), formats_.constants.end());
    return constants;
  }

  /// Every third point is aimed at a boundary of the sample.
  Point next_point(const Sample& sample, std::span<const Number> constants, unsigned number) {
    setting_.budget.poll();
    Point point(bounded_.empty() ? programs_[0]->inputs() : bounded_, number, constants, random_);
    const bool is_aimed = number % 3 == 1 && sample.has_boundaries();
    if (is_aimed) sample.aim(point, random_);
    left_ -= kInputChosen * std::ranges::count_if(programs_[0]->inputs(), &Tensor::symbolic) +
             (is_aimed ? 2 : 1) * work_to_evaluate(sample);
    return point;
  }

  std::optional<Verdict> check_terms(const Trial& trial) {
    if (auto verdict = trial.compare_terms()) return verdict;
    const Sample::Cell* cell = poles_ < kMostPoles && likely_run_ <= left_at_poles_ ? trial.cell_at_a_pole() : nullptr;
    if (cell == nullptr) return std::nullopt;
    ++poles_;
    for (const auto compare : {&Trial::compare_with_machine, &Trial::compare_at_other_zeros}) {
      const Trial::Runs ran = (trial.*compare)({cell, 1}, std::max(left_at_poles_, Work{0}) / kMachineInstruction);
      left_at_poles_ -= work_of(ran);
      if (ran.verdict) return ran.verdict;
    }
    return std::nullopt;
  }

  /// Adds the first written cell from `near` on, and those neighbours that the same CTAs write, which cost no more
  /// runs. Adds none if that cell alone is too much work.
  void add_cells_near(exec::Element near, Sample& sample, std::set<std::pair<std::size_t, std::int64_t>>& seen) {
    constexpr std::int64_t kWindow = 32;
    const Tensor& tensor = programs_[0]->inputs()[near.tensor];
    const auto writers = [&](std::int64_t position) {
      Sides<std::pair<const exec::Template*, std::uint64_t>> found{};
      for (std::size_t side = 0; side < 2; ++side) {
        const exec::Span span = programs_[side]->contents(near.tensor).at(position);
        if (span.source != nullptr) found[side] = {span.source, span.cta()};
      }
      return found;
    };
    const auto next_written = [&](std::int64_t from) {
      const Sides<exec::Span> spans{programs_[0]->contents(near.tensor).at(from),
                                    programs_[1]->contents(near.tensor).at(from)};
      return spans[0].source != nullptr || spans[1].source != nullptr ? from : std::min(spans[0].end, spans[1].end);
    };
    std::int64_t anchor = next_written(near.position);
    if (anchor >= storage_size(tensor)) anchor = next_written(0);
    const auto own = writers(anchor);
    const auto weight = static_cast<Work>(reduce::expanded_weight(programs_[1]->contents(near.tensor).at(anchor)));
    if (2 * kTermEvaluated * weight > allowance_ + kLeastSample) {
      left_ -= allowance_ / kMostPoints;
      return;
    }
    const auto spent = [&] { return std::max(work_to_load(sample), work_to_evaluate(sample)); };
    const Work most = spent() + allowance_ / kMostPoints;
    for (std::int64_t step = 0; step < kWindow && spent() <= most; ++step) {
      const std::int64_t position = anchor ^ step;
      if (writers(position) == own && seen.emplace(near.tensor, position).second) sample.add({near.tensor, position});
    }
  }

  Sides<const exec::Program*> programs_;
  exec::Machine reference_;
  exec::Machine candidate_;
  Trial::Setting setting_;
  Formats formats_;
  std::vector<Tensor> bounded_;
  std::mt19937_64 random_;
  Work allowance_ = 0;
  Work likely_run_ = 0;  ///< of an average CTA of each side
  Work left_ = 0;
  Work left_at_poles_ = kRunsAtPoles;
  unsigned poles_ = 0;
};

}  // namespace

Verdict Certifier::certify(const Claim& claim, const Options& options, const Budget& budget,
                           std::vector<std::string>& steps) {
  if (const double bound = claim.proof.difference_bound.value_or(0); !(bound <= 0x1p-25))
    return disagreement(fmt::format("a difference of {} is over half an ulp of f32", bound));
  Examination examination(claim, options, budget);
  if (auto verdict = examination.check_classes(steps)) return *verdict;
  if (auto verdict = examination.check_cells(steps)) return *verdict;
  Equivalent verdict;
  verdict.evidence = claim.proof.evidence;
  verdict.log2_error_bound = claim.proof.log2_error_bound;
  verdict.difference_bound = claim.proof.difference_bound;
  return verdict;
}

}  // namespace kerneq::certify
