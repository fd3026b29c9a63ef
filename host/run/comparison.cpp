#include "run/comparison.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace kerneq::whole {
namespace {

/// One download.
struct Result {
  std::size_t phase = 0;
  std::size_t buffer = 0;
  std::optional<std::size_t> source;  ///< if it is the start of a buffer, in a phase of its own
  std::size_t changes = 0;            ///< how many phases before it do more than download
};

template <class T>
using Both = std::array<T, 2>;
using Walks = Both<const Walk*>;
using Pair = Both<Result>;
using Start = std::pair<std::size_t, Content>;

std::vector<Result> results_of(const Walk& walk) {
  const Recording& recording = walk.recording();
  std::vector<Result> results;
  for (std::size_t number = 0, changes = 0; const Phase& phase : walk.history().phases()) {
    const std::optional<Move> move = recording.move_in(phase.steps);
    for (const capture::Step& step : recording.steps(phase.steps)) {
      const std::size_t target = recording.target_of(step).value_or(0);
      if (recording.captured().downloads.contains(target)) {
        results.push_back({number, target, move ? move->source : std::nullopt, changes});
      } else {
        ++changes;
      }
    }
    ++number;
  }
  return results;
}

/// In order if the two have the same sizes, and otherwise by the places in the program that read them.
std::vector<Pair> pair_results(const Walks& walks, std::vector<std::string>& warnings) {
  Both<std::vector<Result>> results{results_of(*walks[0]), results_of(*walks[1])};
  const auto size = [&](std::size_t side) {
    return [&, side](const Result& each) { return walks[side]->recording().bytes(each.buffer); };
  };
  const bool is_in_order = std::ranges::equal(results[0], results[1], {}, size(0), size(1));
  const auto site = [&](std::size_t side, const Result& each) {
    return walks[side]->recording().captured().downloads.at(each.buffer).site;
  };
  std::vector<Pair> pairs;
  for (const Result& own : results[1]) {
    const auto other = std::ranges::find_if(
        results[0], [&](const Result& each) { return is_in_order || site(0, each) == site(1, own); });
    const Tensor& tensor = walks[1]->recording().buffer(own.buffer);
    if (other == results[0].end() || size(0)(*other) != size(1)(own))
      throw Undecided(fmt::format("{}: the other run reads no results of this size here, so the two cannot be compared",
                                  tensor.where.str()));
    pairs.push_back({*other, own});
    results[0].erase(other);
  }
  if (pairs.empty()) throw Undecided("the program copies no results to the host, so there are none to compare");
  for (const Result& left : results[0]) {
    warnings.push_back(fmt::format("{}: only the other run reads results here",
                                   walks[0]->recording().buffer(left.buffer).where.str()));
  }
  return pairs;
}

/// Some results that no launch comes between, as one check.
class Group {
 public:
  /// With `may_trim`, a fault means nothing.
  Group(const Walks& walks, std::span<const Pair> pairs, bool may_trim)
      : walks_(walks), pairs_(pairs), may_trim_(may_trim) {
    // Comparing the buffers themselves saves the copies, if they start alike.
    const auto has_sources = [](const Pair& pair) { return pair[0].source && pair[1].source; };
    if (!std::ranges::all_of(pairs, has_sources) || !take_slices(true)) take_slices(false);
  }

  [[nodiscard]] bool is_trimmed() const { return slices_[0].is_trimmed() || slices_[1].is_trimmed(); }

  void fill(Excerpt& excerpt) const {
    for (std::size_t side = 0; side < 2; ++side) {
      const auto places = excerpt.add(static_cast<Side>(side), walks_[side]->recording(), walks_[side]->uploads(),
                                      slices_[side], shared_[side]);
      for (const std::size_t buffer : compared_[side]) excerpt.compare(places.at(buffer));
    }
  }

  [[nodiscard]] bool can_be_loosened() const { return walks_[1]->can_be_loosened(slices_[1]); }
  /// The same for two groups that are the same check.
  [[nodiscard]] std::string outline() const {
    std::string text;
    for (std::size_t side = 0; side < 2; ++side) {
      text += outline_of(walks_[side]->recording(), slices_[side]);
      text += absl::StrJoin(walks_[side]->uploads().forms(slices_[side]), ";");
      for (const auto& [buffer, start] : slices_[side].starts) {
        text += fmt::format(";{};{}", shared_[side].contains(buffer) ? shared_[side].at(buffer) : "",
                            std::ranges::find(compared_[side], buffer) - compared_[side].begin());
      }
    }
    return text;
  }

  /// Why a difference may be none, if it may.
  [[nodiscard]] std::optional<std::string> doubt() const {
    if (!slices_[0].is_exact() || !slices_[1].is_exact())
      return "integers from the host are too many to keep, so they may be any";
    const Both<std::vector<Start>> own{inputs_of_only(0), inputs_of_only(1)};
    const auto name = [&](std::size_t side) { return walks_[side]->recording().buffer(own[side].front().first).name; };
    if (!own[0].empty() && !own[1].empty()) {
      return fmt::format(
          "the two runs upload different data ({} in one, {} in the other), and how the host relates them is not known",
          name(0), name(1));
    }
    const std::size_t side = own[0].empty() ? 1 : 0;
    for (const auto& [buffer, start] : own[side]) {
      if (is_ignored_by(1 - side, walks_[side]->uploads().identity(start.which))) continue;
      return fmt::format("{} is an input of only one run, and how the host relates it to the others is not known",
                         walks_[side]->recording().buffer(buffer).name);
    }
    return std::nullopt;
  }

 private:
  /// Returns false if the two sides' results cannot be one tensor each.
  bool take_slices(bool is_direct) {
    for (std::size_t side = 0; side < 2; ++side) {
      std::set<std::size_t> wanted;
      compared_[side].clear();
      for (const Pair& pair : pairs_) {
        compared_[side].push_back(is_direct ? *pair[side].source : pair[side].buffer);
        if (!is_direct) wanted.insert(pair[side].phase);
      }
      const auto last = std::ranges::max(pairs_, {}, [&](const Pair& pair) { return pair[side].phase; });
      const std::set<std::size_t> live(compared_[side].begin(), compared_[side].end());
      if (live.size() != pairs_.size()) return false;
      slices_[side] = walks_[side]->history().slice_before(
          last[side].phase + 1, is_direct ? live : std::set<std::size_t>(), wanted, may_trim_);
      name_inputs(side);
    }
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      Both<std::string> starts;
      for (std::size_t side = 0; side < 2; ++side) {
        const std::size_t buffer = compared_[side][i];
        Content* start = slices_[side].start_of(buffer);
        if (start == nullptr || start->kind == Content::Kind::initial) return false;
        const Recording& recording = walks_[side]->recording();
        const std::uint64_t bytes = recording.bytes(pairs_[i][side].buffer);
        const std::uint64_t prefix = bytes < recording.bytes(buffer) ? bytes : 0;
        if (may_trim_ && (start->kind == Content::Kind::unset || start->kind == Content::Kind::filled))
          start->prefix = prefix;
        if (start->prefix != prefix) return false;
        const auto name = shared_[side].try_emplace(buffer, fmt::format("result {}", i)).first;
        starts[side] = name->second + walks_[side]->uploads().form(buffer, *start);
      }
      if (starts[0] != starts[1]) return false;
    }
    return true;
  }

  /// A table of addresses is its own side's.
  void name_inputs(std::size_t side) {
    const Uploads& uploads = walks_[side]->uploads();
    std::map<std::string, int> seen;
    shared_[side].clear();
    for (const auto& [buffer, start] : slices_[side].starts) {
      if (start.kind != Content::Kind::uploaded) continue;
      if (!uploads.is_symbolic(start.which) && !uploads.can_be_loosened(start)) continue;
      const std::string& identity = uploads.identity(start.which);
      shared_[side][buffer] = fmt::format("{} {}", identity, seen[identity]++);
    }
  }

  [[nodiscard]] std::vector<Start> inputs_of_only(std::size_t side) const {
    std::vector<Start> own;
    for (const Start& start : slices_[side].starts) {
      if (start.second.kind != Content::Kind::uploaded || !walks_[side]->uploads().is_symbolic(start.second.which))
        continue;
      const auto is_same = [&](const auto& other) { return other.second == shared_[side].at(start.first); };
      if (std::ranges::none_of(shared_[1 - side], is_same)) own.push_back(start);
    }
    return own;
  }

  /// Whether that side uploads the same data too, and makes no use of it.
  [[nodiscard]] bool is_ignored_by(std::size_t side, const std::string& identity) const {
    const Uploads& uploads = walks_[side]->uploads();
    return uploads.has(identity) && std::ranges::none_of(slices_[side].starts, [&](const Start& start) {
             return start.second.kind == Content::Kind::uploaded && uploads.identity(start.second.which) == identity;
           });
  }

  Walks walks_;
  std::span<const Pair> pairs_;
  bool may_trim_;
  Both<Slice> slices_;
  Both<Excerpt::Shared> shared_;
  Both<std::vector<std::size_t>> compared_;
};

/// An identity test with no bound is the weakest.
bool is_weaker(const Equivalent& a, const Equivalent& b) {
  const auto rank = [](const Equivalent& each) {
    return std::tuple(each.evidence, each.log2_error_bound.value_or(0), each.difference_bound);
  };
  return rank(a) > rank(b);
}

}  // namespace

Checked compare_runs(const Walk& reference, const Walk& candidate, Checker& checker) {
  const Walks walks{&reference, &candidate};
  std::vector<std::string> warnings;
  const std::vector<Pair> pairs = pair_results(walks, warnings);
  std::set<std::string> seen;
  std::optional<Checked> kept;
  for (auto first = pairs.begin(); first != pairs.end() && (!kept || kept->passes() || !checker.budget().spent());) {
    const auto end = std::find_if(first, pairs.end(), [&](const Pair& pair) {
      return pair[0].changes != (*first)[0].changes || pair[1].changes != (*first)[1].changes;
    });
    const std::span<const Pair> own(std::exchange(first, end), end);
    Group group(walks, own, true);
    if (!seen.insert(group.outline()).second) continue;
    const auto check = [&] {
      return checker.check([&](Excerpt& excerpt) { group.fill(excerpt); }, group.can_be_loosened());
    };
    Checked checked = check();
    if (group.is_trimmed() && std::holds_alternative<Unsafe>(checked.report.verdict)) {
      group = Group(walks, own, false);
      checked = check();
    }
    Verdict& verdict = checked.report.verdict;
    if (const auto doubt = group.doubt(); doubt && exit_code(verdict) == 1) verdict = Unknown{*doubt};
    if (exit_code(verdict) == 1) return checked;
    if (!kept || (kept->passes() && (!checked.passes() || is_weaker(std::get<Equivalent>(verdict),
                                                                    std::get<Equivalent>(kept->report.verdict)))))
      kept = std::move(checked);
  }
  kept->report.warnings.insert(kept->report.warnings.end(), warnings.begin(), warnings.end());
  return std::move(*kept);
}

}  // namespace kerneq::whole
