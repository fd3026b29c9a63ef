#include "exec/memory/shadow.h"

#include "base/reversed.h"

namespace kerneq::exec {
namespace {

using term::TermId;
using SeenWrites = absl::InlinedVector<Seen, 4>;

bool ordered_before(const Write& write, const Accessor& accessor) {
  return write.agent == accessor.site.thread || accessor.clock->covers(write.agent, write.time);
}

/// A `wgmma` completes only after the reads that its threads made before it, so one thread may release a tile for all.
bool is_read_before(const Context& context, const ReaderLists::Read& read, const Write& write) {
  return write.site.thread == read.agent || write.clock.covers(read.agent, read.time) ||
         (read.agent < context.thread_count && write.clock.covers(context.agents().multiplier(read.agent), read.time));
}

bool is_plain_bulk_copy(const Write& write) {
  return write.site.access_kind == AccessKind::bulk_copy && write.path == Path::always && !write.update.is_atomic();
}

/// What two updates of one granule amount to, for other CTAs. A lock that is taken and released is still atomic.
Update followed_by(const Update& first, const Update& second) {
  if (first == second) return first;
  if (first.lock != 0 && first.lock == second.lock)
    return {.op = Update::Op::other, .within_cta = first.within_cta || second.within_cta, .lock = first.lock};
  const bool takes_turns =
      first.op == Update::Op::other || second.op == Update::Op::other || first.may_commute_with(second);
  if (!takes_turns || !first.is_atomic() || !second.is_atomic()) return {};
  return {.op = Update::Op::other, .within_cta = first.within_cta || second.within_cta};
}

/// Makes one write of those that offer the same float to an extremum on different paths, one for each sign.
SeenWrites with_signs_joined(Paths& paths, SeenWrites writes) {
  absl::flat_hash_map<std::pair<std::uint64_t, Kind>, Seen*> newest;
  for (Seen& seen : writes) {
    const Write& write = *seen.write;
    if (!write.update.on_bits || write.update != writes.front().write->update) break;
    Seen* first = newest.try_emplace({write.value.bits, write.value.tag.kind}, &seen).first->second;
    if (first != &seen) first->path = paths.either(first->path, std::exchange(seen.path, Path::never));
  }
  return writes;
}

}  // namespace

Value identity(const Update& update, unsigned width) {
  const Number beyond = std::numeric_limits<Number>::infinity();
  std::uint64_t bits = update.op == Update::Op::bit_and ? low_mask(width) : 0;
  if (update.is_extremum()) {
    for (unsigned first = 0; first < width; first += bit_size(update.type)) {
      bits |= encode(update.type, update.op == Update::Op::min ? beyond : -beyond) << first;
    }
  }
  return {bits};
}

Shadow::Shadow(Context& context, Initial initial)
    : context_(context), initial_(std::move(initial)), records_(1), expected_(1) {}

Value Shadow::resolve(Granule& granule, const Place& place, const Content& content, const Site& reader) {
  if (content.written == term::kTrue && !content.update.commutes()) return content.value;
  granule.used_initial = true;
  const Value initial = initial_(granule, place, reader);
  if (content.update.commutes())
    return context_.values.combine(content.update, initial, content.value, 8 * place.bytes);
  return context_.values.select(content.written, content.value, initial, 8 * place.bytes);
}

Content Shadow::apply(Granule& granule, const Place& place, const Content& before, const Write& write, Path path) {
  Values& values = context_.values;
  const unsigned width = 8 * place.bytes;
  const TermId condition = context_.paths.condition(path);
  const bool first = before.written == term::kFalse;
  Content after{write.value,
                path == Path::always ? condition : context_.store().either(before.written, condition),
                first ? write.update : followed_by(before.update, write.update),
                before.history,
                write.site,
                write.time};
  if (!first && !after.update.commutes()) {
    const bool blends = write.update.commutes() || (path != Path::always && before.history == History::blended);
    if (blends || write.value != before.value || before.update.commutes() || before.history != History::single) {
      after.history = blends ? History::blended : History::rewritten;
    }
  }
  if (write.update.commutes()) {
    after.value = values.select(condition, write.value, identity(write.update, width), width);
    if (first) return after;
    const Value old = after.update.commutes() ? before.value : resolve(granule, place, before, write.site);
    after.value = values.combine(write.update, old, after.value, width);
  } else if (!first && path != Path::always) {
    const Value old = before.update.commutes() ? resolve(granule, place, before, write.site) : before.value;
    after.value = values.select(condition, write.value, old, width);
  }
  return after;
}

/// Folds the writes that are ordered before the reader, or all of them if there is none, and lists the others.
Content Shadow::visible(Granule& granule, const Place& place, const Accessor* reader,
                        std::vector<const Record*>& unordered) {
  const Path known = reader != nullptr ? reader->path : Path::always;
  SeenWrites ordered;
  const Record* base = nullptr;
  for (std::uint32_t at = granule.last_write; at != 0 && base == nullptr; at = records_[at].previous) {
    const Record& record = records_[at];
    const Path path = context_.paths.given(record.path, known);
    if (path == Path::never) continue;
    if (reader != nullptr && !ordered_before(record, *reader)) {
      const Path after_barrier = context_.barrier_between(record.time, context_.now);
      const Path seen = context_.paths.given(context_.paths.both(record.path, after_barrier), known);
      if (seen != Path::never) ordered.push_back({&record, seen});
      if (seen != path) unordered.push_back(&record);
    } else if (record.closes &&
               std::ranges::all_of(ordered, [&](const Seen& later) { return record.precedes(*later.write); })) {
      base = &record;
    } else {
      ordered.push_back({&record, path});
    }
  }
  Content content = base != nullptr ? base->after : granule.settled;
  if (base != nullptr && !base->update.commutes() && context_.paths.given(base->path, known) == Path::always) {
    content.value = base->value;
    content.written = term::kTrue;
  }
  const SeenWrites joined = with_signs_joined(context_.paths, ordered);
  for (const auto& [write, path] : reversed(joined)) {
    if (path != Path::never) content = apply(granule, place, content, *write, path);
  }
  if (ordered.size() > 1) content.value = raced_among(context_, ordered, place, content.value);
  return content;
}

Content Shadow::newest(Granule& granule, const Place& place) {
  if (granule.last_write == 0) return granule.settled;
  if (const Record& latest = records_[granule.last_write]; latest.closes) return latest.after;
  std::vector<const Record*> none;
  return visible(granule, place, nullptr, none);
}

/// Marks `value` on the inputs where `other` happens, and the reader would not have `seen` the same after it.
Value Shadow::raced(const Value& value, const Value& seen, const Place& place, const Accessor& reader,
                    const Write& other, std::uint64_t other_cta, std::uint32_t other_launch) {
  const bool same_cta = other_cta == context_.cta && other_launch == context_.launch;
  Paths& paths = context_.paths;
  const auto [earlier, later] = std::minmax(other.time, context_.now);
  const Path ordered = same_cta ? context_.barrier_between(earlier, later) : Path::never;
  TermId condition = paths.condition(paths.given(paths.both(other.path, paths.negation(ordered)), reader.path));
  // A lock is not free all the time, so even a store of the value that it starts with changes it.
  if (condition != term::kFalse && !other.update.commutes() && !other.stands_for_several &&
      reader.site.access_kind != AccessKind::lock) {
    condition = context_.store().both(condition, context_.values.may_differ(seen, other.value, 8 * place.bytes));
  }
  // Taking a lock is ordered with every other use of it as a lock.
  if (reader.site.access_kind == AccessKind::lock && other.update.op == Update::Op::lock) return value;
  // A plain read that meets a compare-and-swap is usually the first guess of its loop, which the loop corrects.
  const bool is_atomic = reader.site.access_kind == AccessKind::atomic || reader.site.access_kind == AccessKind::lock ||
                         other.update.op == Update::Op::other;
  const Update own{is_atomic ? Update::Op::other : Update::Op::plain};
  return exec::raced(context_, condition,
                     {unordered_category(own, other.update, same_cta), context_.actor(reader.site),
                      Actor{other_launch, other_cta, other.site}, place},
                     value);
}

Value Shadow::raced_by_hazards(Value value, const Value& seen, const Granule& granule, const Place& place,
                               const Accessor& reader) {
  const std::vector<Hazard>& hazards = expected_[granule.hazards];
  const auto is_foreign = [](const Hazard& hazard) { return hazard.epoch == 0; };
  const auto own = std::ranges::partition_point(hazards, is_foreign);
  const auto check = [&](const Hazard& hazard) {
    value = raced(value, seen, place, reader, hazard.write, hazard.cta, hazard.launch.value_or(context_.launch));
  };
  std::for_each(hazards.begin(), own, check);
  for (auto next = std::ranges::lower_bound(own, hazards.end(), writes_, {}, &Hazard::sequence);
       next != hazards.end() && next->epoch == epoch_; ++next) {
    if (!is_read_before(context_, {reader.agent, context_.now}, next->write)) {
      ++hazards_found_;
      check(*next);
    } else if (next->leads) {
      break;
    }
  }
  return value;
}

/// Marks `value` if the granule's last write was an ordinary one that no proxy fence has brought to the accessor.
Value Shadow::raced_across_proxies(const Value& value, const Granule& granule, const Place& place,
                                   const Accessor& accessor) {
  const Record* last = granule.last_write != 0 ? &records_[granule.last_write] : nullptr;
  if (last == nullptr && granule.settled.written == term::kFalse) return value;
  const Site& writer = last != nullptr ? last->site : granule.settled.writer;
  const Time time = last != nullptr ? last->time : granule.settled.time;
  if (writer.access_kind == AccessKind::copy || writer.access_kind == AccessKind::bulk_copy ||
      writer.access_kind == AccessKind::tcgen05 ||
      proxies_.has_crossed(writer.thread, time, accessor.fenced.value_or(Aspect{}), *accessor.clock))
    return value;
  Fault race{FaultCategory::race, context_.actor(accessor.site), context_.actor(writer), place};
  if (!context_.path_barriers.empty() && context_.path_barriers.back().time > time) {
    race.category = FaultCategory::unmodelled;
    race.detail = "a proxy fence that a barrier under a branch on data may pass on";
  } else if (last == nullptr || ordered_before(*last, accessor)) {
    race.detail =
        accessor.fenced == Aspect::map_acquired
            ? "no release and acquire by fence.proxy.tensormap lie between a write to a tensor map and its use"
            : "no fence.proxy.async lies between a write and an asynchronous access to the same bytes";
  }
  const TermId happens = last != nullptr ? context_.paths.condition(last->path) : granule.settled.written;
  return exec::raced(context_, happens, std::move(race), value);
}

/// Marks `value` if another CTA of the cluster wrote the granule, and only a scope of one CTA deals with that.
Value Shadow::raced_across_ctas(Value value, const Granule& granule, const Place& place, const Accessor& accessor,
                                const Update* update) {
  const ClusterShape& cluster = context_.cluster;
  const unsigned rank = cluster.rank_of(accessor.site.thread);
  const bool is_atomic = update != nullptr ? update->is_atomic() : accessor.site.access_kind == AccessKind::atomic;
  const bool within_rank = update != nullptr && update->within_rank;
  for (std::uint32_t at = granule.last_write; at != 0; at = records_[at].previous) {
    const Record& other = records_[at];
    const Agent writer = other.site.thread;
    const bool are_atomic = is_atomic && other.update.is_atomic();
    const bool is_ordered = ordered_before(other, accessor);
    // What completes on an mbarrier is seen by all who wait for it.
    const bool needs_release = other.agent == writer || other.agent == context_.agents().copier(writer);
    const bool is_hidden =
        cluster.rank_of(writer) != rank &&
        !(is_ordered && (!needs_release || scopes_.is_acquired(writer, other.time, *accessor.clock)));
    if (is_hidden && (are_atomic ? within_rank || other.update.within_rank : is_ordered)) {
      const Path path = context_.paths.given(other.path, accessor.path);
      value = exec::raced(context_, context_.paths.condition(path),
                          {FaultCategory::race, context_.actor(accessor.site), context_.actor(other.site), place,
                           are_atomic ? "atomics of two CTAs meet, and one of them has the scope of its own CTA"
                                      : "a write by another CTA is passed on only with the scope of one CTA; both the "
                                        "release and the acquire need .cluster"},
                          value);
      if (path == Path::always) break;
    }
    if (other.path != Path::always) continue;
    // An agent's own atomic of the same kind has been checked against the rest.
    if (are_atomic && other.agent == accessor.agent && update != nullptr && other.update == *update) break;
    if (is_ordered && other.closes && !other.update.is_atomic()) break;
  }
  return value;
}

Value Shadow::read_listed(Granule& granule, const Place& place, const Accessor& reader) {
  const Agent before = granule.read_epoch == epoch_ ? granule.reader : ReaderLists::kEmpty;
  const bool is_settled = note_read(granule, reader.agent);
  if (ReaderLists::is_list(before)) granule.reader = readers_.with(before, {reader.agent, context_.now});
  if (const Record& last = records_[granule.last_write];
      last.closes && granule.hazards == 0 && is_plain_bulk_copy(last) && ordered_before(last, reader))
    return last.value;
  const Value value = is_settled ? granule.settled.value : read_slowly(granule, place, reader);
  return reader.fenced ? raced_across_proxies(value, granule, place, reader) : value;
}

Value Shadow::read_slowly(Granule& granule, const Place& place, const Accessor& reader) {
  std::vector<const Record*> unordered;
  const Value seen = resolve(granule, place, visible(granule, place, &reader, unordered), reader.site);
  // A mark names the read that made it, so each read needs its own.
  const bool is_marked = seen.is_term() && seen.term().has(TermId::kMarked);
  if (granule.last_write == 0 && granule.settled.written == term::kFalse && !is_marked) {
    granule.settled.value = seen;
    granule.ready = true;
  }
  Value value = seen;
  for (const Record* record : unordered)
    value = raced(value, seen, place, reader, *record, context_.cta, context_.launch);
  if (context_.cluster.size > 1 && !reader.fenced) value = raced_across_ctas(value, granule, place, reader, nullptr);
  return granule.hazards != 0 ? raced_by_hazards(value, seen, granule, place, reader) : value;
}

bool Shadow::changes_control(const Granule& granule, const Value& value, const Update& update) const {
  const Value& old = granule.last_write != 0 ? records_[granule.last_write].value : granule.settled.value;
  const auto is_known = [](const Value& x) { return x.is_concrete() || x.tag.kind == Kind::rounded; };
  const bool is_first = granule.last_write == 0 && granule.settled.written == term::kFalse;
  return is_first ||
         (update.commutes() ? is_known(value) && value.bits != 0 : (is_known(value) || is_known(old)) && value != old);
}

bool Shadow::closes(const Granule& granule, const Accessor& writer) const {
  for (std::uint32_t at = granule.last_write; at != 0; at = records_[at].previous) {
    const Record& earlier = records_[at];
    if (!ordered_before(earlier, writer)) return false;
    if (earlier.closes || (earlier.agent == writer.agent && earlier.clock.same_as(*writer.clock)))
      return earlier.closes;
  }
  return true;
}

/// Whether some read of this epoch may not be ordered before the write.
bool Shadow::may_pass_readers(const Granule& granule, const Write& write) const {
  if (granule.read_epoch != epoch_ || granule.reader == write.site.thread) return false;
  return !ReaderLists::is_list(granule.reader) || !std::ranges::all_of(readers_[granule.reader], [&](const auto& read) {
    return is_read_before(context_, read, write);
  });
}

/// A pipeline's buffer needs only its latest tile: a read that is not ordered after that races with it in any case.
bool Shadow::replaces_last_copy(const Granule& granule, const Record& record) const {
  if (!record.closes || !is_plain_bulk_copy(record)) return false;
  const Record& last = records_[granule.last_write];
  return last.closes && is_plain_bulk_copy(last) && last.value != record.value;
}

void Shadow::write(Granule& granule, const Place& place, const Accessor& writer, const Value& value,
                   const Update& update) {
  const Value stored = writer.fenced               ? raced_across_proxies(value, granule, place, writer)
                       : context_.cluster.size > 1 ? raced_across_ctas(value, granule, place, writer, &update)
                                                   : value;
  Record record{{stored, update, writer.path, writer.agent, context_.now, writer.site, *writer.clock},
                granule.last_write,
                closes(granule, writer)};
  if (changes_control(granule, value, update)) ++context_.progress;
  if (may_pass_readers(granule, record)) {
    ++hazards_found_;
    found_[{place.allocation, place.offset}].push_back({record, context_.cta, epoch_, writes_});
  }
  ++writes_;

  if (record.closes) record.after = apply(granule, place, newest(granule, place), record, record.path);
  if (replaces_last_copy(granule, record)) {
    Record& last = records_[granule.last_write];
    granule.settled = last.after;
    record.previous = 0;
    record.stands_for_several = true;
    last = std::move(record);
    return;
  }
  if (granule.last_write == 0) dirty_.emplace_back(&granule, place);
  granule.last_write = static_cast<std::uint32_t>(records_.size());
  records_.push_back(std::move(record));
}

void Shadow::write_privately(Granule& granule, const Place& place, const Accessor& writer, const Value& value) {
  if (writer.path != Path::always) return write(granule, place, writer, value, {});
  if (changes_control(granule, value, {})) ++context_.progress;
  granule.settled = {.value = value, .written = term::kTrue, .writer = writer.site};
  granule.last_write = 0;
  granule.ready = true;
}

void Shadow::settle(Granule& granule, const Place& place) {
  granule.settled = newest(granule, place);
  granule.last_write = 0;
  granule.ready = granule.settled.written == term::kTrue && !granule.settled.update.commutes();
}

void Shadow::forget(const std::function<bool(AllocationId)>& which) {
  std::erase_if(dirty_, [&](const auto& dirty) { return which(dirty.second.allocation); });
}

void Shadow::end_epoch() {
  for (const auto& [granule, place] : dirty_) settle(*granule, place);
  dirty_.clear();
  records_.resize(1);
  proxies_.end_epoch();
  ++epoch_;
}

bool Shadow::end_epoch_without(absl::FunctionRef<bool(const Write&)> in_flight) {
  // A copy may outlast several barriers, and stays where it is until an earlier one lands.
  std::size_t staying = 0;
  while (staying < dirty_.size() && dirty_[staying].first->last_write == staying + 1 &&
         records_[staying + 1].previous == 0 && in_flight(records_[staying + 1]))
    ++staying;
  for (std::size_t at = staying + 1; at < records_.size(); ++at) {
    const Record& record = records_[at];
    const bool follows_flight = record.previous != 0 && in_flight(records_[record.previous]);
    if (in_flight(record) ? !record.closes && !follows_flight : follows_flight) return false;
  }

  std::vector<Record> moved;
  moved.reserve(records_.size() - staying);
  const auto next_place = [&] { return static_cast<std::uint32_t>(1 + staying + moved.size()); };
  std::size_t still_dirty = staying;
  for (std::size_t i = staying; i < dirty_.size(); ++i) {
    const auto [granule, place] = dirty_[i];
    const std::uint32_t newest = next_place();
    while (granule->last_write != 0 && in_flight(records_[granule->last_write])) {
      Record& record = moved.emplace_back(std::move(records_[granule->last_write]));
      granule->last_write = std::exchange(record.previous, next_place());
    }
    settle(*granule, place);
    if (next_place() == newest) continue;
    moved.back().previous = 0;
    granule->last_write = newest;
    dirty_[still_dirty++] = dirty_[i];
  }
  dirty_.resize(still_dirty);
  records_.resize(1 + staying);
  std::ranges::move(moved, std::back_inserter(records_));
  proxies_.end_epoch();
  ++epoch_;
  return true;
}

void Shadow::stop_expecting(absl::FunctionRef<bool(std::uint32_t launch)> has_ended) {
  for (std::vector<Hazard>& hazards : expected_)
    std::erase_if(hazards, [&](const Hazard& hazard) { return hazard.launch && has_ended(*hazard.launch); });
}

void Shadow::expect(Granule& granule, std::vector<Hazard> hazards) {
  for (std::size_t i = hazards.size(); i-- > 0;) {
    Hazard& hazard = hazards[i];
    const Hazard* next = i + 1 < hazards.size() && hazards[i + 1].epoch == hazard.epoch ? &hazards[i + 1] : nullptr;
    hazard.leads = next == nullptr || (next->leads && hazard.write.precedes(next->write));
  }
  granule.hazards = static_cast<std::uint32_t>(expected_.size());
  expected_.push_back(std::move(hazards));
}

}  // namespace kerneq::exec
