#include "reduce/suspects.h"

#include <absl/container/flat_hash_set.h>

#include "base/strides.h"

namespace kerneq::reduce {
namespace {

using exec::Instance;

bool is_marked(const exec::Cell& cell) { return cell.value.has(term::TermId::kMarked); }

class Search {
 public:
  Search(const ProgramShapes& shapes, std::optional<std::size_t> fixed, const Budget& budget)
      : shapes_(shapes), budget_(budget), alignment_(shapes.program().inputs().size(), fixed) {}

  void add_obligations(const exec::Template& source) {
    const Shapes& shapes = shapes_[source];
    for (std::uint32_t series = 0; series < source.instances.series_count(); ++series) {
      for (Instance each{series, 0}; each.index < source.instances.length(series); ++each.index) {
        budget_.poll();
        const auto streams = [&](std::optional<Instance> of) {
          alignment_.note(&source);
          shapes.add_all_streams(alignment_, of);
        };
        if (!is_new([&] { streams(each); })) continue;
        const auto instance = stand_in(each, streams);
        for (std::size_t i = 0; i < source.obligations.size(); ++i) {
          if (!is_new([&] { shapes.add_obligation(alignment_, i, instance); })) continue;
          found.push_back({.source = &source,
                           .instance = instance,
                           .value = source.obligations[i].term,
                           .use = source.obligations[i].use});
        }
      }
    }
  }

  void add_cells(std::size_t tensor, const absl::flat_hash_set<const exec::Template*>& marked) {
    exec::Contents::Cursor cursor(shapes_.program().contents(tensor), 0);
    for (std::int64_t at = 0, end = storage_size(shapes_.program().tensors()[tensor]); at < end;) {
      budget_.poll();
      const exec::Span span = cursor.at(at);
      if (marked.contains(span.source)) add_span(tensor, span);
      at = span.end;
    }
  }

  std::vector<Suspect> found;

 private:
  template <class Describe>
  Name key(Describe describe) {
    alignment_.clear();
    describe();
    return keys_.of(alignment_.key());
  }
  template <class Describe>
  bool is_new(Describe describe) {
    return seen_.insert(key(describe)).second;
  }
  /// The CTA that was run, if it is a renaming of this instance.
  template <class Streams>
  std::optional<Instance> stand_in(Instance instance, Streams streams) {
    const Name own = key([&] { streams(instance); });
    return own == key([&] { streams(std::nullopt); }) ? std::nullopt : std::optional(instance);
  }

  void add_span(std::size_t tensor, const exec::Span& span) {
    const Shapes& shapes = shapes_[*span.source];
    const auto streams = [&](std::optional<Instance> of) {
      alignment_.note(&span.cell(span.begin));
      alignment_.note(span.end - span.begin);
      shapes.add_piece(alignment_, *span.piece, of);
    };
    if (!is_new([&] { streams(span.instance); })) return;
    const auto instance = stand_in(span.instance, streams);
    for (std::int64_t element = span.begin; element < span.end; ++element) {
      const exec::Cell& cell = span.cell(element);
      const std::size_t index = span.cell_index(element);
      if (!is_marked(cell) || !is_new([&] { shapes.add_cell(alignment_, index, instance); })) continue;
      const std::int64_t name =
          instance ? element : span.piece->begin + static_cast<std::int64_t>(index - span.piece->first_cell);
      found.push_back({span.source, instance, cell.value, cell.written, std::nullopt, CellName{tensor, name}});
    }
  }

  const ProgramShapes& shapes_;
  const Budget& budget_;
  exec::Alignment alignment_;
  Names keys_;
  absl::flat_hash_set<Name> seen_;
};

}  // namespace

term::TermId Suspect::expand(Instantiation& instantiation, term::Store& store) const {
  const term::TermId term = instantiation.term(*source, instance, value);
  if (counts == term::kTrue) return term;
  const term::TermId nothing = term.sort() == term::Sort::real ? term::kZero : store.word(store.width(term), 0);
  return store.select(instantiation.term(*source, instance, counts), term, nothing);
}

std::vector<Suspect> find_suspects(const ProgramShapes& shapes, std::optional<std::size_t> fixed,
                                   const Budget& budget) {
  const exec::Program& program = shapes.program();
  Search search(shapes, fixed, budget);
  absl::flat_hash_set<const exec::Template*> marked;
  for (const auto& source : program.templates()) {
    if (!source->obligations.empty()) search.add_obligations(*source);
    for (const exec::Piece& piece : source->pieces) {
      if (std::ranges::any_of(std::span(source->cells).subspan(piece.first_cell, piece.length), is_marked))
        marked.insert(source.get());
    }
  }
  if (marked.empty() || program.state() == exec::Program::State::stopped) return std::move(search.found);
  for (std::size_t tensor = 0; tensor < program.inputs().size(); ++tensor) {
    if (is_compared(program.inputs()[tensor])) search.add_cells(tensor, marked);
  }
  return std::move(search.found);
}

}  // namespace kerneq::reduce
