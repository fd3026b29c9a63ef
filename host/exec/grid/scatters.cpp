#include "exec/grid/scatters.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/strides.h"
#include "exec/grid/positions.h"
#include "exec/grid/writers.h"

namespace kerneq::exec {
namespace {

/// Gives `visit` each longest interval that the same writers cover, with those in their order.
void sweep(WriterList writers, Interval Writer::*axis, absl::FunctionRef<void(Interval, WriterList)> visit) {
  std::vector<const Writer*> waiting(writers.begin(), writers.end());
  const auto start = [&](const Writer* writer) { return (writer->*axis).begin; };
  if (!std::ranges::is_sorted(waiting, {}, start)) std::ranges::stable_sort(waiting, {}, start);
  std::vector<const Writer*> active;
  std::int64_t at = 0;
  for (auto next = waiting.begin(); next != waiting.end() || !active.empty();) {
    if (active.empty()) at = start(*next);
    const auto old = std::ssize(active);
    for (; next != waiting.end() && start(*next) == at; ++next) active.push_back(*next);
    std::ranges::inplace_merge(active, active.begin() + old);
    std::int64_t end = next != waiting.end() ? start(*next) : std::numeric_limits<std::int64_t>::max();
    for (const Writer* writer : active) end = std::min(end, (writer->*axis).end);
    visit({at, end}, active);
    at = end;
    std::erase_if(active, [&](const Writer* writer) { return (writer->*axis).end == at; });
  }
}

/// The scatters of one tensor that have one stride.
class Table {
 public:
  Table(const Setting& setting, const Writers::Rules& rules, std::uint32_t tensor, std::int64_t stride,
        std::vector<std::unique_ptr<Template>>& templates)
      : setting_(setting),
        rules_(rules),
        tensor_(tensor),
        stride_(stride),
        size_(storage_size(setting.tensors[tensor])),
        stretches(setting, tensor, templates) {}

  void add(const Template& source, const Scatter& scatter) {
    setting_.budget.reserve(2 * sizeof(Writer) * source.instances.size());
    source.instances.for_each([&](Instance instance) {
      const std::int64_t begin = scatter.begin + source.instances.shift(instance, scatter.column);
      for (std::int64_t skipped = 0; skipped < scatter.length;) {
        const std::int64_t base = floor_divide(begin + skipped, stride_);
        const std::int64_t column = begin + skipped - base * stride_;
        const Interval columns{column, std::min(stride_, column + scatter.length - skipped)};
        const Interval rows{std::max<std::int64_t>(base + scatter.low, 0),
                            std::min(base + scatter.high, (size_ - 1) / stride_) + 1};
        if (rows.begin < rows.end) writers_.push_back({&source, &scatter, instance, base, rows, columns, skipped});
        skipped += columns.end - columns.begin;
      }
    });
  }

  void commit() {
    std::vector<const Writer*> all;
    all.reserve(writers_.size());
    for (const Writer& writer : writers_) all.push_back(&writer);
    sweep(all, &Writer::rows, [&](Interval rows, WriterList writers) {
      const std::vector<Window> windows = windows_of(rows, writers);
      const bool is_whole = windows.front().columns.end - windows.front().columns.begin == stride_;
      const std::int64_t together = is_whole ? std::max<std::int64_t>(1, windows.front().width / stride_) : 1;
      for (std::int64_t row = rows.begin; row < rows.end; row += together) {
        const std::int64_t last = std::min(row + together, rows.end) - 1;
        for (const Window& window : windows)
          add_stretches(window, row, {row * stride_ + window.columns.begin, last * stride_ + window.columns.end});
      }
    });
  }

 private:
  /// Neighbouring columns that are committed together.
  struct Window {
    Interval columns;
    std::int64_t width = 1;  ///< that suits all its parts
    std::vector<Writers> parts;
    std::int64_t kind = 0;  ///< the same for windows that are the same but for where their inputs stand
    std::vector<std::pair<std::size_t, std::int64_t>> anchors;  ///< of those inputs, in row 0
  };

  /// How many cells to commit together. A template costs its cells times their weight, and the tensor a step for each
  /// instance.
  [[nodiscard]] std::int64_t width_for(const Writers& part, Interval rows) const {
    constexpr double kMostCells = 256;
    const Tensor& tensor = setting_.tensors[tensor_];
    const bool holds_values = tensor.symbolic() || !tensor.values.empty() ||
                              setting_.contents[tensor_].at(rows.begin * stride_).source != nullptr;
    const auto weight = static_cast<double>(part.weight(is_float(tensor.type) && holds_values));
    const double cells = std::clamp(std::sqrt(static_cast<double>(size_) / weight), 1.0, kMostCells);
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(cells)));
  }

  std::vector<Window> windows_of(Interval rows, WriterList writers) {
    std::vector<Window> windows;
    sweep(writers, &Writer::columns, [&](Interval columns, WriterList own) {
      setting_.budget.poll();
      Writers part(columns, own, rules_);
      is_partial |= part.is_partial();
      const std::int64_t width = width_for(part, rows);
      if (windows.empty() || windows.back().columns.end != columns.begin ||
          columns.end - windows.back().columns.begin > width)
        windows.push_back({columns, width});
      Window& window = windows.back();
      window.columns.end = columns.end;
      window.width = std::min(window.width, width);
      window.parts.push_back(std::move(part));
    });
    Alignment alignment(setting_.inputs.size() + 1);
    for (Window& window : windows) {
      alignment.clear();
      for (const Writers& part : window.parts) part.describe(alignment, window.columns.begin);
      window.kind = kinds_.try_emplace(alignment.key(), std::ssize(kinds_)).first->second;
      for (std::size_t input = 0; input <= setting_.inputs.size(); ++input) {
        if (alignment.has(input)) window.anchors.emplace_back(input, alignment.anchor(input));
      }
    }
    return windows;
  }

  void add_stretches(const Window& window, std::int64_t row, Interval elements) {
    for (std::int64_t at = elements.begin, last = std::min(elements.end, size_); at < last;) {
      const std::int64_t end = stretches.open(at, last, true);
      if (at - row * stride_ >= stride_) row = at / stride_;
      stretches.alignment.note(window.kind);
      stretches.alignment.note(at - row * stride_ - window.columns.begin);
      for (const auto& [input, anchor] : window.anchors)
        stretches.alignment.add(input, anchor + (input == setting_.inputs.size() ? row : 0));
      Writers::Loops loops;
      stretches.close([&](Composer& composer, std::int64_t element) {
        const auto ends_after = [](const Writers& part) { return part.columns.end; };
        return std::ranges::upper_bound(window.parts, element % stride_, {}, ends_after)
            ->compose(composer, loops, element);
      });
      at = end;
    }
  }

  const Setting& setting_;
  Writers::Rules rules_;
  std::uint32_t tensor_;
  std::int64_t stride_;
  std::int64_t size_;
  std::vector<Writer> writers_;
  absl::flat_hash_map<Alignment::Key, std::int64_t> kinds_;

 public:
  Stretches stretches;
  bool is_partial = false;
};

}  // namespace

bool commit_scatters(const Setting& setting, const Options& options, std::size_t most_conflicts,
                     std::span<const Template* const> sources, std::span<Contents> contents,
                     std::vector<std::unique_ptr<Template>>& templates) {
  constexpr std::size_t kShortestLoop = 8;
  const bool has_loops = options.loops && setting.plan.code.arithmetic == term::Arithmetic::exact;
  const Writers::Rules rules{most_conflicts, !has_loops ? 0 : options.eager ? 2 : kShortestLoop};
  std::set<std::pair<std::uint32_t, std::int64_t>> tables;
  for (const Template* source : sources) {
    for (const Scatter& scatter : source->scatters) tables.emplace(scatter.tensor, scatter.stride);
  }
  bool is_whole = true;
  for (const auto& [tensor, stride] : tables) {
    Table table(setting, rules, tensor, stride, templates);
    for (const Template* source : sources) {
      for (const Scatter& scatter : source->scatters) {
        if (scatter.tensor == tensor && scatter.stride == stride) table.add(*source, scatter);
      }
    }
    table.commit();
    is_whole &= !table.is_partial;
    contents[tensor].overwrite(table.stretches.bands);
  }
  return is_whole;
}

void for_each_scatterer(const Template& source, std::size_t tensor, std::int64_t element,
                        absl::FunctionRef<void(std::uint64_t)> visit) {
  for (const Scatter& scatter : source.scatters) {
    if (scatter.tensor != tensor) continue;
    const Range reach = scatter.reach();
    source.instances.for_each([&](Instance instance) {
      const std::int64_t into = element - reach.begin - source.instances.shift(instance, scatter.column);
      if (into >= 0 && into < reach.length && into % scatter.stride < scatter.length)
        visit(source.instances.cta(instance));
    });
  }
}

}  // namespace kerneq::exec
