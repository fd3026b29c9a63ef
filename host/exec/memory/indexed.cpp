#include "exec/memory/indexed.h"

#include <algorithm>

#include "term/cases.h"
#include "term/rebuild.h"
#include "term/walk.h"

namespace kerneq::exec {

using term::TermId;

IndexedAccesses::Access IndexedAccesses::access(std::uint32_t tensor, Drift drift, const Accessor& accessor,
                                                const Update* update) {
  ++count_;
  return {.tensor = tensor,
          .drift = drift,
          .path = accessor.path,
          .epoch = shadow_.epoch(),
          .time = context_.now,
          .update = update != nullptr ? std::optional(*update) : std::nullopt,
          .is_asynchronous = accessor.agent != accessor.site.thread,
          .thread = accessor.site.thread,
          .first = count_,
          .last = count_};
}

IndexedAccesses::Access IndexedAccesses::access(const IndexedPlace& place, const Accessor& accessor,
                                                const Update* update) {
  const std::int64_t bytes = byte_size(tensors_[place.tensor].type);
  Access made = access(place.tensor, place.drift, accessor, update);
  made.begin = bytes * (place.element + place.index->stride * place.index->low);
  made.end = bytes * (place.element + place.index->stride * place.index->high + 1);
  return made;
}

void IndexedAccesses::add(Log& log, const Access& access) {
  const auto kind = [](const Access& x) {
    return std::tie(x.tensor, x.drift, x.path, x.epoch, x.time, x.update, x.is_asynchronous);
  };
  if (log.empty() || kind(log.back()) != kind(access)) return log.push_back(access);
  Access& all = log.back();
  if (all.thread != access.thread) all.thread = kManyThreads;
  all.begin = std::min(all.begin, access.begin);
  all.end = std::max(all.end, access.end);
  all.first = std::min(all.first, access.first);
  all.last = access.last;
}

void IndexedAccesses::note(std::uint32_t tensor, const Place& place, Drift drift, const Accessor& accessor,
                           const Update* update) {
  Access made = access(tensor, drift, accessor, update);
  made.begin = place.offset;
  made.end = place.offset + place.bytes;
  add(update != nullptr ? plain_writes_ : plain_reads_, made);
}

/// The answer is the same in every instance.
bool IndexedAccesses::may_meet(const Access& a, const Access& b) const {
  if (a.tensor != b.tensor || context_.paths.both(a.path, b.path) == Path::never) return false;
  Drifts& drifts = context_.values.drifts();
  const Drift apart = drifts.combine(b.drift, -1, a.drift);
  constexpr std::int64_t kFar = std::numeric_limits<std::int64_t>::max();
  if (a.end <= b.begin) {
    drifts.confine(apart, a.end - b.begin, kFar);
  } else if (b.end <= a.begin) {
    drifts.confine(apart, -kFar, a.begin - b.end);
  }
  return a.begin < b.end && b.begin < a.end;
}

bool IndexedAccesses::precedes(const Access& a, const Access& b) const {
  if (a.is_asynchronous || b.is_asynchronous) return false;
  if (a.epoch < b.epoch || (a.thread == b.thread && a.thread != kManyThreads && a.last < b.first)) return true;
  Paths& paths = context_.paths;
  const Path unordered = paths.negation(context_.barrier_between(a.time, b.time));
  return paths.both(paths.both(a.path, b.path), unordered) == Path::never;
}

std::optional<Value> IndexedAccesses::read(const IndexedPlace& place, const Accessor& reader, Indexing indexing) {
  const AccessKind access_kind = reader.site.access_kind;
  if (access_kind == AccessKind::atomic) return std::nullopt;
  const Access own = access(place, reader, nullptr);
  const Type type = tensors_[place.tensor].type;
  const auto remember = [&](TermId found) {
    open_[own.thread].push_back(
        {{place.tensor, place.element, place.drift}, place.index->word, place.index->stride, own, found});
  };
  const auto meets = [&](const Access& write) { return may_meet(write, own); };
  if (indexing == Indexing::terms && std::ranges::none_of(plain_writes_, meets) &&
      std::ranges::none_of(scattered_, meets)) {
    add(gathered_, own);
    const auto value = gathers_.read(place.tensor, place.element, place.drift, *place.index, reader.site);
    // As the old value of a store, it is the same term in every row.
    const bool is_node = value && value->is_term() && value->tag.kind != Kind::rounded && !value->term().is_variable();
    if (is_node && is_float(type) == value->is_float() && !value->term().has(TermId::kNonFinite))
      remember(value->term());
    return value;
  }
  if (access_kind != AccessKind::read) return std::nullopt;
  placeholder_tensors_.push_back(place.tensor);
  const TermId mark = placeholder(context_.store(), type, placeholder_tensors_.size());
  remember(mark);
  return context_.values.of_element(mark, type);
}

/// The read of the same address, if there is one. It forgets every read that the store may make stale.
std::optional<IndexedAccesses::Placeholder> IndexedAccesses::take_placeholder(const IndexedPlace& place,
                                                                              const Access& store) {
  std::optional<Placeholder> same;
  std::erase_if(open_[store.thread], [&](const Placeholder& read) {
    if (read.place.tensor != place.tensor) return false;
    if (read.place.drift != place.drift || read.stride != place.index->stride) return true;
    const std::int64_t apart = read.place.element - place.element;
    if (read.word != place.index->word) return apart % read.stride == 0;
    if (apart == 0 && read.access.epoch == store.epoch && read.access.time == store.time) same = read;
    return apart == 0;
  });
  const auto is_since = [&](const Access& write) { return write.last > same->access.first && may_meet(write, store); };
  return same && std::ranges::none_of(plain_writes_, is_since) ? same : std::nullopt;
}

/// Whether nothing but epochs and threads orders this store with the CTA's other scatters, which is all that a
/// `StoreTime` records.
bool IndexedAccesses::is_only_ordered_by_epochs(const Access& store, const Clock& clock) {
  Access& first = first_stores_.try_emplace(store.tensor, store).first->second;
  if (first.epoch != store.epoch) first = store;
  if (first.thread != store.thread) first.thread = kManyThreads;
  if (first.time == store.time || first.thread != kManyThreads) return true;
  if (context_.barrier_between(first.time, store.time) != Path::never || !context_.order_is_exact) return false;
  for (Agent other = 0; other < context_.thread_count; ++other) {
    if (other != store.thread && clock.covers(other, first.time)) return false;
  }
  return true;
}

/// The value where `path` holds, without the selects of a masked load, and with placeholder 0 for what was `read`.
TermId IndexedAccesses::as_stored(TermId value, Path path, std::optional<TermId> read) {
  term::Store& store = context_.store();
  int nodes = path == Path::always ? 0 : 16;
  const auto enters = [&](TermId node) {
    const term::Op op = store.op(node);
    if (read && node.index() >= read->index() && op != term::Op::loop) return true;
    return op != term::Op::loop && op != term::Op::element && node.sort() != term::Sort::truth && nodes-- > 0;
  };
  return term::rebuilt(store, value, enters, [&](TermId node) {
    if (node == read) return store.mark(node.sort(), store.width(node), Faults::placeholder(0));
    const term::Operands in = store.operands(node);
    if (store.op(node) != term::Op::select || in[0].has(TermId::kMarked)) return node;
    const Path taken = context_.paths.given(context_.paths.where(in[0]), path);
    return taken == Path::always ? in[1] : taken == Path::never ? in[2] : node;
  });
}

bool IndexedAccesses::write(const IndexedPlace& place, const Accessor& writer, const Value& value,
                            const Update& update) {
  const Type type = tensors_[place.tensor].type;
  Access own = access(place, writer, &update);
  const bool is_plain = update == Update{};
  if (own.is_asynchronous || update.within_cta || update.lock != 0) return false;
  if (is_plain ? !is_only_ordered_by_epochs(own, *writer.clock)
               : !update.commutes() || held_as(update, type) != update.type)
    return false;
  const std::optional<Placeholder> read = take_placeholder(place, own);
  if (read) own.first = read->access.first;
  add(scattered_, own);

  const Index& index = *place.index;
  const TermId stored = as_stored(context_.values.element(value, held_as(update, type)), writer.path,
                                  read && is_plain ? std::optional(read->mark) : std::nullopt);
  const Range range{place.tensor, origins_.column(place.tensor, place.drift), place.element, 1};
  const TermId condition = context_.paths.condition(writer.path);
  for (const term::Portion& portion :
       term::portions_of(context_.store(), condition, index.form, index.low, index.high)) {
    stored_.push_back({{range, 0, update, index.word, index.stride, portion.low, portion.high},
                       {stored, portion.condition, writer.site, context_.launch},
                       {own.epoch, own.last}});
  }
  return true;
}

std::optional<IndexedAccesses::Objection> IndexedAccesses::check_order() {
  for (const Access& gather : gathered_) {
    const auto is_early = [&](const Access& write) { return may_meet(gather, write) && !precedes(gather, write); };
    if (std::ranges::any_of(plain_writes_, is_early)) return {{gather.tensor, Indexing::places}};
    if (std::ranges::any_of(scattered_, is_early)) return {{gather.tensor, Indexing::updates}};
  }
  for (const Access& scatter : scattered_) {
    const auto is_late = [&](const Access& other) {
      const bool commutes = other.update && other.update == scatter.update && other.update->commutes();
      return !commutes && may_meet(other, scatter) && !precedes(other, scatter);
    };
    if (std::ranges::any_of(plain_writes_, is_late) || std::ranges::any_of(plain_reads_, is_late))
      return {{scatter.tensor, Indexing::places}};
  }
  return std::nullopt;
}

std::optional<IndexedAccesses::Objection> IndexedAccesses::check_placeholders(const Template& made) const {
  if (placeholder_tensors_.empty()) return std::nullopt;
  std::optional<Objection> found;
  absl::flat_hash_set<TermId> seen;
  const auto is_done = [&](TermId node) { return !node.has(TermId::kMarked) || seen.contains(node); };
  const auto look_under = [&](TermId root) {
    term::walk(context_.store(), root, is_done, [&](TermId node) {
      seen.insert(node);
      const bool is_mark = context_.store().op(node) == term::Op::mark;
      if (const auto number = is_mark ? Faults::placeholder_number(context_.store().cause(node)) : 0; number != 0)
        found = {placeholder_tensors_[number - 1], Indexing::places};
    });
  };
  for (const Cell& cell : made.cells) look_under(cell.value), look_under(cell.written);
  for (const Obligation& obligation : made.obligations) look_under(obligation.term);
  return found;
}

void IndexedAccesses::add_scatters(Template& made) {
  const auto kind = [](const Scatter& x) { return std::tie(x.tensor, x.index, x.stride, x.column, x.low, x.high); };
  std::ranges::stable_sort(stored_, {}, [&](const Stored& x) { return std::pair(kind(x.scatter), x.scatter.begin); });
  for (auto& [scatter, cell, time] : stored_) {
    const Scatter* last = made.scatters.empty() ? nullptr : &made.scatters.back();
    if (last != nullptr && kind(*last) == kind(scatter) && last->update == scatter.update &&
        last->begin + last->length == scatter.begin && last->length < last->stride) {
      ++made.scatters.back().length;
    } else {
      made.scatters.emplace_back(std::move(scatter)).first_cell = made.cells.size();
    }
    made.scatters.back().times.push_back(time);
    made.cells.push_back(cell);
  }
}

std::optional<IndexedAccesses::Objection> IndexedAccesses::finish(Template& made) {
  if (const auto objection = check_order()) return objection;
  add_scatters(made);
  for (const Access& gather : gathered_) {
    const std::int64_t bytes = byte_size(tensors_[gather.tensor].type);
    made.gathers.push_back({gather.tensor, origins_.column(gather.tensor, gather.drift), gather.begin / bytes,
                            (gather.end - gather.begin) / bytes});
  }
  return check_placeholders(made);
}

}  // namespace kerneq::exec
