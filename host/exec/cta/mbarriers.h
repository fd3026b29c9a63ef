// Barriers in shared memory, with their phases and transaction counts (PTX ISA, "mbarrier").
//
// One schedule is run, in which every copy completes as soon as it starts. So the protocol must leave no doubt of which
// phase each arrival, transaction and wait belongs to. If it does, the run goes on, since a fault in this schedule is
// still a fault, and otherwise the verdict is `unknown`.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exec/cta/context.h"
#include "exec/memory/shadow.h"

namespace kerneq::exec {

class Mbarriers {
 public:
  using Key = std::pair<AllocationId, std::int64_t>;

  /// Whether what is ordered before an operation is passed on, or else only what a fence has released.
  enum class Order : std::uint8_t { relaxed, releases };

  Mbarriers(Context& context, const Shadow& shadow) : context_(context), shadow_(shadow) {}

  void initialize(Strand strand, Key key, std::uint64_t count);
  /// `fence.mbarrier_init`
  void fence_initialization(Strand strand);
  void invalidate(Strand strand, Key key);
  /// Returns the phase that it arrived in. `may_complete` is false for `.noComplete`.
  std::uint64_t arrive(Strand strand, Key key, std::uint64_t count, bool drops_out, bool may_complete, Order order);
  /// The parity of the phase that a wait names, by its parity or by what an arrival returned.
  [[nodiscard]] std::uint64_t parity_of(Strand strand, Key key, std::uint64_t operand, bool is_parity);
  /// The phase waits for the work so far of one of the strand's agents, as an expected arrival or besides them.
  void arrive_after(Strand strand, Key key, Agent agent, bool is_expected);

  void expect_bytes(Strand strand, Key key, std::uint64_t bytes);
  /// The agent whose accesses so far `complete_bytes` passes on.
  [[nodiscard]] Agent copier(Strand strand, Key key) { return state_of(strand, key).copier; }
  void complete_bytes(Strand strand, Key key, std::uint64_t bytes, Order order = Order::relaxed);

  /// Whether the latest phase with this parity is complete. If so, what it ordered is now ordered before the strand.
  [[nodiscard]] bool test(Strand strand, Key key, std::uint64_t parity);
  /// The same for a try that may fail: it does, unless it cannot, or is the repetition of one that did. Gives nothing
  /// while such a repetition has to wait.
  [[nodiscard]] std::optional<bool> attempt(Strand strand, Key key, std::uint64_t parity);

 private:
  struct Event {
    Agent agent;
    Time time;
    std::uint32_t epoch;
  };
  struct Phase {
    std::vector<Event> events;    ///< that it waits for
    std::vector<Event> promises;  ///< that give it more to wait for
    std::vector<Event> not_last;  ///< arrivals that must not complete it, and that nothing is yet known to follow
    std::optional<Agent> thread;  ///< that took part first
    bool has_several_threads = false;
    Clock::Builder passed_on;
  };
  struct State {
    Agent copier = 0;
    Event initialization{};
    std::uint64_t expected = 0;
    std::uint64_t pending = 0;
    std::int64_t bytes = 0;
    std::uint64_t number = 0;  ///< of the phase
    Phase phase;
    Clock completed;
    /// The events of the last phase and of the one before. Initialisation counts as a phase.
    std::array<std::vector<Event>, 2> earlier;
    std::vector<Event> waits;             ///< that the last phase ended
    std::pair<Clock, Clock> last_waiter;  ///< its clock before and after
  };
  struct Attempt {
    Key key;
    std::uint64_t parity = 0;
    std::uint32_t instruction = 0;

    bool operator==(const Attempt&) const = default;
  };

  State& state_of(Strand strand, Key key);
  State& take_part(Strand strand, Key key);
  void require_published(Strand strand, Key key, const State& state);
  [[nodiscard]] bool is_remote(Strand strand, const State& state) const {
    return context_.rank_of(strand) != context_.cluster.rank_of(state.initialization.agent);
  }
  void pass_on(Strand strand, State& state, Order order);
  void follow(Strand strand, State& state);
  void count_arrivals(Strand strand, State& state, std::uint64_t count);
  void complete_if_due(Strand strand, State& state);
  [[nodiscard]] Event now(Agent agent) const { return {agent, context_.now, shadow_.epoch()}; }
  [[nodiscard]] bool have_happened(std::span<const Event> events, const Clock& clock,
                                   std::optional<Agent> thread) const;
  void doubt(Strand strand);

  Context& context_;
  const Shadow& shadow_;
  absl::flat_hash_map<Key, State> states_;
  absl::flat_hash_map<Key, std::uint32_t> numbers_;
  absl::flat_hash_map<unsigned, std::vector<Event>> fences_;  ///< of initialisations, by rank
  absl::flat_hash_map<Agent, Attempt> failed_;                ///< each thread's latest try, if it failed
};

}  // namespace kerneq::exec
