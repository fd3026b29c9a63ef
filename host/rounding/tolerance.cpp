#include "rounding/tolerance.h"

#include "rounding/formats.h"

namespace kerneq::rounding {
namespace {

constexpr double kUp = 1 + 0x1p-40;

using Box = std::vector<Interval>;

/// Splits the widest range between two neighbouring values of its type. Returns false if each has just one value.
bool split(const Dag& dag, Box box, std::vector<Box>& open) {
  const auto width = [](const Interval& range) { return std::asinh(range.high) - std::asinh(range.low); };
  const auto widest = static_cast<std::size_t>(std::ranges::max_element(box, {}, width) - box.begin());
  const Interval range = box[widest];
  if (!(range.low < range.high)) return false;
  const Type type = dag.tensor(dag.variables()[widest]).type;
  const double middle = std::sinh(std::asinh(range.low) + width(range) / 2);
  const Number below =
      round_to(type, std::clamp(middle, range.low, std::nextafter(range.high, range.low)), Rounding::down);
  box[widest] = Interval::between(range.low, below);
  open.push_back(box);
  box[widest] = Interval::between(round_to(type, std::nextafter(below, Number{INFINITY}), Rounding::up), range.high);
  open.push_back(std::move(box));
  return true;
}

}  // namespace

Tolerance mixed_tolerance(const Enclosure& reference, const Enclosure& candidate) {
  // The exact value is at most (|reference| + rest) / (1 - relative) in size.
  const double rtol = (reference.relative + candidate.relative) / (1 - reference.relative) * kUp;
  return {(reference.rest + candidate.rest + times(rtol, reference.rest)) * kUp, rtol};
}

bool is_within(const Enclosure& reference, const Enclosure& candidate, bool are_equal, Tolerance tolerance) {
  if (reference.may_be_nan || candidate.may_be_nan) return false;
  const double allowed = (tolerance.atol + times(tolerance.rtol, least(reference.held))) / kUp;
  const bool are_finite = std::isfinite(most(reference.held)) && std::isfinite(most(candidate.held));
  if (are_finite && most(candidate.held + -reference.held) <= allowed) return true;
  if (!are_equal) return false;
  const Tolerance mixed = mixed_tolerance(reference, candidate);
  return reference.absolute + candidate.absolute <= allowed ||
         (mixed.atol <= tolerance.atol && mixed.rtol <= tolerance.rtol);
}

bool is_within_by_boxes(const Dag& dag, Roots roots, const Analysis& analysis, bool are_equal, Tolerance tolerance) {
  constexpr std::size_t kMostInputs = 4;
  if (dag.variables().empty() || dag.variables().size() > kMostInputs) return false;
  std::vector<Box> open(1);
  for (const Position variable : dag.variables()) {
    if (!dag[variable].is_real()) return false;
    const Tensor& tensor = dag.tensor(variable);
    open[0].push_back(Interval::between(admitted(tensor, -INFINITY), admitted(tensor, INFINITY)));
  }
  constexpr std::uint64_t kMostWork = 60'000'000;
  for (std::uint64_t work = 0; !open.empty(); work += dag.weight()) {
    if (work > kMostWork) return false;
    Box box = std::move(open.back());
    open.pop_back();
    const Enclosures known = analysis.within(box);
    if (!is_within(known[roots.reference], known[roots.candidate], are_equal, tolerance) &&
        !split(dag, std::move(box), open))
      return false;
  }
  return true;
}

double excess(const Machine& machine, Roots roots, Tolerance tolerance) {
  const Number reference = machine.held(roots.reference);
  const Number candidate = machine.held(roots.candidate);
  if (reference == candidate || (std::isnan(reference) && std::isnan(candidate))) return 0;
  if (!std::isfinite(reference) || !std::isfinite(candidate)) return kUnbounded;
  const Number allowed = std::max(tolerance.atol + tolerance.rtol * std::fabs(reference), 0x1p-400L);
  return static_cast<double>(std::fabs(candidate - reference) / allowed);
}

bool is_exceeded(const Dag& dag, Roots roots, const Analysis& analysis, Tolerance tolerance, const Point& point) {
  Machine plain(dag);
  plain.run(point);
  const double found = excess(plain, roots, tolerance);
  if (found <= 1 || !dag[roots.reference].is_real()) return false;
  if (std::isinf(found)) {
    // Enclosures cannot show that a value is NaN, so a second machine must agree.
    Machine other(dag, Machine::Kind::other);
    other.run(point);
    return std::isinf(excess(other, roots, tolerance));
  }
  const Enclosures known = analysis.at(plain);
  const Enclosure& reference = known[roots.reference];
  const Enclosure& candidate = known[roots.candidate];
  return !reference.may_be_nan && !candidate.may_be_nan &&
         least(candidate.held + -reference.held) > (tolerance.atol + times(tolerance.rtol, most(reference.held))) * kUp;
}

}  // namespace kerneq::rounding
