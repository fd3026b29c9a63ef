#include "exec/grid/repeats.h"

#include "term/copy.h"

namespace kerneq::exec {

std::unique_ptr<Template> split_off(Template& whole, absl::FunctionRef<bool(Column)> moving) {
  auto part = std::make_unique<Template>(whole.store.tensors());
  part->launch = whole.launch;
  part->cta = whole.cta;
  part->instances = Instances(whole.instances.columns());
  absl::flat_hash_map<term::StreamId, term::StreamId> streams;
  const auto origin = [&](term::StreamId from) {
    const auto [known, is_new] = streams.try_emplace(from);
    if (is_new) known->second = part->add_stream(whole.store.tensor_index(from), whole.column(from));
    return part->store.variable(known->second, 0);
  };
  const auto keep = [&](term::LoopId loop) {
    return part->add_loop(whole.store.depth(loop), whole.loops[static_cast<std::size_t>(loop)]);
  };
  term::Copier copier(whole.store, part->store, origin, term::Copier::Keep{keep});

  const std::vector<Cell> cells = std::exchange(whole.cells, {});
  for (Piece piece : std::exchange(whole.pieces, {})) {
    Template& home = moving(piece.column) ? *part : whole;
    const std::size_t first = std::exchange(piece.first_cell, home.cells.size());
    home.pieces.push_back(piece);
    for (Cell cell : std::span(cells).subspan(first, piece.length)) {
      if (&home != &whole) cell = {copier.copy(cell.value), copier.copy(cell.written), cell.site, cell.launch};
      home.cells.push_back(cell);
    }
  }
  for (const Range& read : std::exchange(whole.reads, {})) (moving(read.column) ? *part : whole).reads.push_back(read);
  part->finish();
  return part;
}

bool add_turns(std::span<const Repeat> repeats, const Fit& fit, std::uint64_t cta, const Dim3& id,
               std::span<const std::int64_t> shifts, const Budget& budget) {
  constexpr std::int64_t kAtOnce = 1024;
  Guards::Outcome outcome;
  std::vector<std::int64_t> own;
  // Nothing may be added until every turn is known to fit.
  for (const bool adds : {false, true}) {
    for (const auto& [made, turn, turns] : repeats) {
      const std::int64_t count =
          turns.count + (turns.column == Column::fixed ? 0 : shifts[static_cast<std::size_t>(turns.column)]);
      for (std::int64_t first = 0; first < count; first += kAtOnce) {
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
