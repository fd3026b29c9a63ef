// Gives a thread a second strand at a branch on data, and makes one strand of two when their paths meet.
#pragma once

#include <absl/container/node_hash_map.h>

#include <optional>
#include <vector>

#include "exec/cta/cta.h"

namespace kerneq::exec {

class Forks {
 public:
  explicit Forks(Cta& cta) : cta_(cta) {}

  /// A copy of `strand` on another path, with its values in those slots.
  [[nodiscard]] Strand fork(Strand strand, Path path, std::span<const Slot> slots);
  void merge_into(Strand kept, Strand spare, std::span<const Slot> slots);
  /// Merges the strands that belong to one thread, and removes the spare ones from the list.
  void merge(std::vector<Strand>& strands, std::uint32_t instruction);
  void retire(Strand strand);

  /// The slots that hold a value before `instruction`.
  [[nodiscard]] const std::vector<Slot>& live_slots(std::uint32_t instruction);
  /// The live slots that a branch skips the writing of, or null unless it only skips computations.
  [[nodiscard]] const std::vector<Slot>* skipped_slots(std::uint32_t branch, std::uint32_t target);

 private:
  Cta& cta_;
  std::vector<Strand> free_;
  absl::node_hash_map<std::uint32_t, std::vector<Slot>> live_;
  absl::node_hash_map<std::uint32_t, std::optional<std::vector<Slot>>> skipped_;
};

}  // namespace kerneq::exec
