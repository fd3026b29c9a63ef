// Happens-before between the CTAs of a launch, from their journals (PTX ISA, "Causality order").
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>

#include "exec/protocol/member.h"

namespace kerneq::exec {

/// A touch of a member.
struct Event {
  std::uint32_t member = 0;
  std::uint32_t touch = 0;
};

class Causality {
 public:
  explicit Causality(std::span<const Member> members) : members_(members), known_(members.size()) {}

  /// A wait ended because of these atomic writes. Waits must be added in the order of their rounds.
  void add(std::uint32_t member, const Journal::Wait& wait, std::span<const Event> signals);

  enum class Order : std::uint8_t {
    none,
    unacquired,  ///< the first is released, and the second follows a read of that release which does not acquire
    ordered,
  };
  [[nodiscard]] Order between(const Event& first, const Event& second);

  [[nodiscard]] const Journal::Touch& touch(const Event& event) const {
    return members_[event.member].journal->touches[event.touch];
  }

 private:
  /// What is known after one wait: for each member, its signals that came before.
  struct Knowledge {
    const Journal::Wait* wait;
    absl::flat_hash_map<std::uint32_t, absl::InlinedVector<std::uint32_t, 2>> signals;
  };

  const std::vector<Fence>& acquiring(std::uint32_t member, const Journal::Wait& wait);
  const std::vector<Fence>& releasing(const Event& signal);

  std::span<const Member> members_;
  std::vector<std::vector<Knowledge>> known_;
  /// By the wait or the touch, which instances of one template share.
  absl::node_hash_map<const void*, std::vector<Fence>> fences_;
};

}  // namespace kerneq::exec
