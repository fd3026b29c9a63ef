// A coarse picture of the cells of a tensor that differ: see `DifferingCells::picture`.
#pragma once

#include <string>
#include <vector>

#include "kerneq/spec.h"

namespace kerneq {

class Picture {
 public:
  Picture(const Tensor& tensor, bool is_full);

  /// Takes ranges of memory in order. Returns false once it has had too many.
  bool add(std::int64_t begin, std::int64_t end);
  [[nodiscard]] std::vector<std::string> rows() const;

 private:
  void add_to_row(std::int64_t row, std::int64_t begin, std::int64_t end, std::int64_t times);

  const Tensor& tensor_;
  bool is_full_;
  std::int64_t columns_;
  std::int64_t rows_;
  std::int64_t block_width_;
  std::int64_t block_height_;
  std::vector<std::vector<std::int64_t>> counts_;
  std::int64_t work_ = 0;
  std::int64_t first_unseen_row_;
};

}  // namespace kerneq
