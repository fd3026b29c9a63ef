#include "exec/protocol/finishers.h"

#include <algorithm>

#include "term/copy.h"

namespace kerneq::exec {

Finishers::Key Finishers::describe(const Member& member, std::vector<Column>& columns) {
  const Template& source = *member.source;
  const auto shift = [&](Column column) {
    if (std::ranges::find(columns, column) == columns.end()) columns.push_back(column);
    return source.instances.shift(member.instance, column);
  };
  const auto origin = [&](term::StreamId stream) {
    return store_.variable(source.store.tensor_index(stream), shift(source.column(stream)));
  };
  for (const Column column : source.turn_columns) shift(column);
  term::Copier copier(source.store, store_, origin,
                      [&](term::LoopId loop) { return source.turns(loop, member.instance); });
  Key key;
  const auto note = [&](auto... facts) { (key.push_back(static_cast<std::int64_t>(facts)), ...); };
  const auto note_update = [&](const Update& update) { note(update.op, update.type, update.within_cta, update.lock); };
  note(source.pieces.size());
  for (const Piece& piece : source.pieces) {
    note(piece.tensor, piece.begin + shift(piece.column), piece.length);
    note_update(piece.update);
    for (const Cell& cell : std::span(source.cells).subspan(piece.first_cell, piece.length)) {
      note(copier.copy(cell.value).bits());
      note(copier.copy(cell.written).bits());
    }
  }
  const Journal& journal = *member.journal;
  const std::vector<Fence>& drawn = journal.waits.back().reads;
  const std::vector<Fence> acquiring = journal.fences.acquiring(drawn.front());
  for (const Journal::Touch& touch : journal.touches) {
    if (touch.leg != member.last_leg()) continue;
    note(touch.cell.tensor, touch.cell.element + shift(touch.cell.column), touch.site.access_kind,
         scope_before(drawn, touch.event.at), scope_before(acquiring, touch.event.at));
    note_update(touch.update.value_or(Update{}));
  }
  return key;
}

std::size_t Finishers::conduct(const Member& member) {
  const auto [columns, is_new] = columns_.try_emplace(member.source);
  std::optional<Key> description;
  if (is_new) description = describe(member, columns->second);
  Key shifts;
  for (const Column column : columns->second) shifts.push_back(member.source->instances.shift(member.instance, column));
  const auto [known, is_other] = by_shifts_.try_emplace({member.source, shifts});
  if (is_other) {
    if (!description) description = describe(member, columns->second);
    known->second = numbers_.try_emplace(*description, numbers_.size()).first->second;
  }
  return known->second;
}

}  // namespace kerneq::exec
