// Gives a thread a second lane at a branch on data, and makes one lane of two when their paths meet.
#pragma once

#include <absl/container/node_hash_map.h>

#include <optional>
#include <vector>

#include "exec/cta/cta.h"

namespace kerneq::exec {

class Forks {
 public:
  explicit Forks(Cta& cta) : cta_(cta) {}

  /// A copy of `lane` on another path, with its values in those slots.
  [[nodiscard]] Lane fork(Lane lane, Path path, std::span<const Slot> slots);
  void merge_into(Lane kept, Lane spare, std::span<const Slot> slots);
  /// Merges the lanes that belong to one thread, and removes the spare ones from the list.
  void merge(std::vector<Lane>& lanes, std::uint32_t instruction);
  void retire(Lane lane);

  /// The slots that hold a value before `instruction`.
  [[nodiscard]] const std::vector<Slot>& live_slots(std::uint32_t instruction);
  /// The live slots that a branch skips the writing of, or null unless it only skips computations.
  [[nodiscard]] const std::vector<Slot>* skipped_slots(std::uint32_t branch, std::uint32_t target);

 private:
  Cta& cta_;
  std::vector<Lane> free_;
  absl::node_hash_map<std::uint32_t, std::vector<Slot>> live_;
  absl::node_hash_map<std::uint32_t, std::optional<std::vector<Slot>>> skipped_;
};

}  // namespace kerneq::exec
