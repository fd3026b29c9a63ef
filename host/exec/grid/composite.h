// Templates that combine what a tensor held with what the CTAs of a launch wrote there, a stretch of cells at a time.
//
// Stretches that are made in the same way, but for moving each input as a whole, are instances of one such template.
#pragma once

#include <absl/container/node_hash_map.h>

#include <memory>
#include <vector>

#include "exec/cta/run.h"
#include "term/copy.h"

namespace kerneq::exec {

/// The means to make the cells of one stretch.
class Composer {
 public:
  /// With `is_apart`, the columns of `before` follow those of the inputs.
  Composer(const Setting& setting, std::uint32_t tensor, const Span& before, bool is_apart, Template& made);

  /// After the inputs comes the row of a scatter, which is a position that moves by itself.
  [[nodiscard]] term::StreamId stream(std::size_t input);
  /// For terms of that instance. The reference lasts as long as the composer.
  [[nodiscard]] term::Copier& copier(const Template& source, Instance instance);
  [[nodiscard]] Cell copy(const Span& span, std::int64_t element);
  /// What the element held.
  [[nodiscard]] Cell before(std::int64_t element);
  [[nodiscard]] Value marked(term::TermId condition, Fault cause, const Value& value);
  [[nodiscard]] Place place(std::int64_t element) const {
    return {Layout::of_tensor(tensor), element * byte_size(type), byte_size(type)};
  }

  const Setting& setting;
  std::uint32_t tensor;
  Type type;
  Template& made;
  Drifts drifts;
  Values values{made.store, drifts};

 private:
  [[nodiscard]] term::Copier new_copier(const Template& source, Instance instance, term::Copier::Origin origin);

  Span before_;
  std::optional<term::Copier> apart_;
  absl::flat_hash_map<std::size_t, term::StreamId> streams_;
  absl::node_hash_map<std::tuple<const Template*, std::uint32_t, std::uint32_t>, term::Copier> copiers_;
};

class Stretches {
 public:
  /// New templates are appended to `templates`.
  Stretches(const Setting& setting, std::uint32_t tensor, std::vector<std::unique_ptr<Template>>& templates)
      : alignment(setting.inputs.size() + 1),
        setting_(setting),
        tensor_(tensor),
        templates_(templates),
        contents_(setting.contents[tensor], 0) {}

  /// Starts a stretch, and returns where it ends: at `end`, or earlier. Stretches come in order.
  /// With `may_be_apart`, what it held may keep its own columns, so that it need not move as the writers do.
  [[nodiscard]] std::int64_t open(std::int64_t begin, std::int64_t end, bool may_be_apart = false);
  /// Ends it, once `alignment` has all else that its cells depend on. If it is the first of its kind, `compose` is
  /// called for each element.
  void close(absl::FunctionRef<Cell(Composer&, std::int64_t element)> compose);

  Alignment alignment;
  std::vector<Band> bands;

 private:
  struct Known {
    Template* made = nullptr;
    std::vector<std::int64_t> anchors;  ///< by column, of the stretch that it was made for
  };

  const Setting& setting_;
  std::uint32_t tensor_;
  std::vector<std::unique_ptr<Template>>& templates_;
  Contents::Cursor contents_;
  Span before_;
  bool is_apart_ = false;
  absl::flat_hash_map<Alignment::Key, Known> known_;
  std::vector<std::int64_t> shifts_;
};

/// Adds where the streams of an instance stand, and how long its loops are.
void add_instance(Alignment& alignment, const Template& source, Instance instance);

}  // namespace kerneq::exec
