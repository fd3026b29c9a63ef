// Reads what a launch found in a tensor, at an index from data, as one term.
//
// The cells that the index can reach are usually one term but for variables that move in step with it: cell i of a
// log-softmax is `x[i] - lse`. The result is that term with `Op::element`s for those variables: `x[index] - lse`.
// Cells that follow no such pattern, as in a concrete table, are chosen by selects.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "exec/cta/context.h"
#include "exec/memory/origins.h"
#include "term/linear.h"

namespace kerneq::exec {

/// The part of an address that comes from data: `stride` elements for each step of the index.
struct Index {
  term::Linear form;  ///< with no constant
  term::TermId word;  ///< the same, in 64 bits
  std::int64_t stride = 1;
  term::TermId elements;  ///< the product of the two
  /// What it may be, on the path of an access that is in bounds.
  std::int64_t low = 0;
  std::int64_t high = 0;
};

class Gathers {
 public:
  Gathers(Context& context, Origins& origins, std::span<const Tensor> tensors)
      : context_(context), origins_(origins), tensors_(tensors) {}

  /// `element` is the one at index 0. None once the CTA has needed too many selects.
  [[nodiscard]] std::optional<Value> read(std::uint32_t tensor, std::int64_t element, Drift drift, const Index& index,
                                          const Site& reader);

 private:
  /// Indices that reach the same `cells` cells in each of `periods` instances, whose shifts rise evenly.
  struct Segment {
    Span span;  ///< at the first index
    std::int64_t first = 0;
    std::int64_t cells = 1;
    std::int64_t periods = 1;
    Instance second;
  };
  /// The segments for one element, which also serve the `room` elements after it.
  struct Reach {
    std::vector<Segment> segments;
    std::int64_t room = 0;
  };
  /// The tensor, the column, the stride, the least and the greatest index, and the element at index 0.
  using Key = std::tuple<std::uint32_t, Column, std::int64_t, std::int64_t, std::int64_t, std::int64_t>;

  class Choice;

  [[nodiscard]] static bool extend(Segment& segment, const Span& span, std::int64_t cells);
  [[nodiscard]] Reach find_reach(const Key& key);
  void add_initial(Choice& choice, const Segment& segment, std::int64_t skip);
  void add_written(Choice& choice, const Segment& segment, std::int64_t skip);

  Context& context_;
  Origins& origins_;
  std::span<const Tensor> tensors_;
  std::map<Key, Reach> reaches_;
  absl::flat_hash_map<std::pair<Key, term::TermId>, std::pair<Value, term::TermId>> known_;
  std::int64_t selects_ = 0;
};

}  // namespace kerneq::exec
