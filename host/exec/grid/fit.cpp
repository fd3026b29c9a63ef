#include "exec/grid/fit.h"

#include <bit>

namespace kerneq::exec {
namespace {

constexpr std::int64_t kNotYetKnown = std::numeric_limits<std::int64_t>::min();
constexpr std::size_t kManySpans = 4096;

}  // namespace

Fit::Fit(const Drifts& drifts, std::vector<Source> columns, std::vector<Dependency> dependencies, Links links)
    : columns_(std::move(columns)), dependencies_(std::move(dependencies)), links_(std::move(links)) {
  std::vector<Drift> wanted;
  wanted.reserve(columns_.size());
  for (const Source& source : columns_) wanted.push_back(source.drift);
  guards_ = Guards(drifts, wanted);
  for (const Dependency& dependency : dependencies_) spans_ += dependency.found.size();
}

bool Fit::find_shifts(const Guards::Outcome& outcome, std::size_t cta, std::vector<std::int64_t>& shifts) const {
  shifts.resize(columns_.size());
  for (std::size_t i = 1; i < columns_.size(); ++i) {
    const std::int64_t bytes = outcome.value(guards_.wanted_rows()[i], cta);
    shifts[i] = columns_[i].drift != Drift::none ? bytes >> std::countr_zero(columns_[i].element_bytes) : kNotYetKnown;
  }
  for (const Dependency& dependency : dependencies_) {
    if (!(dependency.found.size() > kManySpans ? holds_again(dependency, shifts) : holds(dependency, shifts)))
      return false;
  }
  // A link that only an abandoned pass followed is in no term.
  if (!links_.empty()) std::ranges::replace(shifts, kNotYetKnown, 0);
  return true;
}

/// A gather reaches a column of a whole table, and many CTAs reach the same one.
bool Fit::holds_again(const Dependency& dependency, std::vector<std::int64_t>& shifts) const {
  const auto column = static_cast<std::size_t>(dependency.range.column);
  const auto [known, is_new] = known_.try_emplace({&dependency - dependencies_.data(), shifts[column]});
  std::vector<std::int64_t>& found = known->second;
  if (is_new) {
    found.assign(shifts.size(), kNotYetKnown);
    found[column] = shifts[column];
    if (!holds(dependency, found)) found.clear();
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] == kNotYetKnown) continue;
    if (shifts[i] != kNotYetKnown && shifts[i] != found[i]) return false;
    shifts[i] = found[i];
  }
  return !found.empty();
}

bool Fit::holds(const Dependency& dependency, std::vector<std::int64_t>& shifts) const {
  const std::int64_t shift = shifts[static_cast<std::size_t>(dependency.range.column)];
  Contents::Cursor cursor(*dependency.contents, dependency.range.begin + shift);
  for (const Span& expected : dependency.found) {
    const Span actual = cursor.at(expected.begin + shift);
    if (actual.source != expected.source || actual.first_cell != expected.first_cell ||
        actual.end < expected.end + shift) {
      return false;
    }
    const auto linked = links_.find({dependency.range.column, expected.source});
    if (linked == links_.end()) continue;
    for (const Link& link : linked->second) {
      const std::int64_t moved = actual.shift(link.written) - expected.shift(link.written);
      std::int64_t& own = shifts[static_cast<std::size_t>(link.own)];
      if (own != kNotYetKnown && own != moved) return false;
      own = moved;
    }
  }
  return true;
}

}  // namespace kerneq::exec
