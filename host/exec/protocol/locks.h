// Spin locks. No thread waits for one: what it does under a lock becomes atomics that commute under that lock alone.
//
// An access is under the lock only if fences keep it between the taking and the giving back. One that they do not is
// a plain access, and races as any other does.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <list>
#include <mutex>

#include "exec/cta/cta.h"
#include "exec/protocol/fences.h"

namespace kerneq::exec {

using Spot = std::pair<AllocationId, std::int64_t>;

/// Numbers the locks of one launch from 1. Thread-safe.
class LockTable {
 public:
  /// Throws `Undecided` if there are too many, or if its users disagree on the value that means "held".
  [[nodiscard]] std::uint16_t number(const Spot& lock, std::uint64_t held);

 private:
  std::mutex mutex_;
  absl::flat_hash_map<Spot, std::pair<std::uint16_t, std::uint64_t>> known_;
};

/// What a CTA's locks showed only after it was needed. Each fact starts the run again.
struct LockFacts {
  absl::flat_hash_set<AllocationId> written;
  /// The scope in which an access is released, by its section, thread and instruction, if it was acquired in more.
  absl::flat_hash_map<std::array<std::uint32_t, 3>, Scope> released;
};

class Locks {
 public:
  Locks(Cta& cta, Fences& fences, LockTable& table, LockFacts& facts)
      : cta_(cta), fences_(fences), table_(table), facts_(facts) {}

  /// Returns the value that means "free". `scratch` is as wide as the lock.
  std::uint64_t take(Strand strand, const Address& address, std::uint64_t held, const Semantics& semantics,
                     Slot scratch);
  /// Call it for a strand that is about to wait for other threads of its CTA.
  void note_meeting(Strand strand);
  [[nodiscard]] bool any_held() const { return !open_.empty(); }

  /// Each returns whether it has made the access.
  bool load(Strand strand, const Address& address, std::span<const Slot> results);
  bool store(Strand strand, const Address& address, std::span<const Slot> values, const Update& update);

 private:
  struct Section {
    std::uint32_t serial;
    std::uint16_t number;
    Spot lock;
    std::uint64_t free;
    std::uint64_t held;
    Fence taken;
    struct Access {
      Moment at;
      std::uint32_t instruction;
      Scope scope;
    };
    std::vector<Access> accesses;
    struct Use {
      Agent thread;
      unsigned width;
      std::optional<Value> guess;
    };
    absl::flat_hash_map<Spot, Use> uses;
  };
  struct Users {
    absl::flat_hash_set<Agent> threads;
    bool meet_while_holding = false;
  };

  [[nodiscard]] std::optional<Targets> shared_target(Strand strand, const Address& address);
  [[nodiscard]] std::list<Section>::iterator held_by(Strand strand);
  /// The section that an access is under, if any, and the scope in which it is.
  std::pair<Section*, Scope> enter(Strand strand);
  Section::Use& use(Section& section, Strand strand, const Spot& spot, unsigned width);
  void give_back(Strand strand, const Value& value, unsigned width, const Update& update);
  void check_users(Strand strand, const Users& users);

  Cta& cta_;
  Fences& fences_;
  LockTable& table_;
  LockFacts& facts_;
  std::list<Section> open_;
  absl::flat_hash_map<Spot, Users> users_;
  std::uint32_t sections_ = 0;
  Target target_;
};

}  // namespace kerneq::exec
