#include "report/sections.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/strides.h"
#include "base/words.h"

namespace kerneq::report {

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
  const std::string fraction = words::exact(value);
  const bool is_short = fraction.size() <= 21 && fraction.find('/') > fraction.size() - 7;
  return is_short || fraction.size() <= 9 ? fraction : fmt::format("{}", static_cast<double>(value));
}

/// As in CUDA source: "5" or "(5, 2)", without the trailing coordinates that are `usual`.
std::string coordinates(const Dim3& point, std::uint32_t usual) {
  if (point[2] != usual) return fmt::format("({}, {}, {})", point[0], point[1], point[2]);
  return point[1] != usual ? fmt::format("({}, {})", point[0], point[1]) : std::to_string(point[0]);
}

std::string both_values(const Witness& witness) {
  return fmt::format("{} is {} in the reference and {} in the candidate", element_name(witness.tensor, witness.index),
                     witness.reference, witness.candidate);
}

std::string by_whom(const Access& access) {
  return fmt::format("by thread {} of CTA {}, in {}", coordinates(access.thread, 0), coordinates(access.cta, 0),
                     access.kernel);
}

namespace {

constexpr std::size_t kMostElementsShown = 12;
constexpr std::size_t kMostItemsShown = 20;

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
  const Number rest = words::unlisted_value(inputs, tensor);
  if (rest == inputs.rest) return false;
  const std::string_view which = listed == 0 ? "all of " : "the rest of ";
  page.item(fmt::format("{}{} = {}", tensor.shape.empty() ? "" : which, tensor.name, readable(rest)));
  return true;
}

void show_launches(Page& page, Side side, const std::vector<Launch>& launches) {
  for (std::size_t i = 0; i < std::min(launches.size(), kMostItemsShown); ++i) {
    const Launch& launch = launches[i];
    const std::string what =
        !launch.function.empty()
            ? "the host function " + launch.function
            : fmt::format("{}<<<{}, {}{}>>>", launch.kernel, coordinates(launch.grid, 1), coordinates(launch.block, 1),
                          launch.shared != 0 ? fmt::format(", {}", launch.shared) : "");
    page.row(i == 0 ? words::name_of(side) : "", what + " of " + launch.source.filename().string());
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

}  // namespace

void show_inputs(Page& page, const Spec& spec, const Inputs& inputs) {
  const std::size_t before = page.text().size();
  bool complete = true;
  for (const Tensor& tensor : spec.tensors) {
    if (tensor.symbolic() && !show_tensor(page, tensor, inputs)) complete = false;
  }
  // The rest are the __constant__ variables that nothing fills.
  for (const auto& [name, values] : inputs.tensors) {
    if (std::ranges::count(spec.tensors, name, &Tensor::name) > 0) continue;
    show_tensor(page, {.name = name, .type = Type::f64, .shape = {kMaxElements}}, inputs);
    complete = false;
  }
  const bool any = page.text().size() != before;
  if (!complete) page.item(fmt::format("every {}input = {}", any ? "other " : "", readable(inputs.rest)));
  if (complete && !any) page.item("there is no symbolic input");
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
  page.item("inputs are finite, unless they are declared otherwise");
  page.item("small rounding errors in floats do not count; `kerneq bound` measures them");
  if (std::holds_alternative<Equivalent>(report.verdict))
    page.item("no float overflows: ordinary inputs are searched for that, unless --reals-only, but not all are tried");
  const std::size_t count = report.assumptions.size();
  for (std::size_t i = 0; i < std::min(count, kMostItemsShown); ++i) page.item(report.assumptions[i]);
  if (count > kMostItemsShown) page.item(fmt::format("... and {} more; --json has them all", count - kMostItemsShown));
}

void show_warnings(Page& page, const Report& report) {
  if (!report.warnings.empty()) page.section("Warnings");
  for (const std::string& warning : report.warnings) page.verbatim(warning);
}

}  // namespace kerneq::report
