// The report for a person: the verdict on one line, then what to look at, then what the verdict rests on.
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/words.h"
#include "report/sections.h"

namespace kerneq {
namespace {

using report::both_values;
using report::grouped;
using report::Page;
using report::Tone;
using words::name_of;

void show_origin(Page& page, Side side, const CellOrigin& origin) {
  page.row(name_of(side), origin.expression + (origin.written_at ? "" : " (it does not write this cell)"));
  if (origin.written_at) page.source_line(*origin.written_at);
}

void show_blame(Page& page, const std::vector<Suspect>& suspects) {
  page.section("Where the candidate first parts from the reference");
  if (suspects.empty()) page.item("no operation on floats was found to blame");
  for (const Suspect& suspect : suspects) {
    page.row(fmt::format("launch {}", suspect.launch + 1), suspect.operation + ", in " + suspect.kernel);
    page.source_line(suspect.where);
  }
}

/// A long chain of calls loses its middle, since its ends say what is accessed, and who asked for that.
void show_access(Page& page, const Access& access) {
  constexpr std::size_t kInnermost = 2;
  constexpr std::size_t kOutermost = 8;
  page.row(access.action, report::by_whom(access));
  page.source_line(access.where);
  const std::size_t count = access.called_from.size();
  const std::size_t left_out = count > kInnermost + kOutermost + 1 ? count - kInnermost - kOutermost : 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (i == kInnermost && left_out > 0) {
      page.row("", fmt::format("... through {} more calls; --json has them all", left_out));
      i += left_out;
    }
    page.source_line(access.called_from[i], "called from");
  }
}

void show(Page& page, const Spec& /*spec*/, const Equivalent& verdict) {
  page.headline("equivalent", Tone::good, "both programs are safe, and compute the same function over the reals");
  page.section("Evidence");
  if (verdict.difference_bound) {
    page.item(fmt::format("they differ by at most {:.2g} of the reference, which is under half an ulp of f32",
                          *verdict.difference_bound));
  }
  if (verdict.evidence == Evidence::proof) {
    page.item("proof");
    return;
  }
  page.item(fmt::format("identity test at random points; {}; --strict accepts only a proof",
                        verdict.log2_error_bound
                            ? fmt::format("it errs with a chance below 2^{:.0f}", std::ceil(*verdict.log2_error_bound))
                            : "no bound on its chance of error is known"));
}

void show(Page& page, const Spec& /*spec*/, const Safe& /*verdict*/) {
  page.headline("safe", Tone::good,
                "no input leads the candidate to a fault; there is no reference to compare it with");
}

void show(Page& page, const Spec& spec, const Inequivalent& verdict) {
  const Witness& witness = verdict.witness;
  const std::string cell = element_name(witness.tensor, witness.index);
  page.headline("inequivalent", Tone::bad, both_values(witness));
  page.section("On this input");
  show_inputs(page, spec, witness.inputs);
  if (witness.machine) {
    page.section("Replayed in machine arithmetic");
    page.row(name_of(Side::reference), witness.machine->reference);
    page.row(name_of(Side::candidate), witness.machine->candidate);
  }

  page.section("How " + cell + " is computed");
  show_origin(page, Side::reference, verdict.reference);
  show_origin(page, Side::candidate, verdict.candidate);
  if (!verdict.difference.empty()) page.row("difference", verdict.difference + "   (candidate - reference)");

  if (verdict.blame) show_blame(page, *verdict.blame);

  if (!verdict.cells.empty()) page.section(verdict.count_is_exact ? "Cells that differ" : "Cells that seem to differ");
  for (const DifferingCells& cells : verdict.cells) {
    page.row(cells.tensor, fmt::format("{} of {}{}{}", grouped(cells.count), grouped(cells.total),
                                       cells.pattern.empty() ? "" : ": ", cells.pattern));
  }
}

void show(Page& page, const Spec& spec, const Unstable& verdict) {
  const Witness& witness = verdict.witness;
  page.headline("unstable", Tone::bad, "the sides agree over the reals, but on the machine " + both_values(witness));
  page.section("On this input");
  show_inputs(page, spec, witness.inputs);
  page.section("Why");
  page.item(verdict.message);
  if (verdict.where) page.source_line(*verdict.where);
}

void show(Page& page, const Spec& spec, const Unsafe& verdict) {
  page.headline("unsafe", Tone::bad,
                fmt::format("{} in the {}: {}", name_of(verdict.kind), name_of(verdict.program), verdict.message));
  if (!verdict.memory.empty() || !verdict.accesses.empty()) page.section("Where");
  if (!verdict.memory.empty()) page.row("memory", verdict.memory);
  for (const Access& access : verdict.accesses) show_access(page, access);
  if (verdict.inputs) {
    page.section("On this input");
    show_inputs(page, spec, *verdict.inputs);
  }
  if (!verdict.replay.empty()) {
    page.section("Replayed in machine arithmetic");
    page.item(verdict.replay);
  }
}

void show(Page& page, const Spec& /*spec*/, const Unknown& verdict) {
  page.headline("unknown", Tone::doubtful, verdict.reason);
}

}  // namespace

std::string to_text(const Spec& spec, const Report& report, bool colour) {
  Page page(spec.file.parent_path(), colour);
  std::visit([&](const auto& verdict) { show(page, spec, verdict); }, report.verdict);
  if (!report.steps.empty()) page.section("Steps");
  for (const std::string& step : report.steps) page.item(step);
  show_scope(page, spec, report);
  show_assumptions(page, report);
  show_warnings(page, report);
  return page.text();
}

}  // namespace kerneq
