#include "exec/memory/gaps.h"

#include <algorithm>

namespace kerneq::exec {
namespace {

/// The drift less the multiples of `stride` that its coefficients show, such as a step to another row.
Drift within_period(Drifts& drifts, Drift drift, std::int64_t stride) {
  const Form form = drifts.entries()[static_cast<std::size_t>(drift)].form;
  Drift turns = Drift::none;
  for (const auto& [atom, coefficient] : form)
    turns = drifts.combine(turns, static_cast<std::int64_t>(coefficient) / stride, atom);
  // A product that wrapped would be no multiple.
  const std::int64_t most = (std::int64_t{1} << 60) / stride;
  drifts.confine(turns, -most, most);
  return drifts.combine(drift, -stride, turns);
}

}  // namespace

Gaps::Gaps(std::span<const Storage::Period> periods, unsigned unit, Drifts& drifts, Drift drift)
    : drifts_(drifts), unit_(unit) {
  for (const auto& [stride, span] : periods) {
    drift = within_period(drifts, drift, stride * unit);
    periods_.push_back({{stride * unit, span * unit}, drift});
  }
}

/// For bytes of one element.
bool Gaps::hold(std::int64_t offset, unsigned bytes) const {
  for (const Period& period : periods_) {
    offset %= period.stride;
    const bool is_gap = offset >= period.span;
    drifts_.confine(period.drift, (is_gap ? period.span : 0) - offset,
                    (is_gap ? period.stride : period.span) - bytes - offset);
    if (is_gap) return true;
  }
  return false;
}

bool Gaps::meet(std::int64_t offset, unsigned bytes) const {
  bool found = false;
  for (unsigned done = 0; done < bytes; done += unit_) found |= hold(offset + done, std::min(bytes, unit_));
  return found;
}

}  // namespace kerneq::exec
