// Runs every thread of a CTA to its end.
//
// The strands at the lowest position always go next, which makes diverged threads, and the paths of a branch on data,
// meet again as early as they can. Strands that block, or spin, yield to the others.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/budget.h"
#include "exec/cta/barriers.h"
#include "exec/cta/collectives.h"
#include "exec/cta/forks.h"
#include "exec/cta/lengths.h"
#include "exec/loops/summaries.h"

namespace kerneq::exec {

enum class Ending : std::uint8_t {
  finished,
  spinning,  ///< in a loop that only another CTA could end
  halted,
  rerun,  ///< all that it did is void
};

class Scheduler {
 public:
  /// With no `summaries`, every loop is unrolled.
  Scheduler(Cta& cta, const Budget& budget, std::uint64_t max_steps, Summaries* summaries = nullptr)
      : cta_(cta),
        budget_(budget),
        max_steps_(max_steps),
        summaries_(summaries),
        forks_(cta),
        barriers_(cta, woken_),
        collectives_(cta, woken_) {}

  [[nodiscard]] Ending run();
  /// Goes as far as the CTA can on its own, and may throw `Halt`. Returns whether strands are left that spin: they go
  /// on in a later call, if `Context::progress` has moved.
  bool proceed();
  [[nodiscard]] std::uint64_t thread_instructions() const { return work_.instructions; }
  [[nodiscard]] const Work& work() const { return work_; }

 private:
  struct Group {
    std::uint32_t action = 0;
    std::vector<Strand> strands;
  };
  /// What a loop's back edge has seen.
  struct Loop {
    std::uint64_t turns = 0;
    std::uint64_t state = 0;
  };

  void set_up_registers();
  void advance(Group group);
  void enqueue(std::uint32_t action, std::vector<Strand> strands);
  void enqueue_woken();
  /// Each returns whether the group goes on, at `group.action`.
  bool step(Group& group);
  bool step(const action::Compute& compute, Group& group);
  bool step(const action::Branch& branch, Group& group);
  bool step(const action::Exit& exit, Group& group);
  bool step(const action::Unmodelled& unmodelled, Group& group);
  bool step(const action::Barrier& barrier, Group& group);
  bool step(const action::Collective& collective, Group& group);
  bool step(const action::Wait& wait, Group& group);
  [[nodiscard]] bool poll_waits();
  void split(const action::Branch& branch, Strand strand, std::span<const Slot> slots, std::vector<Strand>& taken,
             std::vector<Strand>& other);
  void skip(const action::Branch& branch, Group& group, std::span<const Slot> written);
  bool jump_back(Group& group, std::uint32_t from);
  [[nodiscard]] std::optional<std::uint32_t> first_of_others(const Group& group) const;
  [[nodiscard]] std::uint64_t concrete_state(const Group& group);
  [[nodiscard]] bool resume_spinners();
  [[nodiscard]] std::optional<std::pair<Waiter, Waiter>> waiting_for_each_other(std::span<const Waiter> waiters);
  void report_stuck();

  Cta& cta_;
  const Budget& budget_;
  std::uint64_t max_steps_;
  Summaries* summaries_;
  bool has_started_ = false;
  Work work_;
  std::map<std::uint32_t, std::vector<Strand>> ready_;
  std::vector<Waiter> woken_;
  std::vector<Waiter> polling_;
  std::vector<Group> spinners_;
  std::uint64_t progress_when_parked_ = 0;
  absl::flat_hash_map<std::uint32_t, Loop> loops_;
  Forks forks_;
  Lengths lengths_{cta_.store()};
  Barriers barriers_;
  Collectives collectives_;
};

}  // namespace kerneq::exec
