// Gives a thread a second lane at a branch on data, and makes one lane of two when their paths meet.
#pragma once

#include <absl/container/node_hash_map.h>

#include <vector>

#include "exec/cta/cta.h"

namespace kerneq::exec {

class Forks {
 public:
  explicit Forks(Cta& cta) : cta_(cta) {}

  /// A copy of `lane`, before `instruction`, on another path.
  [[nodiscard]] Lane fork(Lane lane, Path path, std::uint32_t instruction);
  /// Merges the lanes that belong to one thread, and removes the spare ones from the list.
  void merge(std::vector<Lane>& lanes, std::uint32_t instruction);
  void retire(Lane lane);

  /// The slots that hold a value before `instruction`.
  [[nodiscard]] const std::vector<Slot>& live_slots(std::uint32_t instruction);

 private:
  void merge_into(Lane kept, Lane spare, std::span<const Slot> slots);

  Cta& cta_;
  std::vector<Lane> free_;
  absl::node_hash_map<std::uint32_t, std::vector<Slot>> live_;
};

}  // namespace kerneq::exec
