// The report for a person: the verdict on one line, then what to look at, then what the verdict rests on.
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/strides.h"
#include "report/page.h"
#include "report/words.h"

namespace kerneq {
namespace {

using report::name_of;
using report::Page;
using report::Tone;

constexpr std::size_t kMostElementsShown = 12;
constexpr std::size_t kMostItemsShown = 20;

/// "1,024"
std::string grouped(std::uint64_t number) {
  if (number < 1000) return std::to_string(number);
  return fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : plural);
}

/// Exact where that is short enough to read.
std::string readable(Number value) {
  const std::string fraction = report::exact(value);
  const bool is_short = fraction.size() <= 21 && fraction.find('/') > fraction.size() - 7;
  return is_short || fraction.size() <= 9 ? fraction : fmt::format("{}", static_cast<double>(value));
}

/// As in CUDA source: "5" or "(5, 2)", without the trailing coordinates that are `usual`.
std::string coordinates(const Dim3& point, std::uint32_t usual) {
  if (point[2] != usual) return fmt::format("({}, {}, {})", point[0], point[1], point[2]);
  return point[1] != usual ? fmt::format("({}, {})", point[0], point[1]) : std::to_string(point[0]);
}

/// Returns whether every element of the tensor has now been given a value.
bool show_tensor(Page& page, const Tensor& tensor, const Inputs& inputs) {
  std::size_t listed = 0;
  if (const auto given = inputs.tensors.find(tensor.name); given != inputs.tensors.end()) {
    for (const auto& [flat, value] : given->second.elements) {
      if (++listed <= kMostElementsShown)
        page.item(element_name(tensor, position_of(tensor, flat)) + " = " + readable(value));
    }
  }
  if (listed > kMostElementsShown) {
    page.item(fmt::format("... and {} more of {}; --json and --save-witness have them all",
                          grouped(listed - kMostElementsShown), tensor.name));
  }
  if (static_cast<std::int64_t>(listed) == tensor.elements()) return true;
  const Number rest = report::unlisted_value(inputs, tensor);
  if (rest == inputs.rest) return false;
  const std::string_view which = listed == 0 ? "all of " : "the rest of ";
  page.item(fmt::format("{}{} = {}", tensor.shape.empty() ? "" : which, tensor.name, readable(rest)));
  return true;
}

void show_inputs(Page& page, const Spec& spec, const Inputs& inputs) {
  const std::size_t before = page.text().size();
  bool complete = true;
  for (const Tensor& tensor : spec.tensors) {
    if (tensor.symbolic() && !show_tensor(page, tensor, inputs)) complete = false;
  }
  const bool any = page.text().size() != before;
  if (!complete) page.item(fmt::format("every {}input = {}", any ? "other " : "", readable(inputs.rest)));
  if (complete && !any) page.item("there is no symbolic input");
}

void show_origin(Page& page, Side side, const CellOrigin& origin) {
  page.row(name_of(side), origin.expression + (origin.written_at ? "" : " (it does not write this cell)"));
  if (origin.written_at) page.source_line(*origin.written_at);
}

void show(Page& page, const Spec& /*spec*/, const Equivalent& verdict) {
  page.headline("equivalent", Tone::good, "both programs are safe, and compute the same function over the reals");
  page.section("Evidence");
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
  page.headline(
      "inequivalent", Tone::bad,
      fmt::format("{} is {} in the reference and {} in the candidate", cell, witness.reference, witness.candidate));
  page.section("On this input");
  show_inputs(page, spec, witness.inputs);

  page.section("How " + cell + " is computed");
  show_origin(page, Side::reference, verdict.reference);
  show_origin(page, Side::candidate, verdict.candidate);
  if (!verdict.difference.empty()) page.row("difference", verdict.difference + "   (candidate - reference)");

  if (!verdict.cells.empty()) page.section(verdict.count_is_exact ? "Cells that differ" : "Cells that seem to differ");
  for (const DifferingCells& cells : verdict.cells) {
    page.row(cells.tensor, fmt::format("{} of {}{}{}", grouped(cells.count), grouped(cells.total),
                                       cells.pattern.empty() ? "" : ": ", cells.pattern));
  }
}

void show(Page& page, const Spec& spec, const Unsafe& verdict) {
  page.headline("unsafe", Tone::bad,
                fmt::format("{} in the {}: {}", name_of(verdict.kind), name_of(verdict.program), verdict.message));
  if (!verdict.memory.empty() || !verdict.accesses.empty()) page.section("Where");
  if (!verdict.memory.empty()) page.row("memory", verdict.memory);
  for (const Access& access : verdict.accesses) {
    page.row(access.action, fmt::format("by thread {} of CTA {}, in {}", coordinates(access.thread, 0),
                                        coordinates(access.cta, 0), access.kernel));
    page.source_line(access.where);
  }
  if (verdict.inputs) {
    page.section("On this input");
    show_inputs(page, spec, *verdict.inputs);
  }
}

void show(Page& page, const Spec& /*spec*/, const Unknown& verdict) {
  page.headline("unknown", Tone::doubtful, verdict.reason);
}

void show_launches(Page& page, Side side, const std::vector<Launch>& launches) {
  for (std::size_t i = 0; i < std::min(launches.size(), kMostItemsShown); ++i) {
    const Launch& launch = launches[i];
    page.row(
        i == 0 ? name_of(side) : "",
        fmt::format("{}<<<{}, {}{}>>> of {}", launch.kernel, coordinates(launch.grid, 1), coordinates(launch.block, 1),
                    launch.shared != 0 ? fmt::format(", {}", launch.shared) : "", launch.source.filename().string()));
  }
  if (launches.size() > kMostItemsShown)
    page.row("", fmt::format("... and {} more", launches.size() - kMostItemsShown));
}

std::string range_of(const Tensor& tensor) {
  const auto relation = [](const Bound& bound) { return bound.exclusive ? " < " : " <= "; };
  std::string range = tensor.name;
  if (tensor.lower) range = readable(tensor.lower->value) + relation(*tensor.lower) + range;
  if (tensor.upper) range += relation(*tensor.upper) + readable(tensor.upper->value);
  return range;
}

void show_scope(Page& page, const Spec& spec, const Report& report) {
  page.section(std::holds_alternative<Unknown>(report.verdict) ? "Tried" : "Checked");
  show_launches(page, Side::reference, spec.reference);
  show_launches(page, Side::candidate, spec.candidate);
  if (!spec.shape.empty()) page.row("shape", absl::StrJoin(spec.shape, ", ", absl::PairFormatter(" = ")));
  std::vector<std::string> inputs;
  for (const Tensor& tensor : spec.tensors) {
    if (tensor.symbolic()) inputs.push_back(range_of(tensor));
  }
  if (!inputs.empty()) page.row("for all", absl::StrJoin(inputs, ", "));

  const Stats& stats = report.stats;
  const std::string cells = counted(stats.cells, "cell") + " in " + counted(stats.classes, "class") + "; ";
  page.row("work", fmt::format("{}{} ({} run); {}", stats.cells != 0 ? cells : "", counted(stats.ctas, "CTA"),
                               grouped(stats.ctas_run), counted(stats.thread_instructions, "thread-instruction")));
  page.row("cost", fmt::format("{:.2f} s ({:.2f} s compiling), {} MiB, {} back end", stats.seconds.total,
                               stats.seconds.compile, stats.peak_memory_bytes >> 20U, stats.backend));
}

void show_assumptions(Page& page, const Report& report) {
  if (std::holds_alternative<Unknown>(report.verdict) && report.assumptions.empty()) return;
  page.section("Assumed");
  page.item("inputs are finite, and float arithmetic is exact");
  const std::size_t count = report.assumptions.size();
  for (std::size_t i = 0; i < std::min(count, kMostItemsShown); ++i) page.item(report.assumptions[i]);
  if (count > kMostItemsShown) page.item(fmt::format("... and {} more; --json has them all", count - kMostItemsShown));
}

}  // namespace

std::string to_text(const Spec& spec, const Report& report, bool colour) {
  Page page(spec.file.parent_path(), colour);
  std::visit([&](const auto& verdict) { show(page, spec, verdict); }, report.verdict);
  show_scope(page, spec, report);
  show_assumptions(page, report);
  if (!report.warnings.empty()) page.section("Warnings");
  for (const std::string& warning : report.warnings) page.verbatim(warning);
  return page.text();
}

}  // namespace kerneq
