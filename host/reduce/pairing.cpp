#include "reduce/pairing.h"

#include "base/strides.h"
#include "term/marks.h"

namespace kerneq::reduce {

using exec::Span;

/// Calls `visit(reference, candidate, key)` on each stretch that a program wrote, until it returns false.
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
  for (std::int64_t at = 0, end = storage_size(tensors_[tensor]); at < end;) {
    budget_.poll();
    Span reference = sides[0].cursor.at(at);
    Span candidate = sides[1].cursor.at(at);
    at = reference.end = candidate.end = std::min(reference.end, candidate.end);
    if (reference.source == nullptr && candidate.source == nullptr) continue;
    alignment.clear();
    alignment.note(merge_ ? reference.end - reference.begin : reference.begin);
    describe(sides[0], reference);
    describe(sides[1], candidate);
    if (!visit(reference, candidate, alignment.key())) return;
  }
}

Pairing::Pairing(const ProgramShapes& reference, const ProgramShapes& candidate, bool merge, const Budget& budget)
    : reference_(reference),
      candidate_(candidate),
      tensors_(reference.program().inputs()),
      merge_(merge),
      budget_(budget) {
  Names keys;
  for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
    if (!is_compared(tensors_[tensor])) continue;
    for_each_stretch(tensor, [&](const Span& left, const Span& right, const exec::Alignment::Key& key) {
      auto known = stretches_.find(key);
      if (known == stretches_.end()) known = stretches_.emplace(key, classify(tensor, left, right, keys)).first;
      ++known->second.repeats;
      return true;
    });
  }
  for (const auto& [key, stretch] : stretches_) {
    for (const std::uint32_t number : stretch.classes) classes_[number].cells += stretch.repeats;
  }
}

Pairing::Stretch Pairing::classify(std::size_t tensor, const Span& reference, const Span& candidate, Names& keys) {
  exec::Alignment alignment(tensors_.size());
  const Shapes* reference_shapes = reference.source != nullptr ? &reference_[*reference.source] : nullptr;
  const Shapes* candidate_shapes = candidate.source != nullptr ? &candidate_[*candidate.source] : nullptr;
  Stretch stretch;
  for (std::int64_t element = reference.begin; element < reference.end; ++element) {
    budget_.poll();
    alignment.clear();
    alignment.note(&tensors_[tensor]);
    if (!merge_) alignment.note(element);
    for (const auto& [shapes, span] : {std::pair{reference_shapes, &reference}, {candidate_shapes, &candidate}}) {
      if (shapes != nullptr) shapes->add_cell(alignment, span->cell_index(element), span->instance);
      if (shapes == nullptr) alignment.add_initial(tensors_[tensor], tensor, element);
    }
    const auto [known, is_new] = class_numbers_.try_emplace(keys.of(alignment.key()), classes_.size());
    if (is_new)
      classes_.push_back({tensor, reference.clipped(element, element + 1), candidate.clipped(element, element + 1)});
    stretch.classes.push_back(known->second);
  }
  return stretch;
}

Batch Pairing::load(std::span<const std::size_t> indices) const {
  Batch batch{std::make_unique<term::Store>(tensors_)};
  term::Store& store = *batch.store;
  Instantiation instantiation(store);
  term::Marks marks(store);
  const auto final_value = [&](std::size_t tensor, const Span& span) {
    const exec::Cell cell = instantiation.cell(tensor, span);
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
    const term::TermId reference = final_value(cells.tensor, cells.reference);
    batch.pairs.push_back({reference, final_value(cells.tensor, cells.candidate)});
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
  for_each_stretch(tensor, [&](const Span& span, const Span& /*candidate*/, const exec::Alignment::Key& key) {
    const auto [found, is_new] = known.try_emplace(key);
    Ranges& ranges = found->second;
    const std::span<const std::uint32_t> classes =
        is_new ? stretches_.at(key).classes : std::span<const std::uint32_t>();
    for (std::int64_t i = 0; i < std::ssize(classes); ++i) {
      if (!chosen[classes[i]]) continue;
      if (ranges.empty() || ranges.back().second != i) ranges.emplace_back(i, i);
      ++ranges.back().second;
    }
    return std::ranges::all_of(
        ranges, [&](const auto& range) { return visit(span.begin + range.first, span.begin + range.second); });
  });
}

}  // namespace kerneq::reduce
