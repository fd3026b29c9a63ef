#include "exec/loops/summaries.h"

#include <algorithm>

#include "ptx/instruction.h"
#include "term/marks.h"

namespace kerneq::exec {
namespace {

constexpr unsigned kLongestPeriod = 4;
constexpr std::int64_t kMostTurns = 1 << 30;
/// Each turn of a scan computes again what the turns before it carry.
constexpr std::int64_t kLongestScan = 256;
/// Unrolling one loop into another recurses.
constexpr std::size_t kMostSummaries = 1024;

// Effort is in thread-instructions, and so is the cost of a snapshot's value.
constexpr std::uint64_t kEffortOfAStep = 8;
constexpr std::int64_t kFirstPause = 256;
constexpr std::uint64_t kLeastSaving = 1U << 14U;
/// Where the number of turns depends on the CTA, a summary also spares running other CTAs.
constexpr std::uint64_t kManyCtas = 16;

std::uint64_t effort_of(const Work& work) { return work.instructions + kEffortOfAStep * work.steps; }

/// Closing a group of copies ages those in flight, which a `Snapshot` holds with shared memory.
Memory::Activity activity_of(const Cta& cta) {
  Memory::Activity activity = cta.memory.activity();
  activity.shared_writes += cta.copies.commits();
  return activity;
}

bool stores_in_turns(const Summary& summary) { return summary.manner != Manner::folds; }

/// With two, any later access to what a scan has stored fails a guard, so its carried reals reach no other cell.
std::int64_t least_turns(Manner manner) { return manner == Manner::scans ? 2 : 1; }

/// Whether it keeps a state, from turn to turn, that no `Snapshot` holds.
bool has_own_state(const ptx::Instruction& instruction) {
  using ptx::Modifier;
  using ptx::Opcode;
  return instruction.is_any(
             {Opcode::mbarrier, Opcode::wgmma, Opcode::tcgen05, Opcode::tensormap, Opcode::setmaxnreg}) ||
         instruction.has(Modifier::complete_bytes) ||
         instruction.has_any({Modifier::bulk, Modifier::mbarrier, Modifier::proxy, Modifier::arrive}) ||
         (instruction.opcode == Opcode::barrier && instruction.has(Modifier::cluster));
}

}  // namespace

void Summaries::start_pass(Cta& cta) {
  cta_ = &cta;
  loops_.clear();
  turns_made_ = 0;
  proofs_ = 0;
  counts_.clear();
}

void Summaries::finish_pass() {
  while (!visits_.empty()) leave();
  if (!cta_->must_rerun && proofs_ != summaries_.size()) cta_->must_rerun = give_up();
  is_first_pass_ = false;
}

bool Summaries::give_up() const {
  if (summaries_.empty() && proofs_ == 0) return false;
  (std::ranges::any_of(summaries_, stores_in_turns) ? facts_.must_unroll_stores : facts_.must_unroll_all) = true;
  return true;
}

bool Summaries::gives_up_on_losses(const Template& effects) const {
  if (!lost_) return false;
  term::Marks losses(made_.store, [&](std::uint64_t cause) { return cause == lost_; });
  const auto is_lost = [&](term::TermId term) { return losses.reached(term) != term::kFalse; };
  const auto has_lost = [&](const Cell& cell) { return is_lost(cell.value) || is_lost(cell.written); };
  return (std::ranges::any_of(effects.obligations, is_lost, &Obligation::term) ||
          std::ranges::any_of(effects.cells, has_lost)) &&
         give_up();
}

bool Summaries::split_off_stores(Drifts& drifts, std::vector<Repeat>& repeats) {
  for (const Summary& summary : summaries_) {
    if (!stores_in_turns(summary)) continue;
    const Drift turn = summary.rules.turn;
    const TurnGuards guards(drifts, turn);
    const auto is_moving = [&](Column column) { return guards.moves(origins_.drift_of(column)); };
    const auto column_of = [&](term::StreamId stream) {
      return origins_.column(made_.store.tensor_index(stream), origins_.drift_of(stream).value());
    };
    const Column turn_column = summary.carried.empty() ? Column::fixed : origins_.column_of_count(turn);
    if (!split_off(made_,
                   {drifts.turn(turn).number, summary.turns, is_moving, summary.rules.loop, column_of, summary.carried,
                    turn_column},
                   repeats))
      return !give_up();
  }
  return true;
}

Summaries::Loop& Summaries::loop_at(std::uint32_t head) {
  const auto [known, is_new] = loops_.try_emplace(head);
  Loop& loop = known->second;
  if (!is_new) return loop;
  if (const auto fact = first_facts_.loops.find(head); fact != first_facts_.loops.end()) loop = {fact->second};
  loop.head = loop.end = head;
  loop.pause = loop.period != 0 || settings_.is_eager ? 0 : kFirstPause;
  const std::vector<Action>& actions = cta_->plan.code.actions;
  for (std::uint32_t at = head; at < actions.size(); ++at) {
    const auto* branch = std::get_if<action::Branch>(&actions[at].what);
    if (branch != nullptr && branch->target == head) loop.end = at;
  }
  const auto code = cta_->plan.kernel->code.begin();
  loop.must_unroll |= !actions[head].is_first || std::any_of(code + actions[head].instruction,
                                                             code + actions[loop.end].instruction, has_own_state);
  return loop;
}

void Summaries::leave() {
  drop_period(visits_.back());
  visits_.pop_back();
  end_ = visits_.empty() ? ~0U : visits_.back().loop->end;
}

void Summaries::disturb() {
  for (Visit& visit : visits_) drop_period(visit);
}

/// From now on the turn is 0, and no register has it in its drift.
void Summaries::end_turn(Period& period) {
  Drifts& drifts = cta_->values.drifts();
  drifts.turn(period.turn).use = atom::Turn::Use::ended;
  cta_->registers.change_drifts([&](Drift drift) { return drifts.without_ended_turns(drift); });
}

void Summaries::drop_period(Visit& visit) {
  if (!visit.period || cta_->must_rerun) return;
  Loop& loop = *visit.loop;
  if (visit.period->induction) {
    facts_.loops[loop.head].must_unroll = true;
    cta_->must_rerun = true;
    return;
  }
  end_turn(*visit.period);
  // A round of trials, one for each period, is followed by twice the pause of the last.
  const auto cost = static_cast<std::int64_t>(visit.period->before.value().values.size());
  const unsigned rounds = std::min(++loop.failures / kLongestPeriod, 30U);
  loop.pause = settings_.is_eager ? 0 : (cost + kFirstPause) * ((std::int64_t{1} << rounds) - 1);
  visit.period.reset();
}

void Summaries::at_head(std::uint32_t head, Strands strands, std::span<const Slot> live,
                        std::optional<std::uint32_t> others, Work& work) {
  while (!visits_.empty() && visits_.back().loop->head > head) leave();
  const std::uint64_t writes = activity_of(*cta_).private_writes();
  if (visits_.empty() || visits_.back().loop->head != head) {
    // Where the first turn began is not known, so the first visit is charged with all that came before it.
    const std::uint64_t effort_before = loops_.contains(head) ? effort_of(work) : 0;
    visits_.push_back({&loop_at(head), work.all_instructions(), effort_before, writes});
    end_ = visits_.back().loop->end;
  }
  Visit& visit = visits_.back();
  Loop& loop = *visit.loop;
  const bool is_alone = others && *others > loop.end;
  if (visit.period && (!is_alone || !std::ranges::equal(strands, visit.period->strands))) drop_period(visit);
  if (!cta_->must_rerun && visit.period && --visit.period->turns_left == 0) {
    if (!(visit.period->induction ? finish_proof(visit, work) : start_proof(visit, work))) drop_period(visit);
  }
  if (cta_->must_rerun) return;

  loop.pause -= static_cast<std::int64_t>(effort_of(work) - std::exchange(visit.effort, effort_of(work)));
  if (!visit.period) loop.writes_memory |= std::exchange(visit.private_writes, writes) != writes;
  if (loop.must_unroll || loop.pause > 0 || !is_alone) return visit.history.clear();
  std::vector<Value>& registers = visit.history.emplace_front();
  for (const Slot slot : live) {
    const Value value = cta_->registers[slot][strands.front()];
    registers.push_back(value.with(Drift::none));
  }
  if (visit.history.size() > kLongestPeriod + 1) visit.history.pop_back();
  if (!visit.period && proofs_ < kMostSummaries) start_trial(visit, strands, live, work);
}

void Summaries::start_period(Period& period, const Work& work) {
  period.turns_left = period.length;
  period.turn = cta_->values.drifts().make(atom::Turn{turns_made_++});
  period.work = work;
  period.time = cta_->now;
  period.activity = activity_of(*cta_);
  period.obligations = cta_->obligations.size();
  period.counts = counts_.size();
  period.summaries = proofs_;
}

void Summaries::start_trial(Visit& visit, Strands strands, std::span<const Slot> live, const Work& work) {
  Loop& loop = *visit.loop;
  // What has worked before is tried every other time.
  const bool is_known = loop.period != 0 && loop.failures % 2 == 0;
  const unsigned length =
      is_known ? loop.period : (loop.period != 0 ? loop.failures / 2 : loop.failures) % kLongestPeriod + 1;
  if (!is_known && visit.history.size() <= length) return;

  Period& period = *(visit.period = std::make_unique<Period>(
                         Period{.length = length, .strands = {strands.begin(), strands.end()}, .live = live}));
  if (is_known) period.gains = loop.gains;
  for (std::size_t i = 0; !is_known && i < live.size(); ++i)
    period.gains.push_back(
        gain(cta_->values, visit.history[length][i], visit.history[0][i], live[i].width).value_or(0));
  start_period(period, work);

  Snapshot& before = period.before.emplace(*cta_, live, period.strands, loop.writes_memory);
  for (std::size_t place = 0; before.is_register(place); ++place) {
    Value& value = before.values[place];
    if (value.is_concrete() || value.tag.kind == Kind::word)
      value.tag.drift = cta_->values.drifts().combine(value.tag.drift, period.gains[before.slot(place)], period.turn);
  }
  before.put_back(*cta_);
}

Manner Summaries::manner_of(const Period& period, const TurnGuards& guards, bool has_memory) const {
  const Memory::Activity now = activity_of(*cta_);
  const Memory::Activity& then = period.activity;
  if (now.indexed != then.indexed) return Manner::unrolls;
  if (now.hazards != then.hazards || cta_->obligations.size() != period.obligations) return Manner::unrolls;
  if (now.private_writes() != then.private_writes() && !has_memory) return Manner::unrolls;
  // Without a barrier the writes to shared memory would pile up, and so would the order that warps give their threads.
  if ((now.shared_writes != then.shared_writes || cta_->now != period.time) && now.epoch == then.epoch)
    return Manner::unrolls;

  const auto moves = [&](Drift drift) { return guards.moves(drift); };
  const bool is_linear = guards.are_linear() && now.global_reads == then.global_reads &&
                         std::ranges::none_of(std::span(counts_).subspan(period.counts), moves);
  const std::span<const Drift> stores = cta_->memory.store_drifts().subspan(then.stores);
  if (stores.empty()) return is_linear ? Manner::folds : Manner::unrolls;
  const auto inner = std::span(summaries_).first(proofs_).subspan(period.summaries);
  if (std::ranges::any_of(inner, stores_in_turns) || !std::ranges::all_of(stores, moves)) return Manner::unrolls;
  return is_linear ? Manner::scans : Manner::repeats;
}

bool Summaries::has_gained(const Period& trial) const {
  const Snapshot& before = trial.before.value();
  const Snapshot now(*cta_, trial.live, trial.strands, false);
  for (std::size_t place = 0; place < now.values.size(); ++place) {
    const std::int64_t wanted = trial.gains[now.slot(place)];
    const bool is_integer = wanted != 0 || (now.values[place].is_concrete() && before.values[place].is_concrete());
    if (is_integer && gain(cta_->values, before.values[place], now.values[place], now.width(place)) != wanted)
      return false;
  }
  return true;
}

bool Summaries::pays(const Visit& visit, Manner manner, const TurnCount& count, const Work& work) const {
  const Period& trial = *visit.period;
  if (settings_.is_eager) return true;
  if (manner == Manner::folds && count.drift != Drift::none && volume(cta_->plan.grid()) >= kManyCtas) return true;
  // Each turn that is an instance has a copy of what came before the loop.
  constexpr std::uint64_t kMostShared = 8;
  const std::uint64_t per_turn = work.all_instructions() - trial.work.all_instructions();
  if (manner != Manner::folds && visit.instructions_before > kMostShared * per_turn) return false;
  const std::uint64_t effort = effort_of(work) - effort_of(trial.work);
  return static_cast<std::uint64_t>(count.here - 2) * effort >=
         kLeastSaving + 4 * (effort + trial.before.value().values.size());
}

bool Summaries::start_proof(Visit& visit, const Work& work) {
  Loop& loop = *visit.loop;
  Period& period = *visit.period;
  Values& values = cta_->values;
  TurnGuards guards(values.drifts(), period.turn);
  const Manner manner = manner_of(period, guards, loop.writes_memory);
  const auto depth = static_cast<unsigned>(
      std::ranges::count_if(visits_, [](const Visit& outer) { return outer.period && outer.period->induction; }));
  const bool may_store = depth == 0 && settings_.has_instances && !first_facts_.must_unroll_stores;
  if (manner == Manner::unrolls || depth > term::kDeepestLoop || (manner != Manner::folds && !may_store)) return false;
  const std::optional<TurnCount> count = guards.count(settings_.id, kMostTurns);
  if (!count || !has_gained(period)) return false;
  if (count->here <= least_turns(manner)) {
    // The loop may be longer in the next CTA.
    if (count->drift != Drift::none && loop.period == 0)
      facts_.loops[loop.head] = {period.length, period.gains, loop.writes_memory};
    return false;
  }
  if (!pays(visit, manner, *count, work)) return false;

  end_turn(period);
  start_period(period, work);
  // A later pass gives the same names to the same things.
  if (is_first_pass_) {
    if (!lost_)
      lost_ =
          faults_.add(cta_->fault(FaultCategory::unmodelled, 0, AccessKind::execute, "what a summarised loop leaves"));
    summaries_.push_back(
        {manner,
         {period.turn, manner == Manner::repeats ? std::nullopt : std::optional(made_.add_loop(depth, {})),
          manner == Manner::folds || (manner == Manner::scans && count->here <= kLongestScan), *lost_,
          static_cast<std::uint32_t>(made_.store.size())}});
  }
  if (proofs_ == summaries_.size() || summaries_[proofs_].rules.turn != period.turn) return false;
  const Induction::Rules& rules = summaries_[proofs_].rules;
  atom::Turn& turn = values.drifts().turn(period.turn);
  turn.use = rules.loop ? atom::Turn::Use::steps : atom::Turn::Use::axis;
  turn.loop = rules.loop.value_or(term::LoopId{});

  Snapshot now(*cta_, period.live, period.strands, loop.writes_memory);
  if (!period.induction.emplace(values, origins_, rules).guess(*period.before, now, period.gains)) {
    // Nothing has been run from the guess.
    if (!is_first_pass_) cta_->must_rerun = give_up();
    summaries_.pop_back();
    period.induction.reset();
    return false;
  }
  now.put_back(*cta_);
  period.summaries = ++proofs_;
  return true;
}

bool Summaries::finish_proof(Visit& visit, Work& work) {
  Loop& loop = *visit.loop;
  Period& period = *visit.period;
  Summary& summary = summaries_[period.summaries - 1];
  Induction& induction = period.induction.value();
  TurnGuards guards(cta_->values.drifts(), period.turn);
  if (manner_of(period, guards, loop.writes_memory) != summary.manner) return false;
  const std::optional<TurnCount> count = guards.count(settings_.id, kMostTurns);
  Snapshot now(*cta_, period.live, period.strands, loop.writes_memory);
  if (!count || count->here < least_turns(summary.manner) || !induction.conclude(now, *count)) return false;
  if (summary.manner == Manner::scans) summary.carried = induction.loops();
  guards.confine(*count, least_turns(summary.manner),
                 summary.carried.empty() ? kMostTurns : std::max(kLongestScan, count->here));
  now.put_back(*cta_);

  const Template::Turns turns{count->here, origins_.column_of_count(count->drift)};
  if (!is_first_pass_ && (turns.count != summary.turns.count || turns.column != summary.turns.column)) {
    cta_->must_rerun = give_up();
    return false;
  }
  summary.turns = turns;
  summary.instructions_per_turn = work.all_instructions() - period.work.all_instructions();
  counts_.push_back(count->drift);
  if (summary.rules.loop && induction.has_carried()) made_.loops[static_cast<std::size_t>(*summary.rules.loop)] = turns;
  if (summary.manner == Manner::folds) end_turn(period);
  const auto skipped = static_cast<std::uint64_t>(count->here - 1);
  work.summarised += skipped * summary.instructions_per_turn;

  loop.period = period.length;
  loop.gains = std::move(period.gains);
  loop.failures = 0;
  loop.pause = 0;
  facts_.loops[loop.head] = loop;
  visit.effort = effort_of(work);
  visit.history.clear();
  visit.period.reset();
  return true;
}

}  // namespace kerneq::exec
