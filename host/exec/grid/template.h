// What one CTA does, in a form that also serves every CTA that does the same at other addresses.
//
// Every element index in a template is that of the CTA that was run. An instance adds a *shift* to it, which it finds
// in one of the template's *columns*.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "exec/fault.h"
#include "term/store.h"

namespace kerneq::exec {

/// `fixed` has the shift 0 in every instance.
enum class Column : std::uint32_t { fixed };

struct Instance {
  std::uint32_t series = 0;
  std::uint32_t index = 0;

  bool operator==(const Instance&) const = default;
};

/// The CTAs and the shifts of a template's instances, as arithmetic series: a regular grid takes no room.
class Instances {
 public:
  explicit Instances(std::size_t columns = 1) : width_(columns) {}

  /// `shifts` has an entry for each column, and that of `Column::fixed` is ignored.
  Instance append(std::uint64_t cta, std::span<const std::int64_t> shifts);
  void clear();

  [[nodiscard]] std::size_t columns() const { return width_; }
  [[nodiscard]] std::uint32_t series_count() const { return static_cast<std::uint32_t>(lengths_.size()); }
  [[nodiscard]] std::uint32_t length(std::uint32_t series) const { return lengths_[series]; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t cta(Instance instance) const { return static_cast<std::uint64_t>(entry(instance, 0)); }
  [[nodiscard]] std::int64_t shift(Instance instance, Column column) const {
    return column == Column::fixed ? 0 : entry(instance, static_cast<std::size_t>(column));
  }
  /// Of all instances' shifts. There is at least one.
  struct Spread {
    std::int64_t least = 0;
    std::int64_t most = 0;
    std::int64_t total = 0;
  };
  [[nodiscard]] Spread spread(Column column) const;
  /// The first column that has the same shift in every instance.
  [[nodiscard]] Column first_like(Column column) const;
  /// What the shift grows by from one instance of a series to the next.
  [[nodiscard]] std::int64_t step(std::uint32_t series, Column column) const {
    return shift({series, 1}, column) - shift({series, 0}, column);
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (std::uint32_t series = 0; series < series_count(); ++series) {
      for (Instance each{series, 0}; each.index < length(series); ++each.index) visit(each);
    }
  }

 private:
  struct Progression {
    std::int64_t first = 0;
    std::int64_t step = 0;
  };

  [[nodiscard]] std::int64_t entry(Instance instance, std::size_t at) const {
    const Progression& progression = progressions_[instance.series * width_ + at];
    return progression.first + progression.step * instance.index;
  }

  std::size_t width_;
  std::uint64_t size_ = 0;
  std::vector<std::uint32_t> lengths_;
  /// For each series: the CTA, in the place of `Column::fixed`, and then the other columns.
  std::vector<Progression> progressions_;
};

/// How a write meets what was there before, and other writes that nothing orders.
struct Update {
  enum class Op : std::uint8_t {
    plain,
    exchange,  ///< an atomic store
    other,     ///< an atomic whose result was computed from the old value: compare-and-swap, increment, decrement
    // These commute with themselves, and hold their operand in place of a result.
    add,
    min,
    max,
    bit_and,
    bit_or,
    bit_xor,
    lock,  ///< taking a lock and giving it back, which changes nothing
  };
  Op op = Op::plain;
  Type type = Type::u32;     ///< of a commuting operation
  bool within_cta = false;   ///< whether it is atomic only among the threads of one CTA, or one cluster
  bool on_bits = false;      ///< whether it is an extremum of floats that integer atomics make, which NaN would win
  std::uint16_t lock = 0;    ///< if a lock is what makes it atomic, its number in the launch
  bool within_rank = false;  ///< whether, in a cluster that is run as one CTA, its scope leaves the other CTAs out

  [[nodiscard]] bool is_atomic() const { return op != Op::plain; }
  [[nodiscard]] bool commutes() const { return op >= Op::add; }
  [[nodiscard]] bool commutes_with(const Update& other) const {
    return commutes() && op == other.op && type == other.type && on_bits == other.on_bits && lock == other.lock;
  }
  [[nodiscard]] bool is_extremum() const { return op == Op::min || op == Op::max; }
  [[nodiscard]] bool is_bitwise() const { return op >= Op::bit_and && op <= Op::bit_xor; }
  /// Whether atomics of these two kinds commute for the operands that kernels may give them: different bits of a word,
  /// or the two signs of a float.
  [[nodiscard]] bool may_commute_with(const Update& other) const {
    if (!commutes() || !other.commutes() || lock != other.lock) return false;
    return is_bitwise() || other.is_bitwise() ||
           (is_extremum() && other.is_extremum() && (type != other.type || on_bits != other.on_bits));
  }
  bool operator==(const Update&) const = default;
};

/// The type in which a cell holds what is written to a tensor. The operand of an integer atomic is not a float, even
/// in a tensor of floats.
[[nodiscard]] inline Type held_as(const Update& update, Type tensor) {
  return update.commutes() && byte_size(update.type) == byte_size(tensor) ? update.type : tensor;
}

/// One element that a template writes: a real if it is `held_as` a float, and otherwise a word.
struct Cell {
  term::TermId value;
  term::TermId written = term::kTrue;  ///< on which inputs
  Site site;
  std::uint32_t launch = 0;
};

/// Consecutive elements of one tensor that move together.
struct Range {
  std::uint32_t tensor = 0;
  Column column{};
  std::int64_t begin = 0;
  std::int64_t length = 0;
};

/// What else a CTA did to a cell, besides leaving its final value there.
enum class History : std::uint8_t {
  single,     ///< it never held another
  rewritten,  ///< it held others on the way, which a reader could have seen
  blended,    ///< and the final value was made by atomics from what the cell held at the time
};

/// A range that is written.
struct Piece : Range {
  std::size_t first_cell = 0;
  Update update;
  History history = History::single;
  bool conditional = false;  ///< whether a cell is left alone on some inputs
  bool also_read = false;
  bool partial = false;  ///< whether only some bytes of an element were written, and the rest read
};

/// When a thread stored. Stores of one epoch are ordered only within a thread.
struct StoreTime {
  std::uint32_t epoch = 0;
  std::uint32_t sequence = 0;

  bool operator==(const StoreTime&) const = default;
};

/// A range that is written `stride * index` elements further on, for an index from data. It is no longer than that
/// stride. In its cells, placeholder 0 stands for what the element held just before.
struct Scatter : Range {
  std::size_t first_cell = 0;
  Update update;
  term::TermId index;  ///< a word of 64 bits
  std::int64_t stride = 1;
  /// Nothing is written for any other index.
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::vector<StoreTime> times;  ///< of each cell

  /// All that it may write, and what lies between.
  [[nodiscard]] Range reach() const { return {tensor, column, begin + stride * low, stride * (high - low) + length}; }
};

/// An element of this type as a mark with the cause `Faults::placeholder(number)`.
[[nodiscard]] inline term::TermId placeholder(term::Store& store, Type type, std::uint32_t number) {
  return store.mark(is_float(type) ? term::Sort::real : term::Sort::word, bit_size(type), Faults::placeholder(number));
}

struct Template {
  explicit Template(std::span<const Tensor> tensors, term::Arithmetic arithmetic = term::Arithmetic::exact)
      : store(tensors, arithmetic) {}

  /// A stream of `store` on `tensor` that moves with `column`. Every stream in a template's terms has such a root.
  [[nodiscard]] term::StreamId add_stream(std::size_t tensor, Column column) {
    streams.emplace_back(store.add_stream(tensor), column);
    return streams.back().first;
  }
  [[nodiscard]] Column column(term::StreamId stream) const {
    return std::ranges::lower_bound(streams, store.root(stream), {}, &std::pair<term::StreamId, Column>::first)->second;
  }

  /// How many turns a loop takes in the CTA that was run, and the column of what an instance adds to that.
  struct Turns {
    std::int64_t count = 1;
    Column column{};
  };
  [[nodiscard]] term::LoopId add_loop(unsigned depth, Turns turns) {
    loops.push_back(turns);
    return store.add_loop(depth);
  }
  /// Those that count the turns of a loop, each once. They are known once the template is finished.
  std::vector<Column> turn_columns;
  /// No more terms or loops will be added.
  void finish() {
    for (const Turns& loop : loops) {
      if (loop.column != Column::fixed && std::ranges::count(turn_columns, loop.column) == 0)
        turn_columns.push_back(loop.column);
    }
    store.freeze();
  }
  /// With no instance, in the CTA that was run.
  [[nodiscard]] std::int64_t turns(term::LoopId loop, std::optional<Instance> instance) const {
    const Turns& own = loops[static_cast<std::size_t>(loop)];
    return own.count + (instance ? instances.shift(*instance, own.column) : 0);
  }

  std::shared_ptr<const std::vector<Tensor>> own_tensors;  ///< that `store` is over, if not the program's
  term::Store store;
  std::vector<std::pair<term::StreamId, Column>> streams;
  std::vector<Turns> loops;  ///< by `term::LoopId`
  std::vector<Cell> cells;
  std::vector<Piece> pieces;
  /// What it reads, outside its pieces, of tensors that the launch may write.
  std::vector<Range> reads;
  std::vector<Scatter> scatters;
  std::vector<Range> gathers;  ///< the reach of its reads at an index from data, of the same tensors
  std::vector<Obligation> obligations;
  Instances instances;
  std::uint32_t generation = 0;  ///< through how many launches any of its terms has been copied
  bool has_references = false;   ///< see term/references.h
  std::uint32_t launch = 0;
  std::uint64_t cta = 0;      ///< that was run
  bool is_composite = false;  ///< whether it combines what other templates write, so that its instances are no CTAs
};

}  // namespace kerneq::exec
