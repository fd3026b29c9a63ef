#include "check/picture.h"

#include <algorithm>

#include "base/elements.h"

namespace kerneq {
namespace {

constexpr std::int64_t kPictureWidth = 64;
constexpr std::int64_t kPictureHeight = 32;
constexpr std::int64_t kPictureWork = std::int64_t{1} << 20;

std::int64_t parts_of(std::int64_t whole, std::int64_t part) { return (whole + part - 1) / part; }

}  // namespace

Picture::Picture(const Tensor& tensor, bool is_full)
    : tensor_(tensor),
      is_full_(is_full),
      columns_(tensor.shape.empty() ? 1 : tensor.shape.back()),
      rows_(tensor.elements() / columns_),
      block_width_(parts_of(columns_, kPictureWidth)),
      block_height_(parts_of(rows_, kPictureHeight)),
      counts_(parts_of(rows_, block_height_), std::vector<std::int64_t>(parts_of(columns_, block_width_))),
      first_unseen_row_(rows_) {}

void Picture::add_to_row(std::int64_t row, std::int64_t begin, std::int64_t end, std::int64_t times) {
  for (std::int64_t block = begin / block_width_; block * block_width_ < end; ++block, ++work_) {
    const std::int64_t cells = std::min(end, (block + 1) * block_width_) - std::max(begin, block * block_width_);
    counts_[row / block_height_][block] += times * cells;
  }
}

bool Picture::add(std::int64_t begin, std::int64_t end) {
  while (begin < end && work_ < kPictureWork) {
    if (!tensor_.strides.empty()) {
      const std::vector<std::int64_t> index = index_of(tensor_, begin++);
      std::int64_t row = 0;
      for (std::size_t axis = 0; axis + 1 < index.size(); ++axis) row = row * tensor_.shape[axis] + index[axis];
      add_to_row(row, index.back(), index.back() + 1, 1);
      continue;
    }
    const std::int64_t row = begin / columns_;
    const std::int64_t first = begin % columns_;
    const std::int64_t last = std::min(columns_, first + end - begin);
    const std::int64_t whole = std::min((end - begin) / columns_, block_height_ - row % block_height_);
    const std::int64_t times = first == 0 && whole > 0 ? whole : 1;
    add_to_row(row, first, last, times);
    begin += times * (last - first);
  }
  if (begin < end) first_unseen_row_ = tensor_.strides.empty() ? begin / columns_ : 0;
  return begin >= end;
}

std::vector<std::string> Picture::rows() const {
  std::vector<std::string> picture;
  for (std::int64_t top = 0; top < rows_; top += block_height_) {
    const std::int64_t bottom = std::min(rows_, top + block_height_);
    std::string& row = picture.emplace_back();
    for (std::int64_t left = 0; left < columns_; left += block_width_) {
      const std::int64_t count = counts_[top / block_height_][left / block_width_];
      const bool is_whole = is_full_ || count == (bottom - top) * std::min(block_width_, columns_ - left);
      row += is_whole ? '#' : count > 0 ? '+' : bottom > first_unseen_row_ ? '?' : '.';
    }
  }
  return picture;
}

}  // namespace kerneq
