#include "exec/memory/memory.h"

#include "base/masks.h"
#include "exec/machine/memory.h"

namespace kerneq::exec {
namespace {

/// Some bits of a drifting integer, which `Values::concat` can put back without pinning it. An index in a struct is
/// cut so if the struct also has a narrower member.
Value upper_part(Drifts& drifts, const Value& whole, unsigned width, unsigned first_bit, unsigned bits) {
  const atom::Operation shift{
      term::Op::shift_right_unsigned, width, {whole.bits, first_bit}, {whole.tag.drift, Drift::none}};
  return {whole.bits >> first_bit & low_mask(bits), {drifts.make(shift)}};
}

/// A tensor keeps only the bits of a pointer. Those say which tensor it points into, and it may reach no other.
void restore_allocations(const Layout& layout, std::span<Value> loaded) {
  for (Value& value : loaded) {
    if (!value.is_concrete() || value.tag.allocation != AllocationId{}) continue;
    const AllocationId id = layout.nearest(Space::global, value.bits);
    if (id != AllocationId{} && value.bits - layout[id].base <= layout[id].bytes) value.tag.allocation = id;
  }
}

}  // namespace

MemoryUsage::Use& MemoryUsage::use(AllocationId id, std::span<const Tensor> tensors) {
  const auto [known, is_new] = uses.try_emplace(id);
  if (const std::size_t tensor = static_cast<std::size_t>(id) - 1; is_new && tensor < tensors.size())
    known->second = {tensors[tensor].role != Role::in, byte_size(tensors[tensor].type)};
  return known->second;
}

Memory::Memory(Context& context, const Surroundings& surroundings)
    : context_(context),
      around_(surroundings),
      shadow_(context, [this](Granule& granule, const Place& place,
                              const Site& reader) { return initial(granule, place, reader); }),
      last_epochs_(context.states.size()) {
  log_plain_accesses();
}

Region& Memory::find_region(AllocationId id) {
  auto known = regions_.find(id);
  if (known == regions_.end())
    known = regions_.try_emplace(id, use(id).granule_bytes, layout()[id].space != Space::global).first;
  latest_ = {id, &known->second};
  return known->second;
}

std::vector<std::uint32_t> Memory::shadowed_tensors() const {
  std::vector<std::uint32_t> tensors;
  for (const auto& [id, region] : regions_) {
    if (id != AllocationId{} && layout()[id].space == Space::global) tensors.push_back(layout()[id].tensor);
  }
  return tensors;
}

Accessor Memory::accessor(const Targets& targets, const Target& target, AccessKind access_kind) const {
  const Site site = context_.site(target.strand, access_kind);
  if (const Delegate* by = targets.delegate) return {by->agent, target.path, by->clock, site, by->fenced};
  const StrandState& self = context_.states[target.strand];
  return {access_kind == AccessKind::copy ? context_.agents().copier(self.thread) : self.thread, target.path,
          &self.clock, site};
}

inline void Memory::note_other_ctas(const Targets& targets, std::span<const Target> each, unsigned bytes,
                                    AccessKind access_kind) {
  if (context_.cluster.size == 1 || layout()[targets.allocation].space != Space::shared) return;
  const unsigned rank = layout()[targets.allocation].rank;
  // A delegate makes all its accesses for one strand.
  for (const Target& target : targets.delegate != nullptr ? each.first(1) : each) {
    if (context_.rank_of(target.strand) == rank) continue;
    lifetimes_.use(target.strand, accessor(targets, target, access_kind).agent, target.path, rank, access_kind,
                   {targets.allocation, target.offset, bytes});
  }
}

inline Granule& Memory::granule(const Targets& targets, const Allocation& allocation, Agent thread,
                                std::int64_t offset) {
  Region& home = region(targets.allocation);
  if (allocation.space == Space::local) {
    // Threads are interleaved, so that the strands of one access are neighbours.
    const std::int64_t bytes = home.granule_bytes();
    return home.at(offset * static_cast<std::int64_t>(last_epochs_.size()) + thread * bytes);
  }
  last_epochs_[thread] = shadow_.epoch();
  is_stirred = true;
  Granule& found = home.at(offset);
  if (allocation.space == Space::global) {
    // Two addresses that meet here must meet in every instance.
    Drifts& drifts = context_.values.drifts();
    const Drift drift = drifts.between_instances(targets.drift);
    if (!found.touched) found.drift = drift;
    if (found.drift != drift) drifts.pin(drifts.combine(found.drift, -1, drift));
    found.touched = true;
  }
  return found;
}

void Memory::note_written(AllocationId id) { context_.must_rerun |= !std::exchange(use(id).written, true); }

void Memory::fit_granule(AllocationId id, unsigned bytes, bool is_write) {
  Region& home = region(id);
  const bool is_free = home.untouched() && layout()[id].space != Space::global;
  if (bytes >= home.granule_bytes() || !(is_write || is_free)) return;
  use(id).granule_bytes = bytes;
  context_.must_rerun |= !home.untouched();
  if (home.untouched()) home.set_granule_bytes(bytes);
}

Value Memory::initial(Granule& granule, const Place& place, const Site& reader) {
  const Allocation& allocation = layout()[place.allocation];
  const auto uninitialized = [&] {
    Site site = reader;
    if (site.access_kind == AccessKind::write) site.access_kind = AccessKind::read;
    return Fault{.category = FaultCategory::uninitialized, .first = context_.actor(site), .place = place};
  };
  if (allocation.space != Space::global) return context_.marked(term::kTrue, uninitialized(), {}, 8 * place.bytes);

  const Type type = around_.tensors[allocation.tensor].type;
  const Cell cell = around_.origins.cell(allocation.tensor, place.offset / byte_size(type), granule.drift);
  const Value whole = context_.values.of_element(cell.value, type);
  const Value value =
      context_.values.extract(whole, bit_size(type), 8 * (place.offset % byte_size(type)), 8 * place.bytes);
  if (cell.written == term::kTrue) return value;
  return context_.marked(context_.store().negation(cell.written), uninitialized(), value, 8 * place.bytes);
}

void Memory::load_shadowed(const Targets& targets, std::int64_t skip, unsigned bytes, AccessKind access_kind,
                           std::span<Value> out) {
  const Allocation& allocation = layout()[targets.allocation];
  fit_granule(targets.allocation, bytes, false);
  global_reads_ += allocation.space == Space::global ? 1 : 0;
  if (targets.delegate != nullptr || (access_kind == AccessKind::copy && use(targets.allocation).written))
    has_only_plain_copies_ = false;
  const unsigned unit_bytes = region(targets.allocation).granule_bytes();
  for (std::size_t i = 0; i < out.size(); ++i) {
    const Accessor reader = accessor(targets, targets.each[i], access_kind);
    const auto unit = [&](std::int64_t offset) {
      if (observer && allocation.space == Space::global)
        observer({targets.allocation, offset, unit_bytes}, targets.drift, reader, nullptr, nullptr);
      Granule& found = granule(targets, allocation, reader.site.thread, offset);
      const Place place{targets.allocation, offset, unit_bytes};
      return access_kind == AccessKind::cached_read ? shadow_.read_through_cache(found, place, reader)
                                                    : shadow_.read(found, place, reader);
    };
    const std::int64_t offset = targets.each[i].offset + skip;
    out[i] = bytes == unit_bytes ? unit(offset) : gather(offset, bytes, unit_bytes, unit);
  }
}

/// The variable for element 0 of a symbolic tensor, as seen through addresses with this drift.
Value Memory::first_element(std::size_t tensor, Drift drift) {
  auto& [last_drift, first] = first_elements_[tensor];
  if (first.is_concrete() || last_drift != drift) {
    const term::StreamId stream = around_.origins.stream(tensor, drift);
    first = context_.values.of_element(context_.store().variable(stream, 0), around_.tensors[tensor].type);
    last_drift = drift;
  }
  return first;
}

void Memory::load_untouched(const Targets& targets, std::int64_t skip, unsigned bytes, std::span<Value> out) {
  const std::size_t index = layout()[targets.allocation].tensor;
  const Tensor& tensor = around_.tensors[index];
  const unsigned unit_bytes = byte_size(tensor.type);
  const int shift = std::countr_zero(unit_bytes);
  context_.values.drifts().align(targets.drift, unit_bytes);
  const auto load_each = [&](auto unit) {
    for (std::size_t i = 0; i < out.size(); ++i) {
      const std::int64_t offset = targets.each[i].offset + skip;
      out[i] = bytes == unit_bytes ? unit(offset) : gather(offset, bytes, unit_bytes, unit);
    }
  };
  if (tensor.symbolic()) {
    const Value first = first_element(index, targets.drift);
    return load_each([&](std::int64_t offset) {
      const term::TermId variable = first.term().advanced(offset >> shift);
      return Value{(targets.index ? context_.store().element(variable, targets.index->elements) : variable).bits(),
                   first.tag};
    });
  }

  // An index that all threads look up together moves with the CTA, as an offset into a table of rows does.
  Drift drift = Drift::none;
  if (const std::int64_t first = targets.each.front().offset;
      targets.drift != Drift::none && tensor.values.size() > 1) {
    const bool together = std::ranges::all_of(targets.each, [&](const Target& each) { return each.offset == first; });
    if (together && bytes == unit_bytes && !is_float(tensor.type)) {
      drift = context_.values.drifts().make(atom::Lookup{&tensor, (first + skip) >> shift, targets.drift});
    } else {
      context_.values.drifts().pin(targets.drift);
    }
  }
  load_each([&](std::int64_t offset) { return Value{initial_bits(tensor, offset >> shift), {drift}}; });
}

Value Memory::load_fixed(const Allocation& allocation, std::int64_t offset, unsigned bytes) {
  if (allocation.space == Space::constant) {
    return gather(offset, bytes, 1, [&](std::int64_t at) {
      return Value{static_cast<std::size_t>(at) < allocation.initial.size() ? allocation.initial[at] : 0U};
    });
  }
  return load_parameter(around_.parameters[allocation.argument], offset, bytes);
}

Value Memory::load_parameter(const Parameter& parameter, std::int64_t offset, unsigned bytes) {
  const auto& part = *std::prev(std::ranges::upper_bound(parameter.parts, offset, {}, &Parameter::Part::offset));
  const auto within = static_cast<unsigned>(offset - part.offset);
  const unsigned taken = std::min(bytes, part.bytes - within);
  const Value whole = part.scalar ? first_element(*part.scalar, Drift::none) : part.value;
  const Value low = context_.values.extract(whole, 8 * part.bytes, 8 * within, 8 * taken);
  if (taken == bytes) return low;
  const Value high = load_parameter(parameter, offset + taken, bytes - taken);
  return context_.values.concat(high, 8 * (bytes - taken), low, 8 * taken);
}

Gaps Memory::gaps(const Targets& targets) const {
  return {layout()[targets.allocation].gaps, byte_size(element_type(targets.allocation)), context_.values.drifts(),
          targets.drift};
}

/// What lies between the elements of a strided tensor may be read, but nothing may depend on it.
void Memory::mark_gaps(const Targets& targets, std::int64_t skip, unsigned bytes, AccessKind access_kind,
                       std::span<Value> out) {
  const Gaps between = gaps(targets);
  const unsigned unit_bytes = std::min(bytes, byte_size(element_type(targets.allocation)));
  for (std::size_t i = 0; i < out.size(); ++i) {
    const std::int64_t start = targets.each[i].offset + skip;
    if (!between.meet(start, bytes)) continue;
    out[i] = gather(start, bytes, unit_bytes, [&](std::int64_t offset) {
      if (!between.meet(offset, unit_bytes))
        return context_.values.extract(out[i], 8 * bytes, 8 * (offset - start), 8 * unit_bytes);
      Fault fault =
          context_.fault(FaultCategory::uninitialized, targets.each[i].strand, access_kind, "a gap between elements");
      fault.place = {targets.allocation, offset, unit_bytes};
      return context_.marked(term::kTrue, std::move(fault), {}, 8 * unit_bytes);
    });
  }
}

bool Memory::is_untouched(AllocationId id) {
  return layout()[id].space == Space::global && !use(id).written && around_.contents[layout()[id].tensor].pristine() &&
         !has_flags(around_.tensors[layout()[id].tensor]);
}

bool Memory::load_quickly(const Targets& targets, std::int64_t skip, AccessKind access_kind, Registers& registers,
                          Slot out, Strands strands) {
  note_other_ctas(targets, targets.each, out.width / 8, access_kind);
  if (machine() != nullptr) return machine()->load_quickly(context_, targets, skip, registers, out, strands);
  const Allocation& allocation = layout()[targets.allocation];
  const unsigned bytes = out.width / 8;
  if (is_untouched(targets.allocation)) {
    const Tensor& tensor = around_.tensors[allocation.tensor];
    if (!tensor.symbolic() || bytes != byte_size(tensor.type) || !allocation.gaps.empty()) return false;
    const Value first = first_element(allocation.tensor, targets.drift);
    const int shift = std::countr_zero(bytes);
    std::uint64_t* bits = registers.open(out, strands, first.tag);
    for (const Target& target : targets.each)
      bits[target.strand] = first.term().advanced((target.offset + skip) >> shift).bits();
    return true;
  }
  Region& home = region(targets.allocation);
  const unsigned unit_bytes = home.granule_bytes();
  if (allocation.space != Space::shared || bytes > unit_bytes || home.untouched()) return false;
  const Target* target = targets.each.data();
  is_stirred = true;
  registers.fill(out, strands, [&](Strand strand) {
    const Target& own = *target++;
    const Agent thread = context_.states[strand].thread;
    const std::int64_t offset = own.offset + skip;
    const unsigned within = offset & (unit_bytes - 1);
    Granule& granule = home.at(offset);
    last_epochs_[thread] = shadow_.epoch();
    const Value whole = granule.last_write == 0 && shadow_.note_read(granule, thread)
                            ? granule.settled.value
                            : shadow_.read(granule, {targets.allocation, offset - within, unit_bytes},
                                           accessor(targets, own, access_kind));
    return context_.values.extract(whole, 8 * unit_bytes, 8 * within, 8 * bytes);
  });
  return true;
}

void Memory::load(const Targets& targets, std::int64_t skip, unsigned bytes, AccessKind access_kind,
                  std::span<Value> out) {
  const Allocation& allocation = layout()[targets.allocation];
  note_other_ctas(targets, targets.each, bytes, access_kind);
  if (targets.index != nullptr || targets.is_unlisted) return load_indexed(targets, skip, bytes, access_kind, out);
  if (allocation.space == Space::constant || allocation.space == Space::parameter) {
    for (std::size_t i = 0; i < out.size(); ++i) {
      const bool repeats = i > 0 && targets.each[i].offset == targets.each[i - 1].offset;
      out[i] = repeats ? out[i - 1] : load_fixed(allocation, targets.each[i].offset + skip, bytes);
    }
  } else if (machine() != nullptr) {
    machine()->load(context_, targets, skip, bytes, out);
  } else if (is_untouched(targets.allocation)) {
    load_untouched(targets, skip, bytes, out);
  } else {
    load_shadowed(targets, skip, bytes, access_kind, out);
  }
  if (bytes == sizeof(std::uint64_t) && allocation.space == Space::global) restore_allocations(layout(), out);
  if (!allocation.gaps.empty()) mark_gaps(targets, skip, bytes, access_kind, out);
}

void Memory::store(const Targets& targets, const Target& target, std::int64_t skip, unsigned bytes, const Value& value,
                   const Update& update, AccessKind access_kind) {
  const Allocation& allocation = layout()[targets.allocation];
  if (targets.index != nullptr) return store_indexed(targets, target, skip, bytes, value, update, access_kind);
  if (allocation.space == Space::constant || allocation.space == Space::parameter) {
    return context_.fail(target.path, context_.fault(FaultCategory::unmodelled, target.strand, access_kind,
                                                     "a write to " + allocation.name + ", which is read-only"));
  }
  if (!allocation.gaps.empty() && gaps(targets).meet(target.offset + skip, bytes)) {
    Fault fault = context_.fault(FaultCategory::out_of_bounds, target.strand, access_kind);
    fault.place = {targets.allocation, target.offset + skip, bytes};
    return context_.fail(target.path, std::move(fault));
  }
  note_other_ctas(targets, {&target, 1}, bytes, access_kind);
  if (machine() != nullptr)
    return machine()->store(context_, targets.allocation, target.strand, target.offset + skip, bytes, value, update);
  if (allocation.space == Space::global) note_written(targets.allocation);
  if (!context_.must_rerun) fit_granule(targets.allocation, bytes, true);
  if (context_.must_rerun) return;
  const unsigned unit_bytes = region(targets.allocation).granule_bytes();
  const bool is_bitwise = update.op >= Update::Op::bit_and;
  if (update.commutes() && !is_bitwise && unit_bytes < byte_size(update.type)) {
    return context_.fail(target.path,
                         context_.fault(FaultCategory::unmodelled, target.strand, access_kind,
                                        "an atomic that spans several narrower values of " + allocation.name));
  }

  const Accessor writer = accessor(targets, target, access_kind);
  const bool is_private = allocation.space == Space::local;
  if (targets.delegate != nullptr) has_only_plain_copies_ = false;
  if (allocation.space == Space::global) store_drifts_.push_back(targets.drift);
  shared_writes_ += allocation.space == Space::shared ? 1 : 0;
  local_writes_ += is_private ? 1 : 0;
  const Value whole = is_private ? value : context_.values.settled(value);
  for (unsigned done = 0; done < bytes; done += unit_bytes) {
    const Place place{targets.allocation, target.offset + skip + done, unit_bytes};
    const Value part =
        allocation.space != Space::global && done > 0 && whole.is_concrete() && whole.tag.drift != Drift::none
            ? upper_part(context_.values.drifts(), whole, 8 * bytes, 8 * done, 8 * unit_bytes)
            : context_.values.extract(whole, 8 * bytes, 8 * done, 8 * unit_bytes);
    if (!mbarriers_.empty() && mbarriers_.contains(std::pair(place.allocation, place.offset & ~std::int64_t{7}))) {
      return context_.fail(target.path, context_.fault(FaultCategory::unmodelled, target.strand, access_kind,
                                                       "a write to the bytes of a valid mbarrier"));
    }
    Granule& written = granule(targets, allocation, writer.site.thread, place.offset);
    if (observer && allocation.space == Space::global) observer(place, targets.drift, writer, &part, &update);
    if (is_private) {
      shadow_.write_privately(written, place, writer, part);
    } else {
      shadow_.write(written, place, writer, part, update);
    }
  }
}

void Memory::add_mbarrier(Strand strand, AllocationId id, std::int64_t offset) {
  mbarriers_.emplace(id, offset);
  has_only_plain_copies_ = false;
  const StrandState& self = context_.states[strand];
  // As a copy, so that reusing the bytes later needs no proxy fence.
  const Accessor writer{self.thread, Path::always, &self.clock, context_.site(strand, AccessKind::copy)};
  const unsigned unit_bytes = region(id).granule_bytes();
  for (std::int64_t at = offset; at < offset + 8; at += unit_bytes) {
    Fault lost =
        context_.fault(FaultCategory::unmodelled, strand, AccessKind::write, "a read of the bytes of an mbarrier");
    shadow_.write_privately(region(id).at(at), {id, at, unit_bytes}, writer,
                            context_.marked(term::kTrue, std::move(lost), {}, 8 * unit_bytes));
  }
}

void Memory::forget_global() {
  shadow_.forget([&](AllocationId id) { return layout()[id].space == Space::global; });
  for (const std::uint32_t tensor : shadowed_tensors()) {
    const AllocationId id = Layout::of_tensor(tensor);
    region(id) = Region(use(id).granule_bytes, false);
  }
}

void Memory::expect(const Hazards& hazards) {
  for (const auto& [place, writes] : hazards) shadow_.expect(region(place.first).at(place.second), writes);
}

}  // namespace kerneq::exec
