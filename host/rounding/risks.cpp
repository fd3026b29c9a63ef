#include "rounding/risks.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "decide/prove/ranges.h"
#include "rounding/formats.h"
#include "term/walk.h"

namespace kerneq::rounding {
namespace {

bool is_power(Op op) { return op == Op::exp || op == Op::exp2 || op == Op::pow; }

double size_of(const prove::Interval& range) { return std::max(-range.low, range.high); }

/// A little more than the largest value, so that a sum with the lowest float, as a mask or a first maximum, is within
/// it.
double limit_of(Type format) { return static_cast<double>(highest(format)) * (1 + 0x1p-12); }

}  // namespace

Risks::Risks(const term::Store& store, std::span<const term::TermId> roots, NarrowUse narrow, const Budget& budget)
    : store_(store), narrow_(std::move(narrow)) {
  // Rounding errors in the squares of ordinary values are well below this.
  constexpr double kCancelled = 0x1p-4;
  constexpr std::size_t kMostWeight = std::size_t{1} << 20U;
  const Type format = narrow_.computes_in_f16 ? Type::f16 : Type::f32;
  const double limit = limit_of(format);
  const double limit_of_powers = limit_of(narrow_.rounds_to_f16 ? Type::f16 : Type::f32);
  const double least = least_normal(format);

  prove::Ranges ranges(store, budget);
  std::vector<bool> is_seen(store.size());
  std::vector<bool> is_read(store.tensors().size());
  const auto note_input = [&](term::TermId term) {
    if (term.is_variable()) is_read[store.tensor_index(term)] = true;
  };
  const auto look_at = [&](term::TermId term) {
    is_seen[term.index()] = true;
    const Op op = store.op(term);
    for (const term::TermId operand : store.operands(term)) note_input(operand);
    for (const term::Run& run : op == Op::sum ? store.runs(term) : std::span<const term::Run>()) {
      note_input(run.left);
      note_input(run.right);
    }
    if (term.sort() != term::Sort::real || op == Op::constant || op == Op::select) return;
    const double size = size_of(ranges.range(term));
    // What has no bound at all comes of a power or a division, which is watched itself.
    if (is_power(op) ? size > limit_of_powers : size > limit && (std::isfinite(size) || narrow_.computes_in_f16))
      large_.push_back({term, is_power(op) ? limit_of_powers : limit});
    const auto obligation = prove::obligation_of(store, term);
    if (!obligation || obligation->operand.sort() != term::Sort::real) return;
    const prove::Interval range = ranges.range(obligation->operand);
    // 1 - sigmoid(x) is positive, and 0 on the machine.
    const bool is_small_difference = store.op(obligation->operand) == Op::subtract && magnitude(range).low < kCancelled;
    if (!ranges.met(*obligation) || is_small_difference) {
      may_cancel_ = true;
      vanishing_.push_back({obligation->operand, kCancelled});
    } else if (obligation->need != prove::Need::nonnegative && range.low < least && range.high > -least) {
      vanishing_.push_back({obligation->operand, least});
    }
  };
  for (const term::TermId root : roots) {
    note_input(root);
    term::walk(
        store, root, [&](term::TermId term) { return static_cast<bool>(is_seen[term.index()]); }, look_at);
  }
  for (std::size_t tensor = 0; tensor < is_read.size(); ++tensor) {
    if (is_read[tensor]) tensors_.push_back(tensor);
  }

  std::vector<term::TermId> watched;
  for (const auto* terms : {&large_, &vanishing_}) {
    for (const Limited& each : *terms) watched.push_back(each.term);
  }
  if (!watched.empty() && store.weight() <= kMostWeight) exact_.emplace(dag_.emplace(store, watched));
}

std::vector<std::size_t> Risks::tensors_at_risk() const {
  if (!dag_) return tensors_;
  std::vector<bool> is_read(store_.tensors().size());
  for (const Position variable : dag_->variables()) is_read[store_.tensor_index((*dag_)[variable].term)] = true;
  std::vector<std::size_t> found;
  for (std::size_t tensor = 0; tensor < is_read.size(); ++tensor) {
    if (is_read[tensor]) found.push_back(tensor);
  }
  return found;
}

// A maximum that leaves out one score of a thousand fails only where that score alone is large, which no random spike
// finds. So this raises just the elements that reach a term at risk, and no comparison but through a power.
std::vector<Probe> Risks::probes_past_maxima() const {
  if (!dag_) return {};
  std::vector<bool> is_compared(dag_->size());
  for (Position position = dag_->size(); position-- > 0;) {
    const Node& node = (*dag_)[position];
    const bool compares = node.op == Op::max || node.op == Op::min || node.term.sort() == term::Sort::truth;
    if (is_power(node.op) || !(compares || is_compared[position])) continue;
    for (const Position operand : node.operands) is_compared[operand] = true;
  }
  std::map<std::size_t, std::vector<std::int64_t>> left_out;
  for (const Position variable : dag_->variables()) {
    const term::TermId term = (*dag_)[variable].term;
    if (term.is_variable() && !is_compared[variable]) left_out[store_.tensor_index(term)].push_back(term.offset());
  }
  std::vector<Probe> probes;
  for (auto& [tensor, positions] : left_out) {
    std::ranges::sort(positions);
    probes.push_back({.style = Probe::Style::chosen, .tensor = tensor, .positions = std::move(positions)});
  }
  return probes;
}

std::vector<Probe> Risks::probes(std::uint64_t seed) const {
  using enum Probe::Style;
  // Only a term of a few inputs is likely to fail in the middle of their range and not at its ends.
  constexpr std::size_t kFewInputs = 8;
  if (large_.empty() && vanishing_.empty()) return {};
  const std::vector<std::size_t> tensors = tensors_at_risk();
  std::vector<Probe> probes;
  const auto add = [&](Probe::Style style, std::uint64_t count) {
    for (std::uint64_t i = 0; i < count; ++i, ++seed) {
      for (const std::size_t tensor : tensors) probes.push_back({style, tensor, seed});
    }
  };
  const auto add_fixed = [&](std::size_t tensor, double value) {
    probes.push_back({.style = fixed, .tensor = tensor, .value = value});
  };
  add(high, 1);
  add(low, 1);
  // No sound kernel overflows f32 on a product of a few ordinary values.
  if (!large_.empty() && !narrow_.rounds_to_f16 && tensors.size() > 1) probes.push_back({high});
  if (!vanishing_.empty() && !narrow_.rounds_to_f16 && tensors.size() > 1) probes.push_back({low});
  for (const std::size_t tensor : tensors) {
    constexpr double kRootOfTooSmallForF16 = 0x1p-13;
    if (!vanishing_.empty()) add_fixed(tensor, 0);
    if (!vanishing_.empty() && narrow_.computes_in_f16) add_fixed(tensor, kRootOfTooSmallForF16);
  }
  std::ranges::move(probes_past_maxima(), std::back_inserter(probes));
  if (may_cancel_) add(alike, 8);
  add(spikes, 4);
  add(extremes, dag_ && dag_->variables().size() <= kFewInputs ? 8 : 1);
  for (std::uint64_t i = 0; may_cancel_ && !narrow_.rounds_to_f16 && tensors.size() > 1 && i < 8; ++i)
    probes.push_back({alike, std::nullopt, seed++});
  if (may_cancel_) add(level, 8);
  if (may_cancel_) add(alike, 8);
  add(spikes, 4);
  if (dag_ && dag_->variables().size() <= kFewInputs) add(step, Probe::kSteps);
  // At the ends of a wide range the reference may fail too, so sizes on the way there are tried as well.
  for (const std::size_t tensor : tensors) {
    const Tensor& bounded = store_.tensors()[tensor];
    for (const double size : {0x1p7, 0x1p9, 0x1p13, 0x1p17, 0x1p24, 0x1p33, 0x1p48, 0x1p65, 0x1p100}) {
      for (const double value : {size, -size}) {
        if (admitted(bounded, value) == value) add_fixed(tensor, value);
      }
    }
  }
  return probes;
}

bool Risks::are_met_by(const ProbeValues& input) {
  if (!dag_ || !exact_) return true;
  Point point;
  point.reserve(dag_->variables().size());
  for (const Position variable : dag_->variables()) {
    // A lookup is given a value as if it were an element of its own.
    const term::TermId term = (*dag_)[variable].term;
    point.push_back(input({store_.tensor_index(term), term.is_variable() ? term.offset() : variable}));
  }
  exact_->run(point);
  const auto size = [&](const Limited& each) { return std::fabs(exact_->exact(dag_->position(each.term))); };
  return std::ranges::any_of(large_, [&](const Limited& each) { return size(each) > each.limit; }) ||
         std::ranges::any_of(vanishing_, [&](const Limited& each) { return size(each) < each.limit; });
}

}  // namespace kerneq::rounding
