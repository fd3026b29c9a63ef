// The report of `kerneq bound`, for a person.
#include <fmt/core.h>

#include <cmath>

#include "base/words.h"
#include "report/sections.h"

namespace kerneq {
namespace {

using Outcome = Bounds::Outcome;
using report::Page;

/// Rounded up, since people copy these into their tests.
std::string at_most(double bound) {
  if (!std::isfinite(bound) || bound == 0) return bound == 0 ? "0" : "unbounded";
  const long double unit = std::pow(10.0L, std::floor(std::log10(bound)) - 2);
  return fmt::format("{:.3g}", static_cast<double>(std::ceil(bound / unit) * unit));
}

std::string summary_of(const Bounds& bounds) {
  if (bounds.excess) return "on the machine, " + report::both_values(*bounds.excess);
  const std::string hazards =
      bounds.hazards.empty() ? "" : ", with " + report::counted(bounds.hazards.size(), "hazard");
  if (bounds.outcome == Outcome::within)
    return "on the machine, no input takes the two sides beyond the tolerance" + hazards;
  return bounds.outcome == Outcome::bounded ? "every output's rounding error has a bound" + hazards : bounds.reason;
}

void show_error(Page& page, Side side, const ErrorBound& bound) {
  page.row(words::name_of(side), fmt::format("absolute {}, relative {}; the largest found is {:.3g}",
                                             at_most(bound.absolute), at_most(bound.relative), bound.found));
  if (!bound.reason.empty()) page.row("", bound.reason);
  for (const auto& [where, share] : bound.lines) {
    page.row("", fmt::format("{:.0f}% from", 100 * share));
    page.source_line(where);
  }
}

void show_output(Page& page, const OutputBounds& output) {
  page.section("Rounding error in " + output.tensor);
  if (output.reference) show_error(page, Side::reference, *output.reference);
  show_error(page, Side::candidate, output.candidate);
  if (const auto& tolerance = output.tolerance)
    page.row("test with", fmt::format("atol={}, rtol={}", at_most(tolerance->atol), at_most(tolerance->rtol)));
}

}  // namespace

std::string to_text(const Spec& spec, const Bounds& bounds, bool colour) {
  if (bounds.outcome == Outcome::unsafe) return to_text(spec, bounds.check, colour);
  Page page(spec.file.parent_path(), colour);
  const bool is_good = exit_code(bounds) == 0 && bounds.hazards.empty();
  page.headline(words::name_of(bounds.outcome),
                bounds.excess ? report::Tone::bad
                : is_good     ? report::Tone::good
                              : report::Tone::doubtful,
                summary_of(bounds));
  if (bounds.excess) {
    page.section("On this input");
    show_inputs(page, spec, bounds.excess->inputs);
  }
  for (const Hazard& hazard : bounds.hazards) {
    page.section(fmt::format("Hazard in the {}: {}", words::name_of(hazard.program), words::name_of(hazard.kind)));
    page.item(hazard.message);
    page.source_line(hazard.where);
    show_inputs(page, spec, hazard.inputs);
  }
  for (const OutputBounds& output : bounds.outputs) show_output(page, output);
  show_scope(page, spec, bounds.check);
  page.row("on reals", verdict_name(bounds.check.verdict));
  page.section("Assumed");
  page.item("the GPU keeps to the errors that NVIDIA documents, and tensor cores to kerneq's model of them");
  for (const std::string& assumption : bounds.check.assumptions) page.item(assumption);
  show_warnings(page, bounds.check);
  return page.text();
}

}  // namespace kerneq
