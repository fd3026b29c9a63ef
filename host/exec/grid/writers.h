// What the writers of one column of a scatter leave in a cell, and where they race: see scatters.h.
#pragma once

#include <absl/container/node_hash_map.h>

#include <span>
#include <vector>

#include "exec/grid/composite.h"

namespace kerneq::exec {

struct Interval {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// One scatter of one instance, or the part of it that lies in one row.
struct Writer {
  const Template* source = nullptr;
  const Scatter* scatter = nullptr;
  Instance instance;
  std::int64_t base = 0;  ///< the row at index 0
  Interval rows;
  Interval columns;
  std::int64_t skipped = 0;  ///< the cells of the scatter before the first column

  [[nodiscard]] std::uint64_t cta() const { return source->instances.cta(instance); }
  [[nodiscard]] std::int64_t shift(Column column) const { return source->instances.shift(instance, column); }
  /// Among the scatter's cells.
  [[nodiscard]] std::size_t index(std::int64_t column) const { return skipped + column - columns.begin; }
  [[nodiscard]] const Cell& cell(std::int64_t column) const {
    return source->cells[scatter->first_cell + index(column)];
  }
};

using WriterList = std::span<const Writer* const>;

/// All that may write some columns of some rows.
class Writers {
 public:
  struct Rules {
    std::size_t most_conflicts = 0;
    std::size_t shortest_loop = 0;  ///< 0 for no loops
  };

  /// They are in the order of their scatters and instances.
  Writers(Interval columns, WriterList writers, const Rules& rules);

  /// Adds all that the cells of row 0 depend on, but for what they held.
  void describe(Alignment& alignment, std::int64_t first_column) const;
  /// About how many terms a cell takes.
  [[nodiscard]] std::size_t weight(bool may_loop) const;
  /// Whether it leaves races out.
  [[nodiscard]] bool is_partial() const { return is_partial_; }

  /// The loops of one template, by their first writers and their lengths.
  struct Loop {
    term::LoopId id{};
    term::Copier copier;
    std::uint32_t slots = 0;
  };
  using Loops = absl::node_hash_map<std::pair<const Writer*, std::size_t>, Loop>;
  [[nodiscard]] Cell compose(Composer& composer, Loops& known, std::int64_t element) const;

  Interval columns;

 private:
  /// Writers that do the same, with shifts that rise evenly.
  using Series = std::vector<const Writer*>;
  class Fold;

  [[nodiscard]] bool stores_one_constant(WriterList writers) const;
  [[nodiscard]] bool loops(const Series& series) const {
    constexpr std::size_t kMostNested = 1024;
    return shortest_loop_ != 0 && series.size() >= shortest_loop_ && series_.size() <= kMostNested;
  }

  std::size_t shortest_loop_;
  std::vector<Series> series_;         ///< that are applied one after another
  std::vector<const Writer*> racers_;  ///< that come last, with marks where their order matters
  bool is_partial_ = false;
};

}  // namespace kerneq::exec
