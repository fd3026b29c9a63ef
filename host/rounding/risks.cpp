#include "rounding/risks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/reversed.h"
#include "decide/prove/ranges.h"
#include "rounding/formats.h"
#include "term/walk.h"

namespace kerneq::rounding {
namespace {

using term::Op;

bool is_power(Op op) { return op == Op::exp || op == Op::exp2 || op == Op::pow; }

double size_of(const prove::Interval& range) { return std::max(-range.low, range.high); }

/// A little more than the largest value, so that a sum with the lowest float, as a mask or a first maximum, is within
/// it.
double limit_of(Type format) { return static_cast<double>(highest(format)) * (1 + 0x1p-12); }

}  // namespace

Risks::Risks(const term::Store& store, std::span<const term::TermId> roots, std::span<const std::int64_t> turns,
             NarrowUse narrow, const Budget& budget)
    : store_(store), cone_(store, roots, turns), narrow_(std::move(narrow)), budget_(budget) {
  // Rounding errors in the squares of ordinary values are well below this.
  constexpr double kCancelled = 0x1p-4;
  const Type format = narrow_.computes_in_f16 ? Type::f16 : Type::f32;
  const double limit = limit_of(format);
  const double limit_of_powers = limit_of(narrow_.rounds_to_f16 ? Type::f16 : Type::f32);
  const double least = least_normal(format);

  prove::Ranges ranges(store, budget);
  std::vector<bool> is_read(store.tensors().size());
  const auto note_input = [&](term::TermId term) {
    if (term.is_variable()) is_read[store.tensor_index(term)] = true;
  };
  const auto look_at = [&](term::TermId term) {
    const Op op = store.op(term);
    for (const term::TermId operand : store.operands(term)) note_input(operand);
    for (const term::Run& run : op == Op::sum ? store.runs(term) : std::span<const term::Run>()) {
      note_input(run.left);
      note_input(run.right);
    }
    if (term.sort() != term::Sort::real || op == Op::constant || op == Op::select) return;
    const double size = size_of(ranges.range(term));
    // What has no bound at all comes of a power or a division, which is watched itself, or of a loop.
    const bool is_own = std::isfinite(size) || narrow_.computes_in_f16 || op == Op::loop;
    if (is_power(op) ? size > limit_of_powers : size > limit && is_own) {
      limits_.entry(term).most = is_power(op) ? limit_of_powers : limit;
      may_be_large_ = true;
    }
    const auto obligation = prove::obligation_of(store, term);
    if (!obligation || obligation->operand.sort() != term::Sort::real) return;
    const prove::Interval range = ranges.range(obligation->operand);
    // 1 - sigmoid(x) is positive, and 0 on the machine.
    const bool is_small_difference = store.op(obligation->operand) == Op::subtract && magnitude(range).low < kCancelled;
    const auto watch = [&](double size_at_risk) {
      limits_.entry(term).least = size_at_risk;
      limits_.entry(term).operand = obligation->operand;
      may_vanish_ = true;
    };
    if (!ranges.met(*obligation) || is_small_difference) {
      may_cancel_ = true;
      watch(kCancelled);
    } else if (obligation->need != prove::Need::nonnegative && range.low < least && range.high > -least) {
      watch(least);
    }
  };
  for (const term::TermId root : roots) note_input(root);
  cone_.for_each_node(look_at);
  for (std::size_t tensor = 0; tensor < is_read.size(); ++tensor) {
    if (is_read[tensor]) tensors_.push_back(tensor);
  }
}

// A maximum that leaves out one score of a thousand fails only where that score alone is large, which no random spike
// finds. So one probe for each tensor raises just the elements that reach a term at risk, and no comparison but through
// a power.
Risks::Causes Risks::causes() const {
  enum Use : std::uint8_t { kAtRisk = 1, kCompared = 2 };
  term::Table<std::uint8_t> uses;
  const auto uses_of_operands = [&](term::TermId node) -> std::uint8_t {
    const Op op = store_.op(node);
    const std::uint8_t own = uses[node] | (limits_[node].most < INFINITY ? kAtRisk : 0);
    if (own == 0 || is_power(op)) return own & kAtRisk;
    return op == Op::max || op == Op::min || node.sort() == term::Sort::truth ? own | kCompared : own;
  };
  std::vector<term::TermId> nodes;
  cone_.for_each_node([&](term::TermId node) { nodes.push_back(node); });
  for (const term::TermId node : reversed(nodes)) {
    if (const Limits limits = limits_[node]; limits.least > 0 && !limits.operand.is_variable())
      uses.entry(limits.operand) |= kAtRisk;
    const auto pass_on = [&, use = uses_of_operands(node)](term::TermId operand) {
      if (use != 0 && !operand.is_variable()) uses.entry(operand) |= use;
    };
    term::for_each_node_operand(store_, node, pass_on);
    if (store_.op(node) != Op::loop) continue;
    for (const term::Recurrence& recurrence : term::recurrences_of(store_, node)) {
      pass_on(recurrence.initial);
      pass_on(recurrence.next);
    }
  }

  Causes found;
  std::set<std::size_t> tensors;
  std::vector<term::TermId> elements;
  term::RolledValues<char> turns(cone_);
  turns.fill([&](term::TermId node) {
    budget_.poll();
    const auto note = [&](term::TermId operand, std::uint8_t use) {
      if (!operand.is_variable()) return;
      const term::TermId element = store_.variable(store_.tensor_index(operand), turns.element(operand));
      if (std::exchange(uses.entry(element), uses[element] | use) == 0) elements.push_back(element);
    };
    if (node.is_variable()) return char{};
    if (const Limits limits = limits_[node]; limits.least > 0) note(limits.operand, kAtRisk);
    const std::uint8_t use = uses_of_operands(node);
    if (use == 0) return char{};
    found.inputs += store_.op(node) == Op::element ? 1 : 0;
    for (const term::TermId operand : store_.operands(node)) note(operand, use);
    for (const term::Run& run : store_.op(node) == Op::sum ? store_.runs(node) : std::span<const term::Run>()) {
      for (std::uint32_t i = 0; i < run.count; ++i) {
        note(run.left_at(i), use);
        note(run.right_at(i), use);
      }
    }
    return char{};
  });
  std::map<std::size_t, std::vector<std::int64_t>> left_out;
  for (const term::TermId element : elements) {
    tensors.insert(store_.tensor_index(element));
    if ((uses[element] & kCompared) == 0) left_out[store_.tensor_index(element)].push_back(element.offset());
  }
  found.inputs += elements.size();
  found.tensors.assign(tensors.begin(), tensors.end());
  for (auto& [tensor, positions] : left_out) {
    std::ranges::sort(positions);
    found.past_maxima.push_back({.style = Probe::Style::chosen, .tensor = tensor, .positions = std::move(positions)});
  }
  return found;
}

std::vector<Probe> Risks::probes(std::uint64_t seed) const {
  using enum Probe::Style;
  // Only a term of a few inputs is likely to fail in the middle of their range and not at its ends.
  constexpr std::size_t kFewInputs = 8;
  if (!may_be_large_ && !may_vanish_) return {};
  Causes found = causes();
  const std::vector<std::size_t>& tensors = found.tensors;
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
  if (may_be_large_ && !narrow_.rounds_to_f16 && tensors.size() > 1) probes.push_back({high});
  if (may_vanish_ && !narrow_.rounds_to_f16 && tensors.size() > 1) probes.push_back({low});
  for (const std::size_t tensor : tensors) {
    constexpr double kRootOfTooSmallForF16 = 0x1p-13;
    if (may_vanish_) add_fixed(tensor, 0);
    if (may_vanish_ && narrow_.computes_in_f16) add_fixed(tensor, kRootOfTooSmallForF16);
  }
  std::ranges::move(found.past_maxima, std::back_inserter(probes));
  if (may_cancel_) add(alike, 8);
  add(spikes, 4);
  add(extremes, found.inputs <= kFewInputs ? 8 : 1);
  for (std::uint64_t i = 0; may_cancel_ && !narrow_.rounds_to_f16 && tensors.size() > 1 && i < 8; ++i)
    probes.push_back({alike, std::nullopt, seed++});
  if (may_cancel_) add(level, 8);
  if (may_cancel_) add(alike, 8);
  add(spikes, 4);
  if (found.inputs <= kFewInputs) add(step, Probe::kSteps);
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
  if (!values_) values_.emplace(cone_, nullptr, budget_);
  const auto point = [&](std::size_t tensor, std::int64_t element) {
    return static_cast<double>(input({tensor, element}));
  };
  bool is_met = false;
  values_->run(point, [&](term::TermId node, eval::Approximation value) {
    const Limits limits = limits_[node];
    is_met |= std::fabs(value.middle) > limits.most ||
              (limits.least > 0 && std::fabs(values_->value(limits.operand, point).middle) < limits.least);
  });
  return is_met;
}

}  // namespace kerneq::rounding
