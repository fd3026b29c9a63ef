#include "exec/protocol/rounds.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/elements.h"
#include "exec/grid/commit.h"
#include "exec/grid/conflicts.h"
#include "exec/grid/settle.h"
#include "exec/protocol/audit.h"
#include "exec/protocol/finishers.h"
#include "exec/protocol/locks.h"

namespace kerneq::exec {
namespace {

constexpr std::uint64_t kMostWaitingCtas = std::uint64_t{1} << 22U;

class Rounds {
 public:
  Rounds(const Setting& setting, const RoundRules& rules, const Audit& earlier)
      : setting_(setting), rules_(rules), taints_(earlier.taints) {
    snapshots_.emplace_back(setting.contents.begin(), setting.contents.end());
    result_.doubt = earlier.doubt;
  }

  /// Leaves no doubt, unless it had one from the start.
  void run() {
    const std::uint64_t total = volume(setting_.plan.launch.grid);
    if (rules_.cuts == Cuts::none) return commit_round(run_team(Member{.rounds = {0}}, {}, true));
    if (total > kMostWaitingCtas)
      throw Undecided(fmt::format("over {} CTAs that use flags or counters", kMostWaitingCtas));
    std::vector<Member> ready(total);
    for (std::uint64_t cta = 0; cta < total; ++cta) ready[cta].cta = cta;
    if (rules_.cuts == Cuts::at_grid_barriers) return run_between_barriers(ready);
    members_.resize(total);
    while (!ready.empty()) {
      commit_round(run_legs(ready, true));
      if (result_.stopped) return;
      if (ready.front().last_leg() == 0) first_round_has_conflicts_ = has_conflicts_;
      for (Member& member : std::exchange(ready, {})) members_[member.cta] = std::move(member);
      std::ranges::copy_if(members_, std::back_inserter(ready),
                           [&](const Member& member) { return may_go_on(member); });
    }
    result_.residency = residency_of(members_);
    draw_tickets();
  }

  [[nodiscard]] Audit examine() const {
    if (result_.stopped || rules_.cuts != Cuts::at_signals) return {};
    Audit found = audit(setting_, members_, snapshots_, first_round_has_conflicts_);
    if (!found.doubt) found.doubt = unlike_;
    return found;
  }

  LaunchEffects take(std::optional<std::string> doubt) {
    result_.contents = snapshots_.back();
    if (!result_.doubt) result_.doubt = std::move(doubt);
    return std::move(result_);
  }

 private:
  using Templates = std::vector<const Template*>;

  [[nodiscard]] std::string about(const Member& member, const Journal::Wait& wait, std::string_view what) const {
    const auto [tensor, element] = member.locate(wait.cell);
    return fmt::format("{}: {} {}", setting_.plan.kernel->locations[wait.site.location].str(),
                       element_name(setting_.tensors[tensor], element), what);
  }

  [[nodiscard]] bool may_go_on(const Member& member) const {
    return member.journal->is_parked && std::ranges::all_of(member.journal->waits, [&](const Journal::Wait& wait) {
             if (wait.leg < member.last_leg()) return true;
             const auto value = concrete_element(setting_.tensors, snapshots_.back(), member.locate(wait.cell));
             return !wait.ticket && value && wait.is_ended_by(*value);
           });
  }

  void run_between_barriers(std::vector<Member>& members) {
    const auto has_ended = [](const Member& member) { return !member.journal->is_parked; };
    while (true) {
      const Templates made = run_legs(members, true);
      commit_round(made);
      if (result_.stopped || std::ranges::all_of(members, has_ended)) return;
      if (std::ranges::any_of(members, has_ended)) break;
      if (has_conflicts_ || result_.doubt) keep_races(made, members.front());
    }
    // The first that waits in vain shows the deadlock.
    Member& waiter = *std::ranges::find_if_not(members, has_ended);
    is_abandoned_ = true;
    run_team(waiter, std::array{&waiter}, false);
    result_.stopped = true;
  }

  /// A later leg runs this one again, without the writes of the other CTAs. So that the races of a few reads can still
  /// reach a result through registers, they become taints.
  void keep_races(const Templates& made, const Member& model) {
    constexpr std::size_t kMostCtas = 8;
    constexpr std::int64_t kMostElements = 256;
    if (!result_.doubt) {
      result_.doubt =
          fmt::format("{}: before this barrier of the grid, CTAs read what is written with nothing to order the two",
                      setting_.plan.kernel->locations[model.journal->waits.back().site.location].str());
    }
    const WritesByTensor writes(made, setting_.budget);
    for (const auto& [cta, foreign] : find_conflicts(made, writes, {}, kMostCtas, setting_.budget).with_others) {
      if (taints_.size() >= kMostCtas && !taints_.contains(cta)) continue;
      std::int64_t room = kMostElements;
      for (const auto& [tensor, span] : foreign) {
        const Update& update = span.piece->update;
        if (update.op == Update::Op::other || update.lock != 0 || span.piece->conditional) continue;
        const unsigned bytes = byte_size(setting_.tensors[tensor].type);
        for (std::int64_t element = span.begin; element < span.end && room-- > 0; ++element) {
          const Fault race{FaultCategory::race,
                           {setting_.launch, cta},
                           Actor{setting_.launch, span.cta(), span.cell(element).site},
                           {Layout::of_tensor(tensor), element * bytes, bytes}};
          taints_[cta].push_back({model.last_leg(), false, tensor, element, span, race, update.commutes()});
        }
      }
    }
  }

  /// Runs members that have the leg_plan of `model`; with none, the whole grid.
  Templates run_team(const Member& model, std::span<Member* const> team, bool settles) {
    LegPlan leg_plan{&locks_, rules_.cuts, {}, model.draw, {}, is_abandoned_};
    for (const std::uint32_t round : model.rounds) leg_plan.legs.emplace_back(snapshots_[round]);
    if (const auto own = taints_.find(model.cta); own != taints_.end()) leg_plan.taints = own->second;
    std::vector<std::uint64_t> ctas;
    for (const Member* member : team) ctas.push_back(member->cta);
    Setting setting = setting_;
    setting.contents = snapshots_.back();
    setting.leg_plan = &leg_plan;
    setting.ctas = ctas;

    Cover cover(setting, rules_.use_templates);
    result_.conflicts_left |= settle(cover, setting, settles ? rules_.most_conflicts : 0).conflicts_left;
    rules_.tally(cover);
    has_conflicts_ = cover.has_singled();
    result_.stopped |= cover.ending() != Ending::finished;
    Templates made;
    for (const CtaRun* run : cover.runs()) {
      made.push_back(run->made.get());
      if (!team.empty()) assign(*run, team);
    }
    std::ranges::move(cover.take_templates(), std::back_inserter(result_.templates));
    return made;
  }

  static void assign(const CtaRun& run, std::span<Member* const> team) {
    const Instances& instances = run.made->instances;
    for (std::uint32_t series = 0; series < instances.series_count(); ++series) {
      for (Instance each{series, 0}; each.index < instances.length(series); ++each.index) {
        Member& member = **std::ranges::lower_bound(team, instances.cta(each), {}, &Member::cta);
        member.journal = run.journal;
        member.source = run.made.get();
        member.instance = each;
      }
    }
  }

  /// Gives each member one more leg, in the present round. `settles` is whether they really run side by side.
  Templates run_legs(std::span<Member> members, bool settles) {
    using Key = std::tuple<std::vector<std::uint32_t>, std::optional<LegPlan::Draw>, std::optional<std::uint64_t>>;
    std::ranges::sort(members, {}, &Member::cta);
    std::map<Key, std::vector<Member*>> teams;
    for (Member& member : members) {
      member.rounds.push_back(static_cast<std::uint32_t>(snapshots_.size() - 1));
      const auto alone = taints_.contains(member.cta) ? std::optional(member.cta) : std::nullopt;
      teams[{member.rounds, member.draw, alone}].push_back(&member);
    }
    Templates made;
    for (const auto& [key, team] : teams) {
      if (!result_.stopped) std::ranges::copy(run_team(*team.front(), team, settles), std::back_inserter(made));
    }
    return made;
  }

  void commit_round(const Templates& made) {
    if (result_.stopped) return;
    Setting setting = setting_;
    setting.contents = snapshots_.back();
    std::vector<Contents> after = snapshots_.back();
    for (const auto& [tensor, writes] : WritesByTensor(made, setting.budget))
      after[tensor].overwrite(commit(setting, tensor, writes, result_.templates));
    snapshots_.push_back(std::move(after));
  }

  /// The members that are left, by their counters, with their draws filled in.
  std::map<Member::Element, std::vector<Member>> queues() {
    std::map<Member::Element, std::vector<Member>> found;
    for (const Member& member : members_) {
      if (!member.journal->is_parked) continue;
      const Journal::Wait& wait = member.journal->waits.back();
      if (!wait.ticket)
        throw Undecided(about(member, wait, "is waited for, and no order of the CTAs was found that ends the wait"));
      found[member.locate(wait.cell)].push_back(member);
    }
    for (auto& [counter, queue] : found) {
      const Journal::Wait& wait = queue.front().journal->waits.back();
      const auto [step, limit] = wait.ticket.value_or(Journal::Ticket{});
      const auto first = concrete_element(setting_.tensors, snapshots_.front(), counter);
      const auto is_alike = [&](const Member& member) { return member.journal->waits.back().ticket == wait.ticket; };
      if (!first || !std::ranges::all_of(queue, is_alike) || (limit && *first + queue.size() - 1 > *limit))
        throw Undecided(about(queue.front(), wait, "is a counter that does not go in equal steps from a known start"));
      for (Member& member : queue) member.draw = {*first, queue.size(), true};
    }
    return found;
  }

  /// Every CTA is tried as the last to draw, and as any other. Then one of each queue is taken to be the last.
  void draw_tickets() {
    std::vector<Member> others;
    std::vector<Member> candidates;
    std::vector<Member> chosen;
    for (const auto& [counter, queue] : queues()) {
      chosen.push_back(queue.front());
      if (queue.size() > 1) std::ranges::copy(queue, std::back_inserter(candidates));
    }
    if (chosen.empty()) return;
    for (Member member : candidates) {
      member.draw = {member.draw.value_or(LegPlan::Draw{}).first, member.draw.value_or(LegPlan::Draw{}).count, false};
      others.push_back(std::move(member));
    }
    run_legs(others, false);
    const Templates made = run_legs(chosen, true);
    if (!result_.doubt) run_legs(candidates, false);
    if (result_.stopped) return;
    if (!result_.doubt) compare(others, candidates);
    commit_round(made);
    for (Member& member : others) members_[member.cta] = std::move(member);
    for (Member& member : chosen) (member.is_stand_in() ? members_.emplace_back() : members_[member.cta]) = member;
  }

  void compare(std::span<const Member> others, std::span<const Member> candidates) {
    for (const Member& member : others) {
      if (member.source->pieces.empty()) continue;
      throw Undecided(about(member, member.journal->waits.back(),
                            "is a counter, and CTAs write after they draw from it, even if they are not the last"));
    }
    Finishers finishers(setting_.inputs);
    std::map<Member::Element, std::size_t> conducts;
    for (const Member& member : candidates) {
      setting_.budget.poll();
      const Journal::Wait& wait = member.journal->waits.back();
      const std::size_t conduct = finishers.conduct(member);
      if (conducts.try_emplace(member.locate(wait.cell), conduct).first->second == conduct) continue;
      unlike_ =
          about(member, wait, "is a counter, and the result was not shown to be the same whichever CTA draws last");
      return;
    }
  }

  const Setting& setting_;
  const RoundRules& rules_;
  std::map<std::uint64_t, std::vector<Taint>> taints_;
  LockTable locks_;
  Snapshots snapshots_;
  std::vector<Member> members_;
  std::optional<std::string> unlike_;
  bool has_conflicts_ = false;  ///< within the latest team
  bool first_round_has_conflicts_ = false;
  bool is_abandoned_ = false;
  LaunchEffects result_;
};

}  // namespace

LaunchEffects run_in_rounds(const Setting& setting, const RoundRules& rules) {
  Rounds rounds(setting, rules, {});
  rounds.run();
  const Audit found = rounds.examine();
  if (found.taints.empty()) return rounds.take(found.doubt);
  Rounds marked(setting, rules, found);
  marked.run();
  return marked.take(found.doubt);
}

}  // namespace kerneq::exec
