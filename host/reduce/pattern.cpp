#include "reduce/pattern.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/elements.h"
#include "base/reversed.h"

namespace kerneq::reduce {
namespace {

constexpr std::int64_t kMostRanges = std::int64_t{1} << 23U;
constexpr std::size_t kCellsListed = 4;

}  // namespace

void Pattern::Slice::include(std::int64_t index) {
  if (step != 1) step = std::gcd(step, index - first);
  first = std::min(first, index);
  last = std::max(last, index);
}

std::string Pattern::Slice::str(std::int64_t extent) const {
  if (step == 0 && extent > 1) return std::to_string(first);
  const std::string from = first == 0 ? "" : std::to_string(first);
  const std::string to = last + std::max<std::int64_t>(step, 1) >= extent ? "" : std::to_string(last + 1);
  return step > 1 ? fmt::format("{}:{}:{}", from, to, step) : fmt::format("{}:{}", from, to);
}

std::int64_t Pattern::rank_of(std::int64_t position) const {
  if (tensor_.strides.empty()) return position;
  const std::vector<std::int64_t> index = index_of(tensor_, position);
  std::int64_t rank = 0;
  for (const std::size_t axis : reversed(axes_)) rank = rank * tensor_.shape[axis] + index[axis];
  return rank;
}

bool Pattern::add(std::int64_t begin, std::int64_t end) {
  if (slices_.empty()) {
    for (const std::int64_t index : index_of(tensor_, begin)) slices_.push_back({index, index});
  }
  for (std::int64_t cell = begin; cell < end && first_cells_.size() < kCellsListed; ++cell)
    first_cells_.push_back(cell);
  std::int64_t low = rank_of(begin);
  std::int64_t high = rank_of(end - 1);
  cells_ += high - low + 1;
  for (const std::size_t axis : axes_) {
    const std::int64_t extent = tensor_.shape[axis];
    Slice& slice = slices_[axis];
    for (const std::int64_t at : {low, std::min(low + 1, high), std::max(low, high - 1), high})
      slice.include(at % extent);
    low /= extent;
    high /= extent;
    if (low == high) continue;
    slice.include(0);
    slice.include(extent - 1);
  }
  return ++ranges_ < kMostRanges;
}

std::string Pattern::str() const {
  std::vector<std::string> parts;
  std::int64_t boxed = 1;
  for (std::size_t axis = 0; axis < slices_.size(); ++axis) {
    parts.push_back(slices_[axis].str(tensor_.shape[axis]));
    boxed *= slices_[axis].count();
  }
  std::string box = fmt::format("{}[{}]", tensor_.name, fmt::join(parts, ", "));
  if (cells_ > 1 && boxed == cells_ && ranges_ < kMostRanges) return box;

  parts.clear();
  for (const std::int64_t cell : first_cells_) parts.push_back(element_name(tensor_, cell));
  std::string listed = fmt::format("{}", fmt::join(parts, ", "));
  if (cells_ == std::ssize(first_cells_)) return listed;
  return ranges_ < kMostRanges ? fmt::format("some of {}: {}, ...", box, listed) : listed + ", ...";
}

}  // namespace kerneq::reduce
