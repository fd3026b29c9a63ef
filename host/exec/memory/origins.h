// What global memory held when the launch began, as values of the template that is being made.
//
// A cell that an earlier launch wrote is copied in, with its variables on streams that move as its writer's would in
// another instance. `Fit` checks, for each instance, that they do.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "exec/cta/values.h"
#include "exec/grid/contents.h"
#include "exec/grid/fit.h"
#include "term/copy.h"
#include "term/references.h"

namespace kerneq::exec {

class Origins {
 public:
  Origins(Template& made, Values& values, std::span<const Tensor> tensors, std::span<const Contents> contents)
      : made_(made), values_(values), tensors_(tensors), contents_(contents) {}

  /// The column of accesses to `tensor` whose byte addresses have this drift.
  [[nodiscard]] Column column(std::size_t tensor, Drift drift);
  /// The column of a number with this drift.
  [[nodiscard]] Column column_of_count(Drift drift) { return column_in_units(drift, 1); }
  [[nodiscard]] term::StreamId stream(std::size_t tensor, Column column);
  /// For byte addresses with this drift. It steps with the loops whose turns are in that.
  [[nodiscard]] term::StreamId stream(std::size_t tensor, Drift drift);
  /// The reverse, for a stream that came from a drift.
  [[nodiscard]] std::optional<Drift> drift_of(term::StreamId stream) const {
    const auto known = stream_drifts_.find(stream);
    return known != stream_drifts_.end() ? std::optional(known->second) : std::nullopt;
  }
  /// None for a column that is linked to one of an earlier launch.
  [[nodiscard]] Drift drift_of(Column column) const { return columns_[static_cast<std::size_t>(column)].drift; }

  /// A condition that `holds` here, and turns around in the instances in which `change` is not 0. It reads the last of
  /// the store's tensors: see slices.h.
  [[nodiscard]] term::TermId outcome(Drift change, bool holds);

  /// An element as the launch found it.
  [[nodiscard]] Cell cell(std::size_t tensor, std::int64_t element, Drift drift);
  /// The same for an element in `span`, which may be of other contents.
  [[nodiscard]] Cell cell(std::size_t tensor, const Span& span, std::int64_t element, Column reading);
  /// From now on these are the contents. They must outlive the launch.
  void look_at(std::span<const Contents> contents) { contents_ = contents; }
  /// If there is one, it may change each element that is found.
  std::function<Cell(std::size_t tensor, std::int64_t element, const Cell&)> filter;
  /// A cell of any instance of any template, as seen through `reading`.
  [[nodiscard]] Cell copy(const Span& span, std::int64_t element, Column reading);

  /// A new one, for any terms of the span's instance.
  [[nodiscard]] term::Copier copier(const Span& span, Column reading);
  [[nodiscard]] const Contents& contents(std::size_t tensor) const { return contents_[tensor]; }

  /// Every instance must find in `range` what this one found.
  void depend_on(const Range& range);
  /// The same for some spans of the range, in order.
  void depend_on(const Range& range, std::vector<Span> found);
  [[nodiscard]] Fit fit() const { return {values_.drifts(), columns_, dependencies_, links_}; }

 private:
  Column column_in_units(Drift drift, unsigned bytes);
  term::TermId origin(const Span& span, Column reading, term::StreamId from);
  /// None unless the value has been copied from launch to launch for long enough.
  std::optional<term::TermId> reference(const Span& span, Column reading, term::TermId value);
  Column linked_column(Column reading, const Template& source, Column written);

  Template& made_;
  Values& values_;
  std::span<const Tensor> tensors_;
  std::span<const Contents> contents_;
  std::vector<Fit::Source> columns_{1};
  std::vector<Fit::Dependency> dependencies_;
  Fit::Links links_;
  absl::flat_hash_map<std::pair<Drift, unsigned>, Column> drift_columns_;
  absl::flat_hash_map<std::pair<std::size_t, Column>, term::StreamId> streams_;
  absl::flat_hash_map<term::StreamId, Drift> stream_drifts_;
  absl::flat_hash_map<Drift, term::TermId> outcomes_;
  absl::flat_hash_map<std::tuple<const Template*, std::uint32_t, std::uint32_t, Column>, std::unique_ptr<term::Copier>>
      copiers_;
  std::map<const Template*, term::Referable> referable_;
};

}  // namespace kerneq::exec
