#include "exec/grid/template.h"

#include <limits>

namespace kerneq::exec {

Instance Instances::append(std::uint64_t cta, std::span<const std::int64_t> shifts) {
  const auto wanted = [&](std::size_t at) { return at == 0 ? static_cast<std::int64_t>(cta) : shifts[at]; };
  ++size_;
  if (!lengths_.empty() && lengths_.back() < std::numeric_limits<std::uint32_t>::max()) {
    const Instance next{series_count() - 1, lengths_.back()};
    bool continues = true;
    for (std::size_t at = 0; at < width_ && continues; ++at) {
      Progression& progression = progressions_[next.series * width_ + at];
      if (next.index == 1) progression.step = wanted(at) - progression.first;
      continues = entry(next, at) == wanted(at);
    }
    if (continues) {
      ++lengths_.back();
      return next;
    }
  }
  lengths_.push_back(1);
  for (std::size_t at = 0; at < width_; ++at) progressions_.push_back({wanted(at), 0});
  return {series_count() - 1, 0};
}

Instances::Spread Instances::spread(Column column) const {
  Spread all{shift({}, column), shift({}, column)};
  for (std::uint32_t series = 0; series < series_count(); ++series) {
    const auto [least, most] = std::minmax({shift({series, 0}, column), shift({series, length(series) - 1}, column)});
    all = {std::min(all.least, least), std::max(all.most, most), all.total + length(series) * (least + most) / 2};
  }
  return all;
}

Column Instances::first_like(Column column) const {
  const auto is_like = [&](Column other) {
    for (std::uint32_t series = 0; series < series_count(); ++series) {
      if (shift({series, 0}, other) != shift({series, 0}, column) || step(series, other) != step(series, column))
        return false;
    }
    return true;
  };
  std::uint32_t first = 0;
  while (Column(first) != column && !is_like(Column(first))) ++first;
  return Column(first);
}

void Instances::clear() {
  size_ = 0;
  lengths_.clear();
  progressions_.clear();
}

}  // namespace kerneq::exec
