// Says when cells that differ only in their positions, as the rows of a scatter do, are one class.
//
// If the inputs that are compared with positions are otherwise only compared with constants, those constants and the
// inputs' bounds cut the positions into *regions*. Exchanging two values of a region, in all those inputs at once,
// turns one cell into the other, and changes nothing else. With `ids[t] == row` and `ids[t] > 0`, row 0 is a region,
// and so are all the others together.
#pragma once

#include <algorithm>
#include <limits>
#include <set>
#include <span>

#include "base/budget.h"
#include "reduce/classes.h"

namespace kerneq::reduce {

/// Inclusive, and empty at first.
struct Hull {
  std::int64_t low = std::numeric_limits<std::int64_t>::max();
  std::int64_t high = std::numeric_limits<std::int64_t>::min();

  [[nodiscard]] bool empty() const { return low > high; }
  void include(std::int64_t value) { *this = {std::min(low, value), std::max(high, value)}; }
};

class Regions {
 public:
  /// The batch has its positions as variables, and `anchors` has the one by which each pair is known.
  void add(const Batch& batch, std::span<const std::int64_t> anchors, const Budget& budget);

  /// If not, the regions only suggest which positions to try first.
  [[nodiscard]] bool are_exact() const { return are_exact_; }
  /// Makes each position a region, which is always exact.
  void separate() { are_separate_ = are_exact_ = true; }

  /// For cells that are known by these anchors: the same number for two sets of them only if each cell of the one is
  /// like its counterpart in the other.
  [[nodiscard]] std::int64_t key(Hull anchors) const;

 private:
  void cut_around(__int128_t value);

  std::set<std::int64_t> starts_;
  Hull spread_;  ///< of a cell's positions around its anchor
  bool are_exact_ = true;
  bool are_separate_ = false;
};

}  // namespace kerneq::reduce
