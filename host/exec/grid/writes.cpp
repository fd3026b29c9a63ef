#include "exec/grid/writes.h"

namespace kerneq::exec {

void Writes::add(const Template& source, const Piece& piece, const Budget& budget) {
  const Instances& instances = source.instances;
  for (std::uint32_t series = 0; series < instances.series_count(); ++series) {
    const bool end_to_end = instances.step(series, piece.column) == piece.length;
    const std::uint32_t per_band = end_to_end ? instances.length(series) : 1;
    for (std::uint64_t index = 0; index < instances.length(series); index += per_band) {
      budget.poll();
      const auto first = static_cast<std::uint32_t>(index);
      const std::int64_t begin = piece.begin + instances.shift({series, first}, piece.column);
      bands_.push_back({begin, begin + per_band * piece.length, &source, &piece, series, begin - first * piece.length});
    }
  }
}

WritesByTensor::WritesByTensor(std::span<const Template* const> templates, const Budget& budget) {
  for (const Template* source : templates) {
    for (const Piece& piece : source->pieces) all_[piece.tensor].add(*source, piece, budget);
  }
  for (auto& [tensor, writes] : all_) {
    std::ranges::stable_sort(writes.bands_, {}, &Band::begin);
    std::int64_t reach = 0;
    for (const Band& band : writes.bands_) writes.reach_.push_back(reach = std::max(reach, band.end));
  }
}

const Writes& WritesByTensor::operator[](std::uint32_t tensor) const {
  static const Writes kNone;
  const auto found = all_.find(tensor);
  return found == all_.end() ? kNone : found->second;
}

void Writes::sweep(absl::FunctionRef<void(const Band&)> alone, absl::FunctionRef<void(std::span<const Span>)> together,
                   const Budget& budget) const {
  std::vector<const Band*> active;
  std::vector<Span> spans;
  auto next = bands_.begin();
  for (std::int64_t at = 0; next != bands_.end() || !active.empty();) {
    budget.poll();
    if (active.empty()) at = next->begin;
    for (; next != bands_.end() && next->begin == at; ++next) active.push_back(&*next);
    std::int64_t end = next != bands_.end() ? next->begin : std::numeric_limits<std::int64_t>::max();
    if (active.size() == 1) {
      Band part = *active.front();
      part.begin = at;
      end = part.end = std::min(end, part.end);
      alone(part);
    } else {
      spans.clear();
      for (const Band* band : active) end = std::min(end, spans.emplace_back(band->span_at(at)).end);
      for (Span& span : spans) span.end = end;
      if (!std::ranges::is_sorted(spans, {}, &Span::cta)) std::ranges::stable_sort(spans, {}, &Span::cta);
      together(spans);
    }
    at = end;
    std::erase_if(active, [&](const Band* band) { return band->end == at; });
  }
}

void Writes::within(std::int64_t begin, std::int64_t end, absl::FunctionRef<void(const Span&)> visit) const {
  auto index = static_cast<std::size_t>(std::ranges::upper_bound(reach_, begin) - reach_.begin());
  for (; index < bands_.size() && bands_[index].begin < end; ++index) {
    const Band& band = bands_[index];
    for (std::int64_t at = std::max(begin, band.begin); at < std::min(end, band.end);) {
      Span span = band.span_at(at);
      at = span.end = std::min(end, span.end);
      visit(span);
    }
  }
}

}  // namespace kerneq::exec
