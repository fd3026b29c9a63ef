#include "reduce/pairing.h"

#include "base/strides.h"
#include "term/marks.h"

namespace kerneq::reduce {

using exec::Span;

namespace {

/// Stretches with one key that lie end to end, and the anchors of the positions of the first and the last.
struct Repetition {
  std::int64_t count = 1;
  std::int64_t first = 0;
  std::int64_t last = 0;
};

}  // namespace

/// Calls `visit(reference, candidate, key, repeats)` on each stretch that a program wrote, until it returns false.
template <class Visit>
void Pairing::for_each_stretch(std::size_t tensor, Visit visit) const {
  struct Side {
    const ProgramShapes& all;
    exec::Contents::Cursor cursor;
    const exec::Template* source = nullptr;
    const Shapes* shapes = nullptr;
  };
  std::array sides{Side{reference_, {reference_.program().contents(tensor), 0}},
                   Side{candidate_, {candidate_.program().contents(tensor), 0}}};
  exec::Alignment alignment(tensors_.size());
  const auto describe = [&](Side& side, const Span& span) {
    if (span.source == nullptr) return alignment.add_initial(tensors_[tensor], tensor, span.begin);
    if (std::exchange(side.source, span.source) != span.source) side.shapes = &side.all[*span.source];
    alignment.note(&span.cell(span.begin));
    side.shapes->add_piece(alignment, *span.piece, span.instance);
  };
  const auto stretch_at = [&](std::int64_t at) {
    std::array spans{sides[0].cursor.at(at), sides[1].cursor.at(at)};
    // A series of single cells is taken whole, as far as the other side's piece goes. Its first two tell the rest.
    const std::size_t shorter = spans[1].end < spans[0].end ? 1 : 0;
    const bool is_series = merge_ && spans[shorter].end == at + 1 && spans[1 - shorter].source != nullptr;
    const std::int64_t more = is_series ? sides[shorter].cursor.instances_after(spans[shorter]) : 0;
    const std::int64_t end = std::min(spans[shorter].end + more, spans[1 - shorter].end);
    alignment.clear();
    alignment.note(merge_ ? end - at : at);
    if (spans[0].source != nullptr || spans[1].source != nullptr) {
      describe(sides[0], spans[0]);
      describe(sides[1], spans[1]);
    }
    if (end > spans[shorter].end) describe(sides[shorter], sides[shorter].cursor.at(at + 1));
    spans[0].end = spans[1].end = end;
    return spans;
  };
  exec::Alignment::Key key;
  for (std::int64_t at = 0, end = storage_size(tensors_[tensor]); at < end;) {
    budget_.poll();
    const auto [reference, candidate] = stretch_at(at);
    at = reference.end;
    if (reference.source == nullptr && candidate.source == nullptr) continue;
    key = alignment.key();
    const auto anchor = [&] { return position_tensor_ ? alignment.anchor(*position_tensor_) : 0; };
    const std::int64_t first = anchor();
    if (const auto found = moving_.empty() ? moving_.end() : moving_.find(key); found != moving_.end()) {
      key.push_back(regions_.value().key({first + found->second.low, first + found->second.high}));
      if (!visit(reference, candidate, key, Repetition{1, first, first})) return;
      continue;
    }
    // Along two series a key is linear, so one that is the same twice stays so.
    std::int64_t more =
        std::min(sides[0].cursor.instances_after(reference), sides[1].cursor.instances_after(candidate));
    if (more > 0) stretch_at(at);
    if (alignment.key() != key) more = 0;
    at += more * (reference.end - reference.begin);
    if (!visit(reference, candidate, key, Repetition{1 + more, first, first + more * (anchor() - first)})) return;
  }
}

Pairing::Pairing(const ProgramShapes& reference, const ProgramShapes& candidate, bool merge, const Budget& budget,
                 Positions wanted)
    : reference_(reference),
      candidate_(candidate),
      tensors_(reference.program().inputs()),
      merge_(merge),
      budget_(budget) {
  make_classes();
  find_regions();
  while (positions_ < wanted) refine();
}

void Pairing::find_regions() {
  std::vector<std::size_t> moving;
  for (std::size_t i = 0; i < classes_.size(); ++i) {
    if (classes_[i].positions.low < classes_[i].positions.high) moving.push_back(i);
  }
  if (!moving.empty()) regions_.emplace();
  for (std::span rest(moving); !rest.empty();) {
    const Batch batch = load(rest);
    std::vector<std::int64_t> anchors;
    std::int64_t most = 0;
    for (const std::size_t index : rest.first(batch.pairs.size())) {
      anchors.push_back(classes_[index].first_position);
      most = std::max(most, classes_[index].positions.high - classes_[index].positions.low);
    }
    regions_->add(batch, anchors, budget_);
    cost_of_each_position_ += static_cast<double>(batch.store->weight()) * static_cast<double>(most);
    rest = rest.subspan(batch.pairs.size());
  }
  if (regions_ && regions_->are_exact()) refine();
  if (!regions_) positions_ = Positions::exact;
}

void Pairing::refine() {
  constexpr double kAffordable = 2e6;
  Regions& regions = regions_.value();
  if (!regions.are_exact() && (positions_ == Positions::sampled || cost_of_each_position_ <= kAffordable))
    regions.separate();
  for (const auto& [key, stretch] : stretches_) {
    if (positions_ == Positions::free && stretch.anchors.low < stretch.anchors.high && !stretch.positions.empty())
      moving_.emplace(key, stretch.positions);
  }
  positions_ = regions.are_exact() ? Positions::exact : Positions::sampled;
  make_classes();
}

void Pairing::make_classes() {
  classes_.clear();
  class_numbers_.clear();
  stretches_.clear();
  Names keys;
  for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
    if (!is_compared(tensors_[tensor])) continue;
    for_each_stretch(
        tensor, [&](const Span& left, const Span& right, const exec::Alignment::Key& key, const Repetition& repeats) {
          auto known = stretches_.find(key);
          if (known == stretches_.end())
            known = stretches_.emplace(key, classify(tensor, left, right, keys, repeats.first)).first;
          known->second.repeats += repeats.count;
          known->second.anchors.include(repeats.first);
          known->second.anchors.include(repeats.last);
          return true;
        });
  }
  for (const auto& [key, stretch] : stretches_) {
    for (const std::uint32_t number : stretch.classes) {
      CellClass& cells = classes_[number];
      cells.cells += stretch.repeats;
      if (!cells.positions.empty())
        cells.positions.include(cells.first_position + stretch.anchors.high - stretch.anchors.low);
    }
  }
}

Pairing::Stretch Pairing::classify(std::size_t tensor, const Span& left, const Span& right, Names& keys,
                                   std::int64_t anchor) {
  exec::Alignment alignment(tensors_.size());
  const Shapes* reference_shapes = left.source != nullptr ? &reference_[*left.source] : nullptr;
  const Shapes* candidate_shapes = right.source != nullptr ? &candidate_[*right.source] : nullptr;
  const auto part = [](const Span& whole, std::int64_t element) {
    const bool is_series = whole.source != nullptr && whole.piece->length == 1;
    return is_series ? exec::Band::of(whole).span_at(element) : whole;
  };
  Stretch stretch;
  for (std::int64_t element = left.begin; element < left.end; ++element) {
    budget_.poll();
    const Span reference = part(left, element);
    const Span candidate = part(right, element);
    alignment.clear();
    alignment.note(&tensors_[tensor]);
    if (!merge_) alignment.note(element);
    for (const auto& [shapes, span] : {std::pair{reference_shapes, &reference}, {candidate_shapes, &candidate}}) {
      if (shapes != nullptr) shapes->add_cell(alignment, span->cell_index(element), span->instance);
      if (shapes == nullptr) alignment.add_initial(tensors_[tensor], tensor, element);
    }
    const bool has_position = position_tensor_ && alignment.has(*position_tensor_);
    const std::int64_t position = has_position ? alignment.anchor(*position_tensor_) : 0;
    if (has_position && regions_) alignment.note(regions_->key({position, position}));
    const auto [known, is_new] = class_numbers_.try_emplace(keys.of(alignment.key()), classes_.size());
    if (is_new)
      classes_.push_back(
          {tensor, reference.clipped(element, element + 1), candidate.clipped(element, element + 1), 0, {}, position});
    if (has_position) {
      classes_[known->second].positions.include(position);
      stretch.positions.include(position - anchor);
    }
    stretch.classes.push_back(known->second);
  }
  return stretch;
}

Batch Pairing::load(std::span<const std::size_t> indices) const {
  Batch batch{std::make_unique<term::Store>(tensors_)};
  term::Store& store = *batch.store;
  Instantiation instantiation(store);
  Instantiation anywhere(store, true);
  term::Marks marks(store);
  const auto final_value = [&](const CellClass& cells, const Span& span) {
    const bool is_free = positions_ == Positions::free && cells.positions.low < cells.positions.high;
    const exec::Cell cell = (is_free ? anywhere : instantiation).cell(cells.tensor, span);
    const term::TermId value = store.exact(marks.clean(cell.value));
    return store.select(cell.written, value,
                        value.sort() == term::Sort::real ? term::kZero : store.word(store.width(value), 0));
  };
  // A class that adds little shares the batch's cone, which another batch would have to expand again.
  constexpr std::size_t kShared = 64;
  for (std::size_t next = 0, grown = 0;
       next < indices.size() && !(instantiation.is_full() && (grown > kShared || next >= kMostInABatch)); ++next) {
    budget_.poll();
    const std::size_t before = store.weight();
    const CellClass& cells = classes_[indices[next]];
    const term::TermId reference = final_value(cells, cells.reference);
    batch.pairs.push_back({reference, final_value(cells, cells.candidate)});
    grown = next == 0 ? 0 : store.weight() - before;
  }
  return batch;
}

std::vector<Family> Pairing::families(std::span<const std::size_t> indices, double least) const {
  std::vector<const CellClass*> chosen;
  chosen.reserve(indices.size());
  for (const std::size_t index : indices) chosen.push_back(&classes_[index]);
  return families_of(chosen, least, budget_);
}

void Pairing::for_each_range(std::size_t tensor, const std::vector<bool>& chosen,
                             const std::function<bool(std::int64_t, std::int64_t)>& visit) const {
  using Ranges = std::vector<std::pair<std::int64_t, std::int64_t>>;
  absl::flat_hash_map<exec::Alignment::Key, Ranges> known;
  for_each_stretch(tensor, [&](const Span& span, const Span& /*candidate*/, const exec::Alignment::Key& key,
                               const Repetition& repeats) {
    const auto [found, is_new] = known.try_emplace(key);
    Ranges& ranges = found->second;
    const std::span<const std::uint32_t> classes =
        is_new ? stretches_.at(key).classes : std::span<const std::uint32_t>();
    for (std::int64_t i = 0; i < std::ssize(classes); ++i) {
      if (!chosen[classes[i]]) continue;
      if (ranges.empty() || ranges.back().second != i) ranges.emplace_back(i, i);
      ++ranges.back().second;
    }
    for (std::int64_t i = 0; i < repeats.count && !ranges.empty(); ++i) {
      const std::int64_t start = span.begin + i * (span.end - span.begin);
      for (const auto& [first, last] : ranges) {
        if (!visit(start + first, start + last)) return false;
      }
    }
    return true;
  });
}

}  // namespace kerneq::reduce
