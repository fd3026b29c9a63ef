#include "exec/memory/gather.h"

#include <algorithm>

#include "base/strides.h"
#include "exec/grid/positions.h"
#include "term/rebuild.h"

namespace kerneq::exec {
namespace {

using term::Op;
using term::TermId;
using Terms = std::vector<TermId>;

constexpr std::int64_t kMostSelects = 1 << 23;

/// The element that lies `slope` elements further for each step of the index after `first`.
TermId along(term::Store& store, TermId variable, std::int64_t slope, const Index& index, std::int64_t first) {
  if (slope == 0) return variable;
  const TermId anchor = variable.advanced(-slope * first);
  const TermId steps = index.form.times(slope).in_units_of(store, 1);
  return store.tensor_index(variable) == positions_in(store.tensors()) ? store.make(Op::word_add, anchor, steps)
                                                                       : store.element(anchor, steps);
}

/// Makes one term of the terms of a template's cells that differ only in variables which move evenly from cell to cell.
class Generaliser {
 public:
  /// `slope` tells the copier's `Move` how far the variable that is being copied moves.
  Generaliser(const term::Store& source, term::Store& target, term::Copier& copier, std::int64_t& slope)
      : source_(source), target_(target), copier_(copier), slope_(slope) {}

  std::optional<TermId> of(const Terms& terms, int depth = 0) {
    constexpr int kDeepest = 2000;
    const TermId model = terms.front();
    if (std::ranges::count(terms, model) == std::ssize(terms)) return copier_.copy(model);
    if (model.is_variable()) return of_variables(terms);
    if (const auto found = known_.find(terms); found != known_.end()) return found->second;
    const auto is_alike = [&](TermId term) {
      return !term.is_variable() && source_.signature(term) == source_.signature(model);
    };
    if (depth == kDeepest || source_.op(model) == Op::loop || !std::ranges::all_of(terms, is_alike))
      return std::nullopt;

    std::vector<Terms> columns(operands_of(model).size());
    for (const TermId term : terms) {
      const Terms operands = operands_of(term);
      if (operands.empty() || operands.size() != columns.size()) return std::nullopt;
      for (std::size_t i = 0; i < columns.size(); ++i) columns[i].push_back(operands[i]);
    }
    Terms operands;
    for (const Terms& column : columns) {
      const auto operand = of(column, depth + 1);
      if (!operand) return std::nullopt;
      operands.push_back(*operand);
    }
    return known_[terms] = target_.remake(source_, model, operands);
  }

 private:
  [[nodiscard]] Terms operands_of(TermId node) const { return term::all_operands(source_, node); }

  std::optional<TermId> of_variables(const Terms& terms) {
    const std::int64_t slope = terms[1].offset() - terms[0].offset();
    for (std::int64_t i = 0; i < std::ssize(terms); ++i) {
      if (!terms[i].is_variable() || terms[i] != terms[0].advanced(slope * i)) return std::nullopt;
    }
    slope_ = slope;
    const TermId moved = copier_.copy(terms[0]);
    slope_ = 0;
    return moved;
  }

  const term::Store& source_;
  term::Store& target_;
  term::Copier& copier_;
  std::int64_t& slope_;
  absl::flat_hash_map<Terms, TermId> known_;
};

}  // namespace

/// A cell that is chosen by the index. Each alternative that is added overrides the earlier ones.
class Gathers::Choice {
 public:
  Choice(Gathers& gathers, std::uint32_t tensor, Column column, const Index& index)
      : tensor(tensor), column(column), index(index), gathers_(gathers), store_(gathers.context_.store()) {}

  [[nodiscard]] TermId is(std::int64_t value) const {
    return store_.make(Op::word_equal, index.word, store_.word(64, value));
  }
  [[nodiscard]] TermId from(std::int64_t first) const {
    if (first == index.low) return term::kTrue;
    return store_.negation(store_.make(Op::less_signed, index.word, store_.word(64, first)));
  }
  void add(TermId condition, const Cell& cell) {
    const Type type = gathers_.tensors_[tensor].type;
    Values& values = gathers_.context_.values;
    value = values.select(condition, values.of_element(cell.value, type), value, bit_size(type));
    written = store_.select(condition, cell.written, written);
    ++gathers_.selects_;
  }

  std::uint32_t tensor;
  Column column;
  const Index& index;
  Value value;
  TermId written = term::kTrue;

 private:
  Gathers& gathers_;
  term::Store& store_;
};

/// Whether the span starts one more period of the segment.
bool Gathers::extend(Segment& segment, const Span& span, std::int64_t cells) {
  const Span& first = segment.span;
  if (span.source == nullptr || span.source != first.source || span.first_cell != first.first_cell ||
      cells != segment.cells)
    return false;
  const Template& source = *span.source;
  const Instance second = segment.periods == 1 ? span.instance : segment.second;
  const auto rises_evenly = [&](const auto& stream) {
    const std::int64_t start = first.shift(stream.second);
    return span.shift(stream.second) - start ==
           segment.periods * (source.instances.shift(second, stream.second) - start);
  };
  const auto is_same = [&](const Template::Turns& turns) {
    return span.shift(turns.column) == first.shift(turns.column);
  };
  if (!std::ranges::all_of(source.streams, rises_evenly) || !std::ranges::all_of(source.loops, is_same)) return false;
  segment.second = second;
  ++segment.periods;
  return true;
}

Gathers::Reach Gathers::find_reach(const Key& key) {
  const auto [tensor, column, stride, low, high, element] = key;
  const Contents& contents = origins_.contents(tensor);
  Reach reach{.room = stride - 1};
  std::vector<Span> found;
  for (std::int64_t index = low; index <= high;) {
    Span span = contents.at(element + stride * index);
    const std::int64_t length = std::min(span.end, storage_size(tensors_[tensor])) - span.begin;
    const std::int64_t cells = std::min(high - index, (length - 1) / stride) + 1;
    reach.room = std::min(reach.room, length - 1 - stride * (cells - 1));
    if (reach.segments.empty() || !extend(reach.segments.back(), span, cells))
      reach.segments.push_back({span, index, cells});
    span.end = span.begin + stride * (cells - 1) + 1;
    found.push_back(span);
    index += cells;
  }
  for (Span& span : found) span.end += reach.room;
  origins_.depend_on({tensor, column, element + stride * low, stride * (high - low) + reach.room + 1},
                     std::move(found));
  return reach;
}

void Gathers::add_initial(Choice& choice, const Segment& segment, std::int64_t skip) {
  const Tensor& tensor = tensors_[choice.tensor];
  const std::int64_t element = segment.span.begin + skip;
  const std::int64_t stride = choice.index.stride;
  if (tensor.values.size() > 1) {
    for (std::int64_t i = 0; i < segment.cells && selects_ <= kMostSelects; ++i)
      choice.add(choice.is(segment.first + i), origins_.cell(choice.tensor, {}, element + stride * i, choice.column));
    return;
  }
  term::Store& store = context_.store();
  const auto input = [&](std::size_t of) {
    return along(store, store.variable(origins_.stream(of, choice.column), element), stride, choice.index,
                 segment.first);
  };
  choice.add(choice.from(segment.first), initial_cell(store, tensor, choice.tensor, element, input));
}

void Gathers::add_written(Choice& choice, const Segment& segment, std::int64_t skip) {
  const Span& span = segment.span;
  const Template& source = *span.source;
  const Index& index = choice.index;
  term::Store& store = context_.store();
  const auto counted = [&](Op op) {
    const TermId steps = store.make(Op::word_add, index.word, store.word(64, -segment.first));
    return store.make(op, steps, store.word(64, segment.cells));
  };
  const auto scaled = [&](Op op, std::int64_t by) {
    return store.make(Op::word_multiply, counted(op), store.word(64, by));
  };

  // A variable moves by `slope` from cell to cell, and with its stream from period to period.
  std::int64_t slope = 0;
  term::Copier copier = origins_.copier(span, choice.column);
  copier.move_variables([&](term::StreamId stream, TermId variable) {
    const Column column = source.column(stream);
    const std::int64_t rise = segment.periods > 1 ? source.instances.shift(segment.second, column) - span.shift(column)
                                                  : slope * segment.cells;
    if (segment.cells == 1 || rise == slope * segment.cells)
      return along(store, variable, rise / segment.cells, index, segment.first);
    const TermId steps =
        store.make(Op::word_add, scaled(Op::remainder_unsigned, slope), scaled(Op::divide_unsigned, rise));
    return store.tensor_index(variable) == positions_in(store.tensors()) ? store.make(Op::word_add, variable, steps)
                                                                         : store.element(variable, steps);
  });

  Terms values;
  Terms conditions;
  for (std::int64_t i = 0; i < segment.cells; ++i) {
    const Cell& cell = source.cells[span.first_cell + skip + index.stride * i];
    values.push_back(cell.value);
    conditions.push_back(cell.written);
  }
  const bool is_one = segment.cells * segment.periods == 1;
  const TermId within = is_one && index.low != index.high ? choice.is(segment.first) : choice.from(segment.first);
  Generaliser generaliser(source.store, store, copier, slope);
  const auto value = generaliser.of(values);
  if (const auto written = generaliser.of(conditions); value && written) return choice.add(within, {*value, *written});
  for (std::int64_t i = 0; i < segment.cells; ++i) {
    const TermId here =
        segment.periods == 1
            ? choice.is(segment.first + i)
            : store.both(within, store.make(Op::word_equal, counted(Op::remainder_unsigned), store.word(64, i)));
    const TermId own = copier.copy(values[i]);
    choice.add(here, {own, copier.copy(conditions[i])});
  }
}

std::optional<Value> Gathers::read(std::uint32_t tensor, std::int64_t element, Drift drift, const Index& index,
                                   const Site& reader) {
  const Tensor& declared = tensors_[tensor];
  const unsigned bytes = byte_size(declared.type);
  // The index is cut down to what is in bounds here, and concrete values stay where they are.
  const std::int64_t size = storage_size(declared);
  const std::int64_t low = std::max(index.low, -floor_divide(element, index.stride));
  const std::int64_t high = std::min(index.high, floor_divide(size - 1 - element, index.stride));
  if (low != index.low || high != index.high || declared.values.size() > 1) context_.values.drifts().pin(drift);
  if (low > high) return Value{};

  const Key key{tensor, origins_.column(tensor, drift), index.stride, low, high, element};
  auto known = known_.find(std::pair(key, index.word));
  if (known == known_.end()) {
    auto reach = reaches_.upper_bound(key);
    const auto serves = [&](Key other, std::int64_t room) {
      const std::int64_t skip = element - std::exchange(std::get<5>(other), element);
      return other == key && skip <= room;
    };
    if (reach == reaches_.begin() || (--reach, !serves(reach->first, reach->second.room)))
      reach = reaches_.emplace(key, find_reach(key)).first;
    const Index inside{index.form, index.word, index.stride, index.elements, low, high};
    Choice choice(*this, tensor, std::get<Column>(key), inside);
    for (const Segment& segment : reach->second.segments) {
      const std::int64_t skip = element - std::get<5>(reach->first);
      segment.span.source != nullptr ? add_written(choice, segment, skip) : add_initial(choice, segment, skip);
      if (selects_ > kMostSelects) return std::nullopt;
    }
    known = known_.try_emplace(std::pair(key, index.word), choice.value, choice.written).first;
  }
  const auto [value, written] = known->second;
  Fault unset{.category = FaultCategory::uninitialized, .first = context_.actor(reader)};
  return context_.marked(context_.store().negation(written), std::move(unset), value, 8 * bytes);
}

}  // namespace kerneq::exec
