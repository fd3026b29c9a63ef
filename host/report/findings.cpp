#include "report/findings.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "report/sections.h"

namespace kerneq::report {
namespace {

using Json = nlohmann::json;

std::string text_at(const Json& object, const char* key) { return object.value(key, ""); }

Finding finding(std::string_view rule, const std::string& summary) {
  const auto* found = std::ranges::find(kRules, rule, &Rule::id);
  if (found == kRules.end()) throw InputError({}, fmt::format("a report has the unknown verdict \"{}\"", rule));
  return {static_cast<std::size_t>(found - kRules.begin()), summary + "."};
}

void add_place(Finding& finding, const Json& where, std::string role, bool is_cause = true) {
  if (where.is_null() || text_at(where, "file").empty()) return;
  finding.places.push_back({{where.at("file"), where.at("line")}, std::move(role), is_cause});
  for (const Json& call : where.value("called_from", Json::array()))
    finding.places.back().called_from.push_back({call.at("file"), call.at("line")});
}

/// A reason that is about a line starts as "kernels.cu:14: " does.
Finding with_reason(std::string_view rule, const Json& report) {
  const std::string reason = text_at(report, "reason");
  Finding found = finding(rule, fmt::format("{}: {}", rule, reason));
  for (std::size_t end = reason.find(": "); end != std::string::npos; end = reason.find(": ", end + 1)) {
    const std::size_t colon = reason.rfind(':', end - 1);
    if (int line = 0; colon < end && absl::SimpleAtoi(reason.substr(colon + 1, end - colon - 1), &line)) {
      found.places.push_back({{reason.substr(0, colon), line}, "the cause"});
      break;
    }
  }
  return found;
}

std::string values_in(const Json& report) {
  const Json& witness = report.at("witness");
  return both_values({witness.at("tensor"), witness.at("index"), witness.at("reference"), witness.at("candidate")});
}

Finding difference_in(const Json& report) {
  // Results that differ in their shapes have no cell to show.
  if (!report.contains("cell")) return with_reason("inequivalent", report);
  Finding found = finding("inequivalent", "inequivalent: on some input, " + values_in(report));
  const Json& cell = report.at("cell");
  if (const std::string difference = text_at(cell, "difference"); !difference.empty())
    found.message += fmt::format(" The candidate minus the reference is {}.", difference);
  add_place(found, cell.at("candidate").at("written_at"), "the candidate's store");
  for (const Json& suspect : report.value("blame", Json::array()))
    add_place(found, suspect, fmt::format("{} at which the candidate first parts", text_at(suspect, "operation")));
  add_place(found, cell.at("reference").at("written_at"), "the reference's store", false);
  return found;
}

Finding instability_in(const Json& report) {
  Finding found =
      finding("unstable/" + text_at(report, "kind"),
              fmt::format("unstable: on the machine {}: {}", values_in(report), text_at(report, "message")));
  add_place(found, report.at("where"), "the cause");
  return found;
}

Finding fault_in(const Json& report) {
  const std::string kind = text_at(report, "kind");
  Finding found = finding("unsafe/" + kind, fmt::format("unsafe: {} in the {}: {}", kind, text_at(report, "program"),
                                                        text_at(report, "message")));
  std::vector<Json> accesses = report.at("accesses");
  // A divergent barrier is the line to change.
  std::stable_partition(accesses.begin(), accesses.end(),
                        [](const Json& access) { return access.at("action") == "barrier"; });
  for (const Json& access : accesses) {
    const Access made{access.at("action"), access.at("thread"), access.at("cta"), access.at("kernel")};
    add_place(found, access, fmt::format("the {} {}", made.action, by_whom(made)));
  }
  return found;
}

Finding excess_in(const Json& report) {
  Finding found = finding("exceeded", "exceeded: on the machine, " + values_in(report));
  for (const Json& output : report.at("outputs")) {
    if (output.at("tensor") != report.at("witness").at("tensor")) continue;
    for (const Json& line : output.at("candidate").at("lines"))
      add_place(found, line, fmt::format("{:.0f}% of the candidate's error bound", 100 * line.value("share", 0.0)));
  }
  return found;
}

Finding hazard_in(const Json& hazard) {
  Finding found = finding("hazard/" + text_at(hazard, "kind"),
                          fmt::format("hazard in the {}: {}", text_at(hazard, "program"), text_at(hazard, "message")));
  add_place(found, hazard, "the cause");
  return found;
}

/// What it takes to see the finding again.
std::string setting_of(const Json& report) {
  std::string text;
  if (const Shape shape = report.value("shape", Shape{}); !shape.empty())
    text += fmt::format(" The shape is {}.", absl::StrJoin(shape, ", ", absl::PairFormatter(" = ")));
  if (report.contains("configuration"))
    text += fmt::format(" The autotuned configuration is {}.", text_at(report, "configuration"));
  if (report.contains("variant")) text += fmt::format(" The candidate is built with {}.", text_at(report, "variant"));
  return text;
}

}  // namespace

std::vector<Finding> findings_in(std::string_view json) {
  const Json report = Json::parse(json);
  const std::string verdict = text_at(report, "verdict");
  std::vector<Finding> findings;
  if (verdict == "inequivalent") findings.push_back(difference_in(report));
  if (verdict == "unstable") findings.push_back(instability_in(report));
  if (verdict == "unsafe") findings.push_back(fault_in(report.value("check", report)));
  if (verdict == "exceeded") findings.push_back(excess_in(report));
  if (verdict == "unknown") findings.push_back(with_reason(verdict, report));
  for (const Json& hazard : report.value("hazards", Json::array())) findings.push_back(hazard_in(hazard));
  for (Finding& each : findings) each.message += setting_of(report);
  return findings;
}

}  // namespace kerneq::report
