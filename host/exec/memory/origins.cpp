#include "exec/memory/origins.h"

#include <array>

namespace kerneq::exec {
namespace {

/// Whether a cell would have very many nodes if the template's loops were unrolled. That is a guess.
bool has_long_loops(const Template& source) {
  constexpr double kMostNodesOfACell = 1 << 14;
  if (source.loops.empty()) return false;
  std::array<double, term::kDeepestLoop + 1> longest{};
  longest.fill(1);
  for (std::size_t loop = 0; loop < source.loops.size(); ++loop) {
    double& turns = longest.at(source.store.depth(term::LoopId(loop)));
    turns = std::max(turns, static_cast<double>(source.loops[loop].count));
  }
  double nodes = source.store.size();
  for (const double turns : longest) nodes *= turns;
  return nodes > kMostNodesOfACell * static_cast<double>(source.cells.size());
}

}  // namespace

Column Origins::column(std::size_t tensor, Drift drift) {
  return column_in_units(drift, byte_size(tensors_[tensor].type));
}

Column Origins::column_in_units(Drift drift, unsigned bytes) {
  drift = values_.drifts().between_instances(drift);
  if (drift == Drift::none) return Column::fixed;
  const auto [known, is_new] = drift_columns_.try_emplace({drift, bytes}, Column(columns_.size()));
  if (is_new) {
    values_.drifts().align(drift, bytes);
    columns_.push_back({drift, bytes});
  }
  return known->second;
}

term::StreamId Origins::stream(std::size_t tensor, Column column) {
  const auto [known, is_new] = streams_.try_emplace({tensor, column});
  if (is_new) known->second = made_.add_stream(tensor, column);
  return known->second;
}

term::StreamId Origins::stream(std::size_t tensor, Drift drift) {
  Drifts& drifts = values_.drifts();
  drift = drifts.between_instances(drift);
  absl::InlinedVector<term::Step, 2> steps;
  const Drift start = drifts.without_turns(drift, [&](const atom::Turn& turn, std::int64_t bytes) {
    if (turn.use == atom::Turn::Use::steps) steps.push_back({turn.loop, bytes / byte_size(tensors_[tensor].type)});
    return turn.use == atom::Turn::Use::steps;
  });
  term::StreamId found = stream(tensor, column(tensor, start));
  for (const term::Step& step : steps) found = made_.store.stepped(found, step);
  stream_drifts_[found] = drift;
  return found;
}

term::TermId Origins::outcome(Drift change, bool holds) {
  const auto [known, is_new] = outcomes_.try_emplace(change);
  if (is_new) {
    term::Store& store = made_.store;
    const term::TermId changes = store.variable(stream(store.tensors().size() - 1, column_of_count(change)), 0);
    const term::TermId stays = store.make(term::Op::word_equal, changes, store.word(store.width(changes), 0));
    known->second = holds ? stays : store.negation(stays);
  }
  return known->second;
}

Column Origins::linked_column(Column reading, const Template& source, Column written) {
  if (reading == Column::fixed || written == Column::fixed) return Column::fixed;
  std::vector<Fit::Link>& links = links_[{reading, &source}];
  if (const auto known = std::ranges::find(links, written, &Fit::Link::written); known != links.end())
    return known->own;
  links.push_back({written, Column(columns_.size())});
  columns_.emplace_back();
  return links.back().own;
}

term::TermId Origins::origin(const Span& span, Column reading, term::StreamId from) {
  const Column written = span.source->column(from);
  const Column own = linked_column(reading, *span.source, written);
  return made_.store.variable(stream(span.source->store.tensor_index(from), own), span.shift(written));
}

std::optional<term::TermId> Origins::reference(const Span& span, Column reading, term::TermId value) {
  constexpr std::uint32_t kMostGenerations = 8;
  const Template& source = *span.source;
  if (source.generation < kMostGenerations || source.launch >= made_.launch || !source.turn_columns.empty() ||
      source.is_composite || made_.store.arithmetic() != term::Arithmetic::exact ||
      !referable_.try_emplace(&source, source.store).first->second(value))
    return std::nullopt;
  term::Reference made{&source.store, value};
  for (std::size_t from = source.store.tensors().size(); from < source.store.stream_count(); ++from)
    made.origins.push_back(origin(span, reading, term::StreamId(from)));
  for (const Template::Turns& loop : source.loops) made.turns.push_back(loop.count);
  return made.in(made_.store);
}

term::Copier Origins::copier(const Span& span, Column reading) {
  const auto origin = std::bind_front(&Origins::origin, this, span, reading);
  const auto keep = [this, span, reading](term::LoopId loop) {
    const Column written = span.source->loops[static_cast<std::size_t>(loop)].column;
    return made_.add_loop(span.source->store.depth(loop),
                          {span.turns(loop), linked_column(reading, *span.source, written)});
  };
  // A loop that is unrolled would have to be as long in every instance, and one over writers is not shared by cells.
  const Template& source = *span.source;
  if (!source.turn_columns.empty() || source.is_composite || has_long_loops(source))
    return {source.store, made_.store, origin, term::Copier::Keep{keep}};
  return {source.store, made_.store, origin, std::bind_front(&Span::turns, span)};
}

Cell Origins::copy(const Span& span, std::int64_t element, Column reading) {
  std::unique_ptr<term::Copier>& copier = copiers_[{span.source, span.instance.series, span.instance.index, reading}];
  if (!copier) {
    copier = std::make_unique<term::Copier>(this->copier(span, reading));
    copier->keep_references();
  }
  Cell cell = span.cell(element);
  const std::optional<term::TermId> referred = reference(span, reading, cell.value);
  cell.value = referred ? *referred : copier->copy(cell.value);
  made_.has_references |= referred || span.source->has_references;
  if (!referred && !cell.value.is_variable() && made_.store.constant_arms(cell.value) != 1)
    made_.generation = std::max(made_.generation, span.source->generation + 1);
  cell.written = copier->copy(cell.written);
  return cell;
}

Cell Origins::cell(std::size_t tensor, std::int64_t element, Drift drift) {
  const Span span = contents_[tensor].at(element);
  if (span.source == nullptr && tensors_[tensor].values.size() > 1) values_.drifts().pin(drift);
  const Cell found = cell(tensor, span, element, column(tensor, drift));
  return filter ? filter(tensor, element, found) : found;
}

Cell Origins::cell(std::size_t tensor, const Span& span, std::int64_t element, Column reading) {
  if (span.source != nullptr) return copy(span, element, reading);
  const Tensor& declared = tensors_[tensor];
  return initial_cell(made_.store, declared, tensor, element,
                      [&](std::size_t of) { return made_.store.variable(stream(of, reading), element); });
}

void Origins::depend_on(const Range& range) {
  if (range.column == Column::fixed || contents_[range.tensor].pristine()) return;
  Fit::Dependency dependency{range, &contents_[range.tensor]};
  Contents::Cursor cursor(contents_[range.tensor], range.begin);
  for (std::int64_t at = range.begin, end = at + range.length; at < end; at = dependency.found.back().end) {
    const Span span = cursor.at(at);
    dependency.found.push_back(span.clipped(at, std::min(end, span.end)));
  }
  dependencies_.push_back(std::move(dependency));
}

void Origins::depend_on(const Range& range, std::vector<Span> found) {
  if (range.column != Column::fixed && !contents_[range.tensor].pristine())
    dependencies_.push_back({range, &contents_[range.tensor], std::move(found)});
}

}  // namespace kerneq::exec
