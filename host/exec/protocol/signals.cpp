#include "exec/protocol/signals.h"

#include <algorithm>

namespace kerneq::exec {

Signals::Signals(Cta& cta, Origins& origins, std::span<const Tensor> tensors, const LegPlan& leg_plan, Journal& journal)
    : cta_(cta), origins_(origins), tensors_(tensors), leg_plan_(leg_plan), journal_(journal) {
  origins_.look_at(leg_plan_.legs.front());
  if (leg_plan_.cuts != Cuts::at_signals && leg_plan_.taints.empty()) return;
  cta_.memory.observer = [this](const Place& place, Drift drift, const Accessor& accessor, const Value* written,
                                const Update* update) { note(place, drift, accessor, written, update); };
  origins_.filter = [this](std::size_t tensor, std::int64_t element, const Cell& cell) {
    return tainted(tensor, element, cell);
  };
}

Moving Signals::cell_at(const Place& place, Drift drift) {
  const std::size_t tensor = cta_.plan.layout[place.allocation].tensor;
  return {static_cast<std::uint32_t>(tensor), origins_.column(tensor, drift),
          place.offset / byte_size(tensors_[tensor].type)};
}

void Signals::note(const Place& place, Drift drift, const Accessor& accessor, const Value* written,
                   const Update* update) {
  const ptx::Instruction& instruction = cta_.plan.kernel->code[cta_.instruction];
  Journal::Touch touch{cell_at(place, drift),
                       leg_,
                       {journal_.fences.now(cta_, accessor.agent, accessor.site.thread, *accessor.clock),
                        Semantics(instruction),
                        {{place.allocation, place.offset, drift}}},
                       accessor.site};
  if (accessor.path == Path::always) journal_.fences.add(touch.event);
  touch.is_certain = accessor.path == Path::always;
  touch.reads_too = instruction.opcode == ptx::Opcode::atom;
  if (update != nullptr) {
    touch.update = *update;
    const Type type = tensors_[touch.cell.tensor].type;
    if (update->is_atomic() && update->lock == 0 && !is_float(update->type) && place.bytes == byte_size(type) &&
        accessor.path == Path::always) {
      touch.operand = cta_.values.known_bits(*written);
    }
  }
  journal_.touches.push_back(std::move(touch));
}

Cell Signals::tainted(std::size_t tensor, std::int64_t element, Cell cell) {
  const bool finishes = leg_plan_.draw && leg_plan_.draw->finishes && is_last_leg();
  const auto taint = std::ranges::find_if(leg_plan_.taints, [&](const Taint& each) {
    return each.leg == leg_ && each.of_finisher == finishes && each.tensor == tensor && each.element == element;
  });
  if (taint == leg_plan_.taints.end()) return cell;
  Fault race = taint->race;
  if (leg_plan_.cuts == Cuts::at_grid_barriers) {
    // Footprints do not say who read it.
    if (journal_.touches.empty() || journal_.touches.back().site.access_kind != AccessKind::read) return cell;
    race.first.site = journal_.touches.back().site;
  }
  Values& values = cta_.values;
  term::Store& store = cta_.store();
  const Type type = tensors_[tensor].type;
  const Cell other = origins_.cell(tensor, taint->instead, element, Column::fixed);
  const Value seen = values.of_element(cell.value, type);
  const term::TermId unlike = values.may_differ(seen, values.of_element(other.value, type), bit_size(type));
  const term::TermId races =
      taint->always ? term::kTrue
                    : store.select(cell.written, store.either(store.negation(other.written), unlike), other.written);
  cell.value = values.element(cta_.marked(races, std::move(race), seen, bit_size(type)), type);
  cell.written = store.either(cell.written, other.written);
  return cell;
}

void Signals::park(Strand strand, const Address& address, Journal::Wait wait) {
  cta_.sole_state(strand, "a wait for a flag, or a ticket,");
  if (leg_plan_.draw && is_last_leg()) cta_.give_up(strand, "a wait for a flag, or a second ticket, after a ticket");
  std::optional<Moving> cell;
  const auto note_cell = [&](const Targets& targets) {
    const Allocation& allocation = cta_.plan.layout[targets.allocation];
    if (allocation.space != Space::global) return;
    const Type type = tensors_[allocation.tensor].type;
    if (byte_size(type) == address.bytes)
      cell = cell_at({targets.allocation, targets.each.front().offset}, targets.drift);
    wait.location = {targets.allocation, targets.each.front().offset, targets.drift};
  };
  cta_.addressing.resolve(address, Strands(&strand, 1), note_cell, [](const Targets& /*targets*/) {});
  if (!cell) cta_.give_up(strand, "a flag or a counter that is not one known element of a tensor");
  wait.cell = *cell;
  wait.leg = leg_;
  wait.site = cta_.site(strand, AccessKind::atomic);

  std::vector<Journal::Wait>& waits = journal_.waits;
  const Journal::Wait* last = !waits.empty() && waits.back().leg == leg_ ? &waits.back() : nullptr;
  if (last != nullptr && (last->ticket || wait.ticket))
    cta_.give_up(strand, "several atomics of one CTA whose results are used, and depend on their order");
  if (last == nullptr || last->cell != wait.cell || last->relation != wait.relation || last->other != wait.other)
    waits.push_back(std::move(wait));
  parked_[strand] = waits.size() - 1;
}

void Signals::park_for_grid(Strand strand) {
  parked_[strand] = journal_.waits.size();
  journal_.waits.push_back({.leg = leg_, .site = cta_.site(strand, AccessKind::wait)});
}

void Signals::go_on(Strand strand, const Semantics& semantics) {
  Journal::Wait& wait = journal_.waits[parked_.at(strand)];
  wait.reads.push_back({journal_.fences.now(cta_, strand), semantics, wait.location});
  // The access itself is made by another instruction, whose modifiers say nothing of it.
  journal_.fences.add(wait.reads.back());
}

Value Signals::ticket(Strand strand, unsigned width) {
  const LegPlan::Draw draw = leg_plan_.draw.value_or(LegPlan::Draw{});
  const std::uint64_t step = journal_.waits[parked_.at(strand)].ticket.value_or(Journal::Ticket{}).step;
  if (draw.finishes) return {(draw.first + (draw.count - 1) * step) & low_mask(width)};
  Drifts& drifts = cta_.values.drifts();
  return {draw.first, {.drift = drifts.combine(Drift::none, sign_extend(step, width), drifts.make(atom::Ticket{}))}};
}

bool Signals::next_leg() {
  if (journal_.waits.empty() || journal_.waits.back().leg < leg_) return false;
  if (cta_.live_strands != cta_.live_threads)
    cta_.give_up(0, "a wait for a flag, or a ticket, beside a branch on data");
  journal_.is_parked = is_last_leg();
  if (journal_.is_parked) throw Parked{};
  for (std::uint32_t tensor = 0; tensor < tensors_.size(); ++tensor) {
    cta_.memory.region(Layout::of_tensor(tensor)).for_each([&](std::int64_t offset, const Granule& granule) {
      if (!granule.used_initial) return;
      origins_.depend_on(
          {tensor, origins_.column(tensor, granule.drift), offset / byte_size(tensors_[tensor].type), 1});
    });
  }
  cta_.memory.forget_global();
  origins_.look_at(leg_plan_.legs[++leg_]);
  return true;
}

}  // namespace kerneq::exec
