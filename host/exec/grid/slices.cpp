#include "exec/grid/slices.h"

#include <algorithm>
#include <limits>

#include "term/copy.h"
#include "term/ops.h"
#include "term/walk.h"

namespace kerneq::exec {
namespace {

using term::TermId;

bool is_outcome(const term::Store& store, TermId term) {
  return term.is_variable() && store.tensor_index(term.stream()) == store.tensors().size() - 1;
}

/// The first and the last of the open comparisons under a node.
using Extent = std::pair<std::uint32_t, std::uint32_t>;
constexpr Extent kNoComparison{std::numeric_limits<std::uint32_t>::max(), 0};

/// Cells go together if they move with one column, and seem to turn on the same comparisons.
std::vector<std::vector<Piece>> cut(const Template& whole, const Budget& budget) {
  const term::Store& store = whole.store;
  std::vector<Extent> extents(store.size(), kNoComparison);
  for (std::uint32_t i = 0; i < store.size(); ++i) {
    budget.poll();
    const TermId node = TermId::node(term::Sort::real, i);
    if (store.op(node) == term::Op::word_equal && is_outcome(store, store.left(node))) extents[i] = {i, i};
    term::for_each_node_operand(store, node, [&](TermId operand) {
      const auto [first, last] = extents[operand.index()];
      extents[i] = {std::min(extents[i].first, first), std::max(extents[i].second, last)};
    });
  }

  std::vector<std::vector<Piece>> slices;
  absl::flat_hash_map<std::tuple<std::uint32_t, Column, Extent>, std::size_t> numbers;
  for (const Piece& piece : whole.pieces) {
    for (std::int64_t i = 0; i < piece.length; ++i) {
      const Piece one{{piece.tensor, piece.column, piece.begin + i, 1}, piece.first_cell + i};
      const TermId value = whole.cells[one.first_cell].value;
      const Extent extent = value.is_variable() ? kNoComparison : extents[value.index()];
      const auto [number, is_new] = numbers.try_emplace({one.tensor, one.column, extent}, slices.size());
      std::vector<Piece>& slice = is_new ? slices.emplace_back() : slices[number->second];
      if (i > 0 && !is_new && slice.back().begin + slice.back().length == one.begin) {
        ++slice.back().length;
      } else {
        slice.push_back(one);
      }
    }
  }
  return slices;
}

}  // namespace

std::shared_ptr<const std::vector<Tensor>> Slices::with_outcomes(std::span<const Tensor> inputs) {
  auto tensors = std::make_shared<std::vector<Tensor>>(inputs.begin(), inputs.end());
  tensors->push_back({"(outcomes)", Type::u8, {1}});
  return tensors;
}

bool Slices::can_cut(const Template& whole) {
  const auto is_plain = [](const Piece& piece) {
    return piece.update == Update{} && piece.history == History::single && !piece.conditional && !piece.also_read &&
           !piece.partial;
  };
  const auto is_marked = [](const Cell& cell) { return cell.value.has(TermId::kMarked); };
  return whole.reads.empty() && whole.scatters.empty() && whole.gathers.empty() && whole.obligations.empty() &&
         whole.loops.empty() && std::ranges::all_of(whole.pieces, is_plain) &&
         std::ranges::none_of(whole.cells, is_marked);
}

Slices::Slices(Template& whole, std::span<const Tensor> inputs, const Budget& budget)
    : whole_(whole), inputs_(inputs), budget_(budget) {
  for (const std::vector<Piece>& pieces : cut(whole, budget)) {
    budget.poll();
    const auto [words, bases] = spell(whole.store, whole.cells, pieces);
    const auto [known, is_new] = kinds_.try_emplace(words, Kind{pieces, bases});
    Slice& slice = slices_.emplace_back(Slice{&known->second});
    for (const TermId base : bases) {
      if (is_new && is_outcome(whole.store, base)) slice.kind->outcomes.push_back(slice.positions.size());
      slice.positions.push_back({base.offset(), whole.column(base.stream())});
    }
    slice.positions.push_back({pieces.front().begin, pieces.front().column});
  }
  // Its store stays, for the survey of what the CTA computed.
  cells_ = std::exchange(whole.cells, {});
  whole.pieces.clear();
  whole.streams.clear();
  whole.instances = Instances();
}

Slices::Spelling Slices::spell(const term::Store& store, std::span<const Cell> cells, std::span<const Piece> pieces) {
  enum Word : std::int8_t { kPiece = -8, kCell, kNode, kRun, kStrided, kVector, kNewStream, kVariable };
  Spelling spelling;
  const auto say = [&](auto... words) { (spelling.words.push_back(static_cast<std::int64_t>(words)), ...); };
  absl::flat_hash_map<std::uint32_t, std::size_t> nodes;
  absl::flat_hash_map<term::StreamId, std::size_t> streams;
  const auto mention = [&](TermId term) {
    if (!term.is_variable()) return say(nodes.at(term.index()));
    const auto [number, is_new] = streams.try_emplace(term.stream(), streams.size());
    if (!is_new) return say(kVariable, number->second, term.offset() - spelling.bases[number->second].offset());
    spelling.bases.push_back(term);
    say(kNewStream, store.tensor_index(term.stream()));
  };
  // Many sums share a side of a run, such as a pixel's patch.
  absl::flat_hash_map<std::tuple<TermId, std::int32_t, std::uint32_t>, std::size_t> vectors;
  const auto mention_side = [&](TermId first, std::int32_t step, std::uint32_t count) {
    if (first.is_variable() || step == 0 || count == 1) {
      say(kStrided, count > 1 ? step : 0);
      return mention(first);
    }
    const auto [number, is_new] = vectors.try_emplace({first, step, count}, vectors.size());
    say(kVector, number->second);
    for (std::int64_t i = 0; is_new && i < count; ++i) mention(first.advanced(step * i));
  };
  const auto define = [&](TermId node) {
    const term::Op op = store.op(node);
    say(kNode, store.signature(node));
    if (op != term::Op::sum && term::operator_of(op).arity == 0) say(store.payload(node));
    std::ranges::for_each(store.operands(node), mention);
    for (const term::Run& run : op == term::Op::sum ? store.runs(node) : std::span<const term::Run>()) {
      say(kRun, run.count);
      mention_side(run.left, run.left_step, run.count);
      mention_side(run.right, run.right_step, run.count);
    }
    nodes.emplace(node.index(), nodes.size());
  };
  const auto is_defined = [&](TermId node) { return nodes.contains(node.index()); };
  const auto is_mentioned = [&](TermId first, std::int32_t step, std::uint32_t count) {
    return vectors.contains(std::tuple(first, step, count));
  };
  for (const Piece& piece : pieces) {
    say(kPiece, piece.tensor, piece.begin - pieces.front().begin);
    for (const Cell& cell : cells.subspan(piece.first_cell, piece.length)) {
      term::walk(store, cell.value, is_defined, define, is_mentioned);
      say(kCell, cell.site.location);
      mention(cell.value);
    }
  }
  return spelling;
}

Slices::Variant Slices::specialise(const Kind& kind, std::span<const std::int64_t> positions, std::uint64_t cta) {
  // Column 1 is that of the pieces, and each stream has a later one.
  constexpr Column kOfPieces{1};
  std::vector<std::size_t> sources{0, kind.bases.size()};
  auto made = std::make_unique<Template>(inputs_);
  term::Store& store = made->store;
  term::Copier copier(whole_.store, store, [&](term::StreamId from) {
    const auto base = std::ranges::find(kind.bases, from, &TermId::stream);
    const std::int64_t position = positions[base - kind.bases.begin()];
    if (is_outcome(whole_.store, *base)) return store.word(whole_.store.width(*base), position != 0 ? 1 : 0);
    const term::StreamId own = made->add_stream(whole_.store.tensor_index(from), Column(sources.size()));
    sources.push_back(base - kind.bases.begin());
    return store.variable(own, position - base->offset());
  });
  for (const Piece& piece : kind.pieces) {
    const std::int64_t begin = positions.back() + piece.begin - kind.pieces.front().begin;
    made->pieces.push_back({{piece.tensor, kOfPieces, begin, piece.length}, made->cells.size()});
    for (Cell cell : std::span(cells_).subspan(piece.first_cell, piece.length)) {
      budget_.poll();
      cell.value = copier.copy(cell.value);
      made->cells.push_back(cell);
    }
  }
  made->launch = whole_.launch;
  made->cta = cta;
  made->instances = Instances(sources.size());
  made->finish();

  const auto [words, bases] = spell(store, made->cells, made->pieces);
  const auto [known, is_new] = known_.try_emplace(words, made.get(), bases);
  const auto& [same, its_bases] = known->second;
  Variant variant{same, std::vector<Variant::Shift>(same->instances.columns())};
  variant.shifts[static_cast<std::size_t>(kOfPieces)] = {kind.bases.size(), -same->pieces.front().begin};
  for (std::size_t i = 0; i < bases.size(); ++i) {
    const std::size_t source = sources[static_cast<std::size_t>(made->column(bases[i].stream()))];
    variant.shifts[static_cast<std::size_t>(same->column(its_bases[i].stream()))] = {
        source, bases[i].offset() - its_bases[i].offset() - positions[source]};
  }
  if (is_new) templates.push_back(std::move(made));
  return variant;
}

void Slices::add(std::uint64_t cta, std::span<const std::int64_t> shifts) {
  std::vector<std::int64_t> positions;
  std::vector<bool> changes;
  std::vector<std::int64_t> own_shifts;
  for (const Slice& slice : slices_) {
    budget_.poll();
    positions.clear();
    for (const auto& [here, column] : slice.positions)
      positions.push_back(here + (column == Column::fixed ? 0 : shifts[static_cast<std::size_t>(column)]));
    changes.clear();
    for (const std::size_t outcome : slice.kind->outcomes) changes.push_back(positions[outcome] != 0);
    Variant& variant = slice.kind->variants[changes];
    if (variant.made == nullptr) variant = specialise(*slice.kind, positions, cta);
    own_shifts.clear();
    for (const auto& [position, constant] : variant.shifts)
      own_shifts.push_back(position ? positions[*position] + constant : 0);
    variant.made->instances.append(cta, own_shifts);
  }
}

}  // namespace kerneq::exec
