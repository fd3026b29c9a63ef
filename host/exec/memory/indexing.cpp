// The part of `Memory` that takes accesses at an index from data apart into elements, for `IndexedAccesses`.
#include "base/masks.h"
#include "exec/grid/positions.h"
#include "exec/memory/memory.h"
#include "term/cases.h"

namespace kerneq::exec {

bool Memory::can_look_up(AllocationId id, AccessKind access_kind) {
  return access_kind != AccessKind::write && is_untouched(id) && around_.tensors[layout()[id].tensor].symbolic();
}

bool Memory::takes_index(AllocationId id, AccessKind access_kind, std::uint64_t places) {
  if (use(id).indexing == Indexing::places) return false;
  if (can_look_up(id, access_kind)) return places > term::kFewPlaces;
  if (!around_.few_places || places <= *around_.few_places) return false;
  if (use(id).indexing == Indexing::unseen) index_otherwise(id, Indexing::terms);
  return true;
}

void Memory::index_otherwise(AllocationId id, Indexing indexing) {
  // What follows from an access that was left undone is no reason to fall back further.
  if (!std::exchange(context_.must_rerun, true)) use(id).indexing = indexing;
}

void Memory::log_plain_accesses() {
  const auto is_logged = [](const MemoryUsage::Use& x) {
    return x.indexing == Indexing::terms || x.indexing == Indexing::updates;
  };
  if (std::ranges::none_of(around_.usage.uses, is_logged, [](const auto& each) { return each.second; })) return;
  observer = [=, this](const Place& place, Drift drift, const Accessor& accessor, const Value* /*written*/,
                       const Update* update) {
    if (is_logged(use(place.allocation)))
      indexed_.note(layout()[place.allocation].tensor, place, drift, accessor, update);
  };
}

term::TermId Memory::position(AllocationId id, std::int64_t offset, Drift drift) {
  term::Store& store = context_.store();
  const auto positions = positions_in(store.tensors());
  if (drift == Drift::none || !positions) return context_.values.word({std::uint64_t(offset), {.drift = drift}}, 64);
  const std::size_t tensor = layout()[id].tensor;
  const term::TermId shift =
      store.variable(around_.origins.stream(*positions, around_.origins.column(tensor, drift)), 0);
  const term::TermId bytes = store.make(term::Op::word_multiply, shift, store.word(64, byte_size(element_type(id))));
  return store.make(term::Op::word_add, bytes, store.word(64, offset));
}

/// For the element at `offset`, none of whose places may be in a gap.
IndexedPlace Memory::indexed_place(const Targets& targets, const Target& target, std::int64_t offset) {
  const Allocation& allocation = layout()[targets.allocation];
  const unsigned bytes = byte_size(element_type(targets.allocation));
  const Index& index = *targets.index;
  const std::int64_t element = floor_divide(offset, bytes);
  if (!allocation.gaps.empty()) {
    // Either the index steps over whole periods, or it stays between two gaps.
    const bool steps_over = index.stride % allocation.gaps.front().stride == 0;
    const std::int64_t first = element + index.stride * index.low;
    const std::int64_t last = steps_over ? first : element + index.stride * index.high;
    const auto within = [&](std::int64_t at) {
      for (const Storage::Period& period : allocation.gaps) at %= period.stride;
      return at;
    };
    const Gaps between = gaps(targets);
    if (first < 0 || between.meet(first * bytes, bytes) || between.meet(last * bytes, bytes) ||
        within(last) - within(first) != last - first)
      index_otherwise(targets.allocation, Indexing::places);
  }
  if (use(targets.allocation).written) {
    last_epochs_[context_.states[target.strand].thread] = shadow_.epoch();
    is_stirred = true;
  }
  return {static_cast<std::uint32_t>(allocation.tensor), element, targets.drift, &index};
}

void Memory::load_indexed(const Targets& targets, std::int64_t skip, unsigned bytes, AccessKind access_kind,
                          std::span<Value> out) {
  const AllocationId id = targets.allocation;
  if (targets.is_unlisted) {
    out[0] = context_.marked(term::kTrue,
                             context_.fault(FaultCategory::unmodelled, targets.each[0].strand, access_kind,
                                            "an address from data with too many values to be listed"),
                             {}, 8 * bytes);
    return;
  }
  const bool looks_up = can_look_up(id, access_kind);
  if (looks_up) load_untouched(targets, skip, bytes, out);
  if (looks_up && layout()[id].gaps.empty()) return;
  for (std::size_t i = 0; i < out.size(); ++i) {
    const Target& target = targets.each[i];
    const Value found = gather(target.offset + skip, bytes, byte_size(element_type(id)), [&](std::int64_t offset) {
      const IndexedPlace place = indexed_place(targets, target, offset);
      const auto value = looks_up || context_.must_rerun
                             ? Value{}
                             : indexed_.read(place, accessor(targets, target, access_kind), use(id).indexing);
      if (!value) index_otherwise(id, Indexing::places);
      return value.value_or(Value{});
    });
    if (!looks_up) out[i] = found;
  }
}

void Memory::store_indexed(const Targets& targets, const Target& target, std::int64_t skip, unsigned bytes,
                           const Value& value, const Update& update, AccessKind access_kind) {
  const AllocationId id = targets.allocation;
  note_written(id);
  const unsigned unit_bytes = byte_size(element_type(id));
  if (bytes < unit_bytes || (target.offset + skip) % unit_bytes != 0) index_otherwise(id, Indexing::places);
  if (context_.must_rerun) return;
  const Value whole = context_.values.settled(value);
  for (unsigned done = 0; done < bytes; done += unit_bytes) {
    const Value part = context_.values.extract(whole, 8 * bytes, 8 * done, 8 * unit_bytes);
    const IndexedPlace place = indexed_place(targets, target, target.offset + skip + done);
    if (!context_.must_rerun && !indexed_.write(place, accessor(targets, target, access_kind), part, update))
      index_otherwise(id, Indexing::places);
  }
}

void Memory::record_indexed(Template& made) {
  if (const auto objection = indexed_.finish(made))
    index_otherwise(Layout::of_tensor(objection->tensor), objection->needed);
}

}  // namespace kerneq::exec
