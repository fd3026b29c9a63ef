// The sixteen barriers of each CTA (PTX ISA, "bar, barrier").
//
// Barriers count warps. A thread that has exited is not waited for, and is not ordered by the barrier either.
#pragma once

#include <optional>
#include <vector>

#include "exec/cta/cta.h"

namespace kerneq::exec {

class Barriers {
 public:
  /// Strands that may go on are appended to `woken`.
  Barriers(Cta& cta, std::vector<Waiter>& woken);

  void arrive(const action::Barrier& barrier, std::uint32_t action, Strands strands);
  /// Call it after strands have exited or merged.
  void look_again();
  void list_waiters(std::vector<Waiter>& waiters) const;

 private:
  static constexpr std::size_t kPerCta = 16;

  /// What has not exited in one CTA.
  struct Live {
    std::size_t threads = 0;
    std::size_t strands = 0;
  };
  struct State {
    Agent first_thread = 0;  ///< of its CTA
    std::vector<Waiter> waiters;
    std::vector<std::pair<std::uint32_t, Site>> passers;  ///< the arrivals that did not wait, with their actions
    std::vector<std::uint8_t> arrived;                    ///< by thread of its CTA
    std::size_t arrivals = 0;
    std::optional<std::uint64_t> threads;
    Clock::Builder passed_on;  ///< by threads that did not wait
    /// The last completion, if it did not end an epoch: one of its waiters, and when.
    struct Completion {
      Agent waiter;
      Time time;
      std::uint32_t epoch;
    };
    std::optional<Completion> last;
  };

  void arrive(State& state, const action::Barrier& barrier, Waiter waiter);
  [[nodiscard]] Live live(const State& state) const;
  [[nodiscard]] bool is_complete(const State& state);
  void try_release(State& state);
  void release_one_path(State& state);
  void release(State& state, std::vector<Waiter> waiters);
  void check_alignment(const State& state, std::span<const Waiter> waiters);
  void note_absent(std::span<const Waiter> waiters);
  [[nodiscard]] bool end_epoch_around_copies(std::span<const Waiter> waiters);
  void order(State& state, std::span<const Waiter> waiters);
  [[nodiscard]] const action::Barrier& barrier_at(std::uint32_t action) const {
    return std::get<action::Barrier>(cta_.plan.code.actions[action].what);
  }

  Cta& cta_;
  std::vector<Waiter>& woken_;
  std::vector<State> states_;  ///< by rank, and then by number
};

}  // namespace kerneq::exec
