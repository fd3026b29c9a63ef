#include "exec/protocol/audit.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/elements.h"
#include "exec/protocol/causality.h"

namespace kerneq::exec {
namespace {

using Touch = Journal::Touch;
using Order = Causality::Order;

constexpr std::size_t kMostTouches = std::size_t{1} << 27U;
constexpr std::size_t kMostTaintedCtas = 8;
constexpr std::size_t kMostTaintsPerCta = 256;

struct Located : Event {
  Member::Element at;
  /// 0 for a read. Touches of one kind above `kOtherWrite` commute.
  std::uint32_t kind = 0;
};
constexpr std::uint32_t kOtherWrite = 1;

std::uint32_t kind_of(const Touch& touch) {
  if (!touch.update && touch.site.access_kind != AccessKind::lock) return 0;
  const Update update = touch.update.value_or(Update{Update::Op::lock});
  if (!update.commutes() || update.within_cta) return kOtherWrite;
  return static_cast<std::uint32_t>(update.op) << 24U | static_cast<std::uint32_t>(update.type) << 16U | update.lock;
}

/// Whether a wait would end on any value from `low` to `high`.
bool could_end(const Journal::Wait& wait, std::uint64_t low, std::uint64_t high) {
  if (low != high && (high < low || high >> (wait.relation.width - 1) != 0)) return true;
  return wait.is_ended_by(low) || wait.is_ended_by(high) || wait.is_ended_by(std::clamp(wait.other, low, high));
}

class Auditor {
 public:
  Auditor(const Setting& setting, std::span<const Member> members, const Snapshots& snapshots,
          bool first_round_has_conflicts)
      : setting_(setting),
        members_(members),
        snapshots_(snapshots),
        first_round_has_conflicts_(first_round_has_conflicts),
        causality_(members) {}

  Audit run() {
    list_touches();
    explain_waits();
    if (found_.doubt) return found_;
    for (auto first = touches_.begin(); first != touches_.end();) {
      const std::span<const Located> together = touches_at(first->at);
      check_element(together);
      first += static_cast<std::ptrdiff_t>(together.size());
    }
    return found_;
  }

 private:
  [[nodiscard]] const Touch& touch(const Event& event) const { return causality_.touch(event); }
  [[nodiscard]] std::uint32_t round(const Event& event) const {
    return members_[event.member].rounds[touch(event).leg];
  }
  [[nodiscard]] std::span<const Located> touches_at(const Member::Element& at) const {
    return {std::ranges::lower_bound(touches_, at, {}, &Located::at),
            std::ranges::upper_bound(touches_, at, {}, &Located::at)};
  }

  void doubt(const Site& site, const Member::Element& at, std::string_view why) {
    if (found_.doubt) return;
    found_.doubt = fmt::format("{}: the order of the CTAs was not shown not to matter: {} {}",
                               setting_.plan.kernel->locations[site.location].str(),
                               element_name(setting_.tensors[at.first], at.second), why);
  }

  void list_touches() {
    std::vector<bool> is_written(setting_.tensors.size());
    // The first round is a launch like any other, so it has judged the tensors that no later one touches.
    std::vector<bool> is_handed_on(setting_.tensors.size());
    absl::flat_hash_set<const Journal*> seen;
    for (const Member& member : members_) {
      if (!seen.insert(member.journal.get()).second) continue;
      for (const Journal::Wait& wait : member.journal->waits) is_handed_on[wait.cell.tensor] = true;
      for (const Touch& each : member.journal->touches) {
        if (each.leg > 0 || first_round_has_conflicts_) is_handed_on[each.cell.tensor] = true;
        if (!each.update) continue;
        is_written[each.cell.tensor] = true;
        // Its reads are not in the journals.
        if (setting_.tensors[each.cell.tensor].role == Role::in)
          doubt(each.site, member.locate(each.cell), "is written, although its role is `in`");
      }
    }
    for (std::uint32_t m = 0; m < members_.size(); ++m) {
      const Member& member = members_[m];
      setting_.budget.poll();
      for (std::uint32_t t = 0; t < member.journal->touches.size(); ++t) {
        const Touch& each = member.journal->touches[t];
        if (is_written[each.cell.tensor] && is_handed_on[each.cell.tensor] &&
            (!member.is_stand_in() || each.leg == member.last_leg()))
          touches_.push_back({{m, t}, member.locate(each.cell), kind_of(each)});
      }
      if (touches_.size() > kMostTouches)
        throw Undecided("CTAs that wait for each other make too many accesses to compare");
    }
    std::ranges::sort(touches_, {}, [](const Located& x) { return std::tie(x.at, x.kind, x.member, x.touch); });
  }

  void explain_waits() {
    std::vector<std::tuple<std::uint32_t, std::uint32_t, const Journal::Wait*>> waits;
    for (std::uint32_t m = 0; m < members_.size(); ++m) {
      const Member& member = members_[m];
      for (const Journal::Wait& wait : member.journal->waits) {
        if (wait.ticket ? member.finishes() : !member.is_stand_in())
          waits.emplace_back(member.rounds[wait.leg + 1], m, &wait);
      }
    }
    std::ranges::sort(waits);
    for (const auto& [resumed, member, wait] : waits) {
      setting_.budget.poll();
      const Member::Element at = members_[member].locate(wait->cell);
      std::vector<Event> writes;
      for (const Located& each : touches_at(at)) {
        // A ticket depends on every other CTA's additions, however late they were run.
        if (touch(each).update && (round(each) < resumed || (wait->ticket && each.member != member)))
          writes.push_back(each);
      }
      std::ranges::stable_sort(writes, {}, [&](const Event& x) { return std::tuple(round(x), x.member, x.touch); });
      if (wait->ticket && writes.size() != members_[member].draw.value_or(LegPlan::Draw{}).count)
        doubt(wait->site, at, "is a counter that is changed by more than its tickets");
      causality_.add(member, *wait, wait->ticket ? writes : needed_by(*wait, at, writes));
    }
  }

  /// The writes to a flag whose values a wait must have read: the last store, and all the atomics after it.
  std::span<const Event> needed_by(const Journal::Wait& wait, const Member::Element& at,
                                   std::span<const Event> writes) {
    const auto initial = concrete_element(setting_.tensors, snapshots_.front(), at);
    if (!initial) doubt(wait.site, at, "is a flag that does not start with a known value");
    std::uint64_t stored = initial.value_or(0);
    std::uint64_t value = stored;
    std::size_t first_needed = 0;
    bool ends_early = false;
    for (std::size_t i = 0; i < writes.size(); ++i) {
      const Touch& write = touch(writes[i]);
      const Update update = write.update.value_or(Update{});
      const auto is_rival = [&](std::size_t other) {
        return other < writes.size() && round(writes[other]) == round(writes[i]) &&
               (writes[other].member != writes[i].member || touch(writes[other]).site.thread != write.site.thread);
      };
      const bool adds =
          update.op == Update::Op::add && write.operand > 0U && write.operand <= low_mask(wait.relation.width - 1);
      const bool stores = update.op == Update::Op::exchange && write.operand && !is_rival(i - 1) && !is_rival(i + 1);
      if (!(adds || stores) || update.within_cta)
        doubt(write.site, at, "is a flag that gets more than positive additions, and stores of known values in turn");
      const std::uint64_t operand = write.operand.value_or(0);
      ends_early |= could_end(wait, stored, adds ? value + operand - 1 : value);
      value = adds ? value + operand : operand;
      if (!adds) stored = value;
      if (!adds && !write.reads_too) first_needed = i;
    }
    if (ends_early) doubt(wait.site, at, "is a flag, and the wait for it could end before the last write to it");
    return writes.subspan(first_needed);
  }

  Order order(const Event& a, const Event& b) {
    if (a.member == b.member && touch(a).leg == touch(b).leg) {
      // The run of that leg has judged them, unless they were apart in its template.
      return touch(a).cell.element == touch(b).cell.element ? Order::ordered : Order::none;
    }
    if (round(a) == round(b)) return Order::none;
    return round(a) < round(b) ? causality_.between(a, b) : causality_.between(b, a);
  }

  void check_element(std::span<const Located> together) {
    const auto first_write = std::ranges::upper_bound(together, 0U, {}, &Located::kind);
    const std::span<const Located> writes(first_write, together.end());
    for (auto first = together.begin(); first != first_write && !writes.empty();) {
      const auto last = std::find_if(first, first_write, [&](const Located& read) {
        return read.member != first->member || touch(read).leg != touch(*first).leg;
      });
      check_reads({std::exchange(first, last), last}, writes);
    }
    for (auto one = writes.begin(); one != writes.end() && !found_.doubt; ++one) {
      setting_.budget.poll();
      const auto rest =
          one->kind == kOtherWrite ? one + 1 : std::ranges::upper_bound(writes, one->kind, {}, &Located::kind);
      for (const Located& other : std::span(rest, writes.end())) {
        // Committing a round marks the writes of different CTAs that conflict within it.
        if ((round(*one) != round(other) || one->member == other.member) && order(*one, other) != Order::ordered)
          doubt(touch(*one).site, one->at, "is written twice, with nothing to order the writes");
      }
    }
  }

  /// The reads are of one leg of one member.
  void check_reads(std::span<const Located> reads, std::span<const Located> writes) {
    setting_.budget.poll();
    const Member& reader = members_[reads.front().member];
    const Located* rival = nullptr;
    bool is_plain_race = reader.journal->order_is_exact;
    for (const Located& read : reads) {
      for (const Located& write : writes) {
        // No acquire refreshes the read-only cache.
        const bool may_be_stale = touch(read).site.access_kind == AccessKind::cached_read && round(write) < round(read);
        const Order found = may_be_stale ? Order::none : order(read, write);
        const Touch& written = touch(write);
        if (touch(read).site.access_kind == AccessKind::bulk_copy &&
            written.site.access_kind != AccessKind::bulk_copy && round(write) < round(read) && !has_proxy_fence_)
          doubt(touch(read).site, read.at, "is written and then read by a bulk copy, with no fence.proxy.async");
        // The CUDA C++ Programming Guide reads through `volatile` in place of acquiring.
        const bool follows_guide = found == Order::unacquired && touch(read).event.semantics.is_volatile;
        if (found != Order::ordered) {
          doubt(touch(read).site, read.at,
                follows_guide ? "is read as `volatile` with no fence to acquire it, which the PTX ISA leaves unordered"
                              : "is read and written, with nothing to order the two");
        }
        if (write.member == read.member && written.leg >= touch(read).leg) {
          is_plain_race &= std::ranges::any_of(writes, [&](const Located& x) { return round(x) < round(read); });
          continue;
        }
        const bool races = found != Order::ordered && !follows_guide && members_[write.member].cta != reader.cta &&
                           members_[write.member].journal->order_is_exact &&
                           touch(read).site.access_kind != AccessKind::atomic &&
                           written.update.value_or(Update{}).op != Update::Op::other;
        // An addition that may not have landed spoils the read, whatever other writes it sees.
        if (races && reader.journal->order_is_exact && written.is_certain &&
            written.update.value_or(Update{}).commutes())
          return taint(read, write, true);
        is_plain_race &= races;
        if (rival == nullptr || round(write) < round(*rival)) rival = &write;
      }
    }
    if (is_plain_race && rival != nullptr) taint(reads.front(), *rival, false);
  }

  void taint(const Located& read, const Located& write, bool always) {
    const Member& reader = members_[read.member];
    if (found_.taints.size() == kMostTaintedCtas && !found_.taints.contains(reader.cta)) return;
    std::vector<Taint>& taints = found_.taints[reader.cta];
    if (taints.size() == kMostTaintsPerCta) return;
    const auto [tensor, element] = read.at;
    const unsigned bytes = byte_size(setting_.tensors[tensor].type);
    const auto actor = [&](const Event& x) { return Actor{setting_.launch, members_[x.member].cta, touch(x).site}; };
    const std::vector<Contents>& other = round(write) < round(read) ? snapshots_.front() : snapshots_.back();
    taints.push_back(
        {touch(read).leg,
         reader.finishes() && touch(read).leg == reader.last_leg(),
         tensor,
         element,
         other[tensor].at(element),
         {FaultCategory::race, actor(read), actor(write), {Layout::of_tensor(tensor), element * bytes, bytes}},
         always});
  }

  const Setting& setting_;
  std::span<const Member> members_;
  const Snapshots& snapshots_;
  bool first_round_has_conflicts_;
  Causality causality_;
  std::vector<Located> touches_;
  Audit found_;
  bool has_proxy_fence_ = has_global_proxy_fence(*setting_.plan.kernel);
};

}  // namespace

Audit audit(const Setting& setting, std::span<const Member> members, const Snapshots& snapshots,
            bool first_round_has_conflicts) {
  return Auditor(setting, members, snapshots, first_round_has_conflicts).run();
}

}  // namespace kerneq::exec
