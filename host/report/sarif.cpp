// The sections that are cited are those of the OASIS standard, SARIF 2.1.0.
#include "report/sarif.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/source_lines.h"
#include "report/findings.h"
#include "report/page.h"
#include "report/repository.h"

namespace kerneq::report {
namespace {

using Json = nlohmann::json;
using std::filesystem::path;

constexpr const char* kSchema =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
constexpr const char* kRootId = "%SRCROOT%";
constexpr std::size_t kLongestMessage = 2000;

/// Users' text must make no placeholder (3.11.5) and no link (3.11.6).
std::string as_text(std::string_view text) {
  return absl::StrReplaceAll(shortened(text, kLongestMessage), {{"{", "{{"}, {"}", "}}"}, {"](", "] ("}});
}

std::string as_link(std::string_view text, std::size_t id) {
  return fmt::format("[{}]({})", absl::StrReplaceAll(as_text(text), {{"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}}), id);
}

std::string file_uri(const path& file) { return "file://" + percent_encoded(file.string()); }

Json described(const Rule& rule) {
  const Json meaning{{"text", rule.meaning}};
  return {{"id", rule.id},
          {"shortDescription", meaning},
          {"fullDescription", meaning},
          {"help", meaning},
          {"defaultConfiguration", {{"level", rule.level}}}};
}

class Log {
 public:
  explicit Log(const Location& origin)
      : folder_(path(origin.file).parent_path()),
        origin_(resolved(path(origin.file).filename(), origin.line).value_or(Location{})),
        repository_(origin_.file.empty() ? std::filesystem::current_path() : path(origin_.file)) {}

  void add(const Finding& finding, const std::string& context) {
    std::optional<Location> primary;
    std::string message = as_text(finding.message + (context.empty() ? "" : " ") + context);
    Json related = Json::array();
    for (const Place& place : with_calls(finding.places)) {
      const std::optional<Location> where = resolved(place.where.file, place.where.line);
      if (!where) {
        message += as_text(fmt::format(" See {}, at {}.", place.role, place.where.str()));
      } else if (!primary && place.is_cause && repository_.can_show(where->file)) {
        primary = where;
        message += as_text(fmt::format(" This line has {}.", place.role));
      } else {
        // GitHub shows a related location only where the message links to it.
        const std::size_t id = related.size() + 1;
        related.push_back(located(*where));
        related.back().update({{"id", id}, {"message", {{"text", as_text(place.role)}}}});
        message += fmt::format(" See {}.", as_link(place.role, id));
      }
    }
    const Rule& rule = kRules.at(finding.rule);
    const Location where = primary.value_or(origin_);
    Json result{{"ruleId", rule.id},
                {"ruleIndex", finding.rule},
                {"level", rule.level},
                {"message", {{"text", message}}},
                {"partialFingerprints", {{"kerneqLine/v1", fingerprint(rule, where)}}}};
    if (!where.file.empty()) result["locations"].push_back(located(where));
    if (!related.empty()) result["relatedLocations"] = std::move(related);
    for (const Place& place : finding.places) {
      if (!place.called_from.empty()) result["stacks"].push_back(stack_of(place));
    }
    results_.push_back(std::move(result));
  }

  [[nodiscard]] std::string text() const {
    Json driver{{"name", "kerneq"}, {"version", KERNEQ_VERSION}};
    for (const Rule& rule : kRules) driver["rules"].push_back(described(rule));
    const Json run{{"tool", {{"driver", driver}}},
                   {"originalUriBaseIds", {{kRootId, {{"uri", file_uri(repository_.root() / "")}}}}},
                   {"results", results_}};
    const Json log{{"$schema", kSchema}, {"version", "2.1.0"}, {"runs", Json::array({run})}};
    return log.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  }

 private:
  /// Each place, followed by those of its calls that a pull request can show.
  [[nodiscard]] std::vector<Place> with_calls(const std::vector<Place>& places) const {
    std::vector<Place> all;
    for (const Place& place : places) {
      all.push_back({place.where, place.role, place.is_cause});
      for (const Location& call : place.called_from) {
        if (const auto where = resolved(call.file, call.line); where && repository_.can_show(where->file))
          all.push_back({call, "a call that leads to " + place.role, place.is_cause});
      }
    }
    return all;
  }

  /// The innermost frame comes first (3.44.3). One whose file is missing has only a message.
  [[nodiscard]] Json stack_of(const Place& place) const {
    Json stack{{"message", {{"text", as_text(place.role)}}}};
    const auto add_frame = [&](const Location& frame) {
      const std::optional<Location> where = resolved(frame.file, frame.line);
      stack["frames"].push_back(
          {{"location", where ? located(*where) : Json{{"message", {{"text", as_text(frame.str())}}}}}});
    };
    add_frame(place.where);
    std::ranges::for_each(place.called_from, add_frame);
    return stack;
  }

  /// With an absolute name and no links; none if there is no such file.
  [[nodiscard]] std::optional<Location> resolved(const path& file, int line) const {
    for (const path& guess : {folder_ / file, file}) {
      std::error_code error;
      const path found = canonical(guess, error);
      if (!error && is_regular_file(found, error)) return Location{found, std::max(line, 1)};
    }
    return std::nullopt;
  }

  [[nodiscard]] Json located(const Location& where) const {
    const std::optional<path> relative = repository_.relative(where.file);
    const Json artifact = relative ? Json{{"uri", percent_encoded(relative->string())}, {"uriBaseId", kRootId}}
                                   : Json{{"uri", file_uri(where.file)}};
    return {{"physicalLocation", {{"artifactLocation", artifact}, {"region", {{"startLine", where.line}}}}}};
  }

  /// The same after the line has moved, in another checkout, and for another shape or witness (3.27.17).
  std::string fingerprint(const Rule& rule, const Location& where) {
    const std::string identity =
        fmt::format("{}\n{}\n{}", rule.id, repository_.relative(where.file).value_or(where.file).string(),
                    line_of(where.file, where.line));
    return fmt::format("{:016x}:{}", XXH3_64bits(identity.data(), identity.size()), ++seen_[identity]);
  }

  path folder_;
  Location origin_;  ///< has no file if the checks were asked for at a prompt or in a notebook
  Repository repository_;
  Json results_ = Json::array();
  std::map<std::string, int> seen_;
};

}  // namespace

std::string to_sarif(const std::vector<Reported>& reports, const Location& origin) {
  Log log(origin);
  for (const Reported& report : reports) {
    for (const Finding& finding : findings_in(report.json)) log.add(finding, report.context);
  }
  return log.text();
}

}  // namespace kerneq::report
