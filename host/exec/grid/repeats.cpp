#include "exec/grid/repeats.h"

#include "term/copy.h"
#include "term/loops.h"

namespace kerneq::exec {

namespace {

/// Gives the cells of a turn the terms that they have in the first turn, or in any.
bool copy_cells(const Template& whole, const StoringLoop& loop, bool is_first, Template& part) {
  absl::flat_hash_map<std::pair<std::size_t, Column>, term::StreamId> streams;
  const auto origin = [&](term::StreamId from) {
    const std::pair place(whole.store.tensor_index(from),
                          whole.store.steps(from).empty() ? whole.column(from) : loop.column_of(from));
    const auto [known, is_new] = streams.try_emplace(place);
    if (is_new) known->second = part.add_stream(place.first, place.second);
    return part.store.variable(known->second, 0);
  };
  const auto keep = [&](term::LoopId id) {
    return part.add_loop(whole.store.depth(id), id == loop.loop ? Template::Turns{0, loop.turn_column}
                                                                : whole.loops[static_cast<std::size_t>(id)]);
  };
  term::Copier earlier_turns(whole.store, part.store, origin, term::Copier::Keep{keep});
  bool is_whole = true;
  const auto keep_others = [&](term::LoopId id) {
    is_whole &= id != loop.loop;
    return keep(id);
  };
  term::Copier this_turn(whole.store, part.store, origin, term::Copier::Keep{keep_others, loop.loop});
  for (const term::TermId last : loop.carried) {
    const term::Recurrence own = term::recurrences_of(whole.store, last).front();
    this_turn.define(own.carried, earlier_turns.copy(is_first ? own.initial : last));
  }
  for (Cell& cell : part.cells)
    cell = {this_turn.copy(cell.value), this_turn.copy(cell.written), cell.site, cell.launch};
  part.finish();
  return is_whole;
}

}  // namespace

bool split_off(Template& whole, const StoringLoop& loop, std::vector<Repeat>& repeats) {
  Template turn(whole.store.tensors());
  const std::vector<Cell> cells = std::exchange(whole.cells, {});
  for (Piece piece : std::exchange(whole.pieces, {})) {
    Template& home = loop.is_moving(piece.column) ? turn : whole;
    const auto own = std::span(cells).subspan(std::exchange(piece.first_cell, home.cells.size()), piece.length);
    home.pieces.push_back(piece);
    home.cells.insert(home.cells.end(), own.begin(), own.end());
  }
  for (Scatter& scatter : whole.scatters) {
    const auto own = std::span(cells).subspan(std::exchange(scatter.first_cell, whole.cells.size()), scatter.length);
    whole.cells.insert(whole.cells.end(), own.begin(), own.end());
  }
  for (const Range& read : std::exchange(whole.reads, {}))
    (loop.is_moving(read.column) ? turn : whole).reads.push_back(read);

  const auto add = [&](std::int64_t first, Template::Turns end) {
    Template& part =
        *repeats.emplace_back(Repeat{std::make_unique<Template>(whole.store.tensors()), loop.turn, first, end}).made;
    part.launch = whole.launch;
    part.cta = whole.cta;
    part.cells = turn.cells;
    part.pieces = turn.pieces;
    part.reads = turn.reads;
    return copy_cells(whole, loop, first == 0, part);
  };
  // A loop in a term has at least one turn.
  return loop.carried.empty() ? add(0, loop.turns) : add(0, {1}) && add(1, loop.turns);
}

bool add_turns(std::span<const Repeat> repeats, const Fit& fit, std::uint64_t cta, const Dim3& id,
               std::span<const std::int64_t> shifts, const Budget& budget) {
  constexpr std::int64_t kAtOnce = 1024;
  Guards::Outcome outcome;
  std::vector<std::int64_t> own;
  // Nothing may be added until every turn is known to fit.
  for (const bool adds : {false, true}) {
    for (const auto& [made, turn, start, turns] : repeats) {
      const std::int64_t count =
          turns.count + (turns.column == Column::fixed ? 0 : shifts[static_cast<std::size_t>(turns.column)]);
      for (std::int64_t first = start; first < count; first += kAtOnce) {
        budget.poll();
        const std::vector ids(std::min(kAtOnce, count - first), id);
        fit.guards().test(ids, outcome, Guards::Counter{first, turn});
        for (std::size_t i = 0; i < ids.size(); ++i) {
          if (!outcome.passes(i) || !fit.find_shifts(outcome, i, own)) return false;
          if (adds) made->instances.append(cta, own);
        }
      }
    }
  }
  return true;
}

}  // namespace kerneq::exec
