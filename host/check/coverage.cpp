#include "check/coverage.h"

#include <absl/container/flat_hash_set.h>

#include "base/strides.h"
#include "discrete/survey.h"

namespace kerneq {
namespace {

/// The first position from this one on that is in no gap.
std::int64_t next_element(const Storage& storage, std::int64_t position) {
  std::int64_t within = position;
  for (const auto& [stride, span] : storage.periods) {
    within %= stride;
    if (within >= span) return position + stride - within;
  }
  return position;
}

std::optional<std::int64_t> first_never_written(const Tensor& tensor, const exec::Contents& contents) {
  const Storage storage(tensor);
  std::int64_t next = 0;
  for (const auto& [end, band] : contents.bands()) {
    if (next < band.begin) break;
    next = std::max(next, next_element(storage, band.end));
  }
  return next < storage_size(tensor) ? std::optional(next) : std::nullopt;
}

bool is_conditional(const exec::Cell& cell) { return cell.written != term::kTrue; }

bool has_conditional_cell(const exec::Band& band) {
  return std::ranges::any_of(std::span(band.source->cells).subspan(band.piece->first_cell, band.piece->length),
                             is_conditional);
}

class ConditionalCells {
 public:
  ConditionalCells(const reduce::ProgramShapes& shapes, std::optional<std::size_t> fixed, const Budget& budget)
      : shapes_(shapes), budget_(budget), alignment_(shapes.program().inputs().size(), fixed) {}

  void add(std::size_t tensor, const exec::Band& band) {
    const auto [known, is_new] = has_any_.try_emplace(band.piece);
    if (is_new) known->second = has_conditional_cell(band);
    for (std::int64_t at = band.begin; known->second && at < band.end;) {
      budget_.poll();
      const exec::Span span = band.span_at(at);
      add(tensor, span);
      at = span.end;
    }
  }

  std::vector<Omission> found;

 private:
  void add(std::size_t tensor, const exec::Span& span) {
    const reduce::Shapes& shapes = shapes_[*span.source];
    alignment_.note(&span.cell(span.begin));
    alignment_.note(span.end - span.begin);
    shapes.add_piece(alignment_, *span.piece, span.instance);
    if (!is_first_of_class()) return;
    for (std::int64_t element = span.begin; element < span.end; ++element) {
      if (!is_conditional(span.cell(element))) continue;
      shapes.add_cell(alignment_, span.cell_index(element), span.instance);
      if (is_first_of_class()) found.push_back({tensor, span.clipped(element, element + 1)});
    }
  }

  /// Of what `alignment_` describes, which it then forgets.
  bool is_first_of_class() {
    const bool is_first = seen_.insert(alignment_.key()).second;
    alignment_.clear();
    return is_first;
  }

  const reduce::ProgramShapes& shapes_;
  const Budget& budget_;
  exec::Alignment alignment_;
  absl::flat_hash_map<const exec::Piece*, bool> has_any_;
  absl::flat_hash_set<exec::Alignment::Key> seen_;
};

}  // namespace

WrittenRows written_rows(const exec::Contents& contents) {
  absl::flat_hash_set<const exec::Piece*> seen;
  std::vector<std::pair<std::int64_t, std::int64_t>> runs{{0, 0}};
  for (const auto& [end, band] : contents.bands()) {
    if (seen.insert(band.piece).second && has_conditional_cell(band)) break;
    if (runs.back().second < band.begin) runs.emplace_back(band.begin, end);
    runs.back().second = end;
  }
  WrittenRows rows{.width = runs.front().second};
  for (const auto& [begin, end] : std::span(runs).subspan(1)) {
    if (rows.width == 0 || begin != rows.count * runs[1].first || end - begin < rows.width) break;
    rows = {rows.width, rows.count + 1, runs[1].first};
  }
  return rows;
}

std::vector<Omission> find_omissions(const reduce::ProgramShapes& shapes, std::optional<std::size_t> fixed,
                                     const Budget& budget) {
  const exec::Program& program = shapes.program();
  ConditionalCells conditional(shapes, fixed, budget);
  for (std::size_t i = 0; i < program.inputs().size(); ++i) {
    const Tensor& tensor = program.inputs()[i];
    if (!discrete::must_be_written(tensor)) continue;
    if (const auto element = first_never_written(tensor, program.contents(i))) return {{i, {*element, *element + 1}}};
    for (const auto& [end, band] : program.contents(i).bands()) conditional.add(i, band);
  }
  return std::move(conditional.found);
}

}  // namespace kerneq
