// Copies terms from one store to another, moving each stream to a new place on the way.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>

#include "term/store.h"

namespace kerneq::term {

class Copier {
 public:
  /// Gives the variable of the target that stands for offset 0 of a stream of the source.
  using Origin = std::function<TermId(StreamId)>;

  Copier(const Store& source, Store& target, Origin origin)
      : source_(source), target_(target), origin_(std::move(origin)) {}

  [[nodiscard]] TermId copy(TermId term);

 private:
  TermId copied(TermId term);
  TermId copy_sum(TermId sum);

  const Store& source_;
  Store& target_;
  Origin origin_;
  absl::flat_hash_map<StreamId, TermId> origins_;
  absl::flat_hash_map<std::uint32_t, TermId> copies_;
};

}  // namespace kerneq::term
