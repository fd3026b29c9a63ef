// What a tensor holds between launches: for each stretch of it, which instance of which template wrote it.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "exec/grid/template.h"

namespace kerneq::exec {

/// Elements [begin, end) that come from consecutive cells of one instance, or that still hold their initial contents.
struct Span {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  const Template* source = nullptr;  ///< none for initial contents
  const Piece* piece = nullptr;
  Instance instance;
  std::size_t first_cell = 0;

  [[nodiscard]] const Cell& cell(std::int64_t element) const { return source->cells[cell_index(element)]; }
  [[nodiscard]] std::size_t cell_index(std::int64_t element) const { return first_cell + (element - begin); }
  [[nodiscard]] std::int64_t shift(Column column) const { return source->instances.shift(instance, column); }
  [[nodiscard]] std::uint64_t cta() const { return source->instances.cta(instance); }
  [[nodiscard]] std::int64_t turns(term::LoopId loop) const { return source->turns(loop, instance); }
  [[nodiscard]] Span clipped(std::int64_t from, std::int64_t to) const {
    return {from, to, source, piece, instance, source != nullptr ? cell_index(from) : 0};
  }
};

/// Elements [begin, end), written by one piece of consecutive instances of a series that lie end to end.
struct Band {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  const Template* source = nullptr;
  const Piece* piece = nullptr;
  std::uint32_t series = 0;
  std::int64_t origin = 0;  ///< where the series' first instance would start

  [[nodiscard]] static Band of(const Span& span);
  /// From `element` to the end of its instance.
  [[nodiscard]] Span span_at(std::int64_t element) const {
    const std::int64_t index = (element - origin) / piece->length;
    const std::int64_t start = origin + index * piece->length;
    return {element,
            std::min(end, start + piece->length),
            source,
            piece,
            {series, static_cast<std::uint32_t>(index)},
            piece->first_cell + static_cast<std::size_t>(element - start)};
  }
};

class Contents {
 public:
  /// Whether nothing has been written.
  [[nodiscard]] bool pristine() const { return bands_.empty(); }
  /// In order, by their ends.
  using Bands = absl::btree_map<std::int64_t, Band>;
  [[nodiscard]] const Bands& bands() const { return bands_; }

  /// Reads spans at rising positions without searching for each.
  class Cursor {
   public:
    Cursor(const Contents& contents, std::int64_t start);
    /// The longest span that starts at `element`.
    [[nodiscard]] Span at(std::int64_t element) {
      while (next_ != end_ && next_->first <= element) ++next_;
      if (next_ == end_) return {element, std::numeric_limits<std::int64_t>::max()};
      const Band& band = next_->second;
      return band.begin <= element ? band.span_at(element) : Span{element, band.begin};
    }
    /// If the span that was just read is a whole piece: how many more instances of its series follow it end to end.
    [[nodiscard]] std::int64_t instances_after(const Span& span) const {
      if (span.source == nullptr || span.end - span.begin != span.piece->length) return 0;
      return (next_->first - span.end) / span.piece->length;
    }

   private:
    Bands::const_iterator next_;
    Bands::const_iterator end_;
  };
  [[nodiscard]] Span at(std::int64_t element) const { return Cursor(*this, element).at(element); }

  /// `bands` are sorted, and do not overlap each other.
  void overwrite(const std::vector<Band>& bands);

 private:
  Bands bands_;
};

/// The encoding of an element of a tensor that has concrete values.
[[nodiscard]] std::uint64_t initial_bits(const Tensor& tensor, std::int64_t element);

/// What an element starts with. `input` gives that element of a symbolic tensor, by the tensor's place in the store.
[[nodiscard]] Cell initial_cell(term::Store& store, const Tensor& tensor, std::size_t index, std::int64_t element,
                                absl::FunctionRef<term::TermId(std::size_t)> input);

/// Describes where some streams stand relative to each other. Terms over two sets of streams with the same key are the
/// same but for moving each tensor as a whole, which renames their variables one to one.
class Alignment {
 public:
  using Key = std::vector<std::int64_t>;

  /// The `fixed` tensor, if there is one, may not be moved: see positions.h.
  explicit Alignment(std::size_t tensors, std::optional<std::size_t> fixed = {}) : anchors_(tensors), fixed_(fixed) {
    clear();
  }

  void clear();
  /// Adds anything else that must be the same.
  void note(std::int64_t fact) { key_.push_back(fact); }
  void note(const void* object) { note(static_cast<std::int64_t>(std::bit_cast<std::intptr_t>(object))); }
  void add(std::size_t tensor, std::int64_t position) {
    if (!anchors_[tensor]) {
      anchors_[tensor] = position;
      anchored_.push_back(tensor);
    }
    key_.push_back(position - *anchors_[tensor]);
  }
  /// Adds how many turns the loops of a template take, in an instance or in the CTA that was run.
  void add_turns(const Template& source, std::optional<Instance> instance) {
    note(std::ssize(source.turn_columns));
    for (const Column column : source.turn_columns) {
      note(static_cast<std::int64_t>(column));
      note(instance ? source.instances.shift(*instance, column) : 0);
    }
  }
  /// Adds the initial contents of tensor `index`, from `element` on.
  void add_initial(const Tensor& tensor, std::size_t index, std::int64_t element);

  [[nodiscard]] const Key& key() const { return key_; }
  /// The first position that was added for the tensor, or 0.
  [[nodiscard]] std::int64_t anchor(std::size_t tensor) const { return anchors_[tensor].value_or(0); }
  [[nodiscard]] bool has(std::size_t tensor) const { return anchors_[tensor].has_value(); }

 private:
  Key key_;
  std::vector<std::optional<std::int64_t>> anchors_;
  std::vector<std::size_t> anchored_;
  std::optional<std::size_t> fixed_;
};

}  // namespace kerneq::exec
