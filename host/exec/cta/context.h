// What every part of a running CTA shares: who its strands are, what time it is, and where faults go.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <string>
#include <vector>

#include "exec/cta/agents.h"
#include "exec/cta/clock.h"
#include "exec/cta/cluster.h"
#include "exec/cta/registers.h"
#include "exec/cta/values.h"
#include "exec/fault.h"
#include "term/paths.h"

namespace kerneq::exec {

using term::Path;
using term::Paths;

/// Who a strand is.
struct StrandState {
  Agent thread = 0;
  Path path = Path::always;
  Clock clock;
};

/// Thrown when a fault on every input leaves the CTA no way on.
struct Halt {};

struct PathBarrier {
  Time time = 0;
  Path path = Path::always;
};

struct Context {
  std::uint32_t launch;
  std::uint64_t cta;
  Values& values;
  Paths& paths;
  Faults& faults;
  const ClusterShape& cluster;
  Agent thread_count = cluster.threads();

  std::vector<StrandState> states;  ///< by strand
  std::uint32_t location = 0;
  std::uint32_t instruction = 0;  ///< that is being run
  Time now = 0;
  /// Counts what could let a thread out of a loop that it seems stuck in.
  std::uint64_t progress = 0;
  /// Merging two paths keeps only what both their clocks cover, so the barriers of all threads under a branch on data
  /// are kept here too, in order of time.
  std::vector<PathBarrier> path_barriers;
  bool synchronized_in_branch = false;  ///< in any other way
  /// False once a clock may have lost something: an unordered pair may then be ordered after all.
  bool order_is_exact = true;
  bool must_rerun = false;  ///< nothing that happens once it is set counts; see exec/rerun.h
  std::vector<Obligation> obligations;
  absl::flat_hash_set<std::pair<term::TermId, std::uint32_t>> obliged;

  [[nodiscard]] term::Store& store() const { return values.store(); }
  [[nodiscard]] Site site(Strand strand, AccessKind access_kind) const {
    return {location, static_cast<std::uint16_t>(states[strand].thread), access_kind};
  }
  [[nodiscard]] Agents agents() const { return Agents(thread_count); }
  [[nodiscard]] unsigned rank_of(Strand strand) const { return cluster.rank_of(states[strand].thread); }
  /// Whether the holder of the clock knows that the agent has got past `time`, even if that orders no access.
  [[nodiscard]] bool has_happened(Agent agent, Time time, const Clock& clock) const;
  [[nodiscard]] Actor actor(const Site& site) const { return {launch, cta, site}; }
  [[nodiscard]] Fault fault(FaultCategory category, Strand strand, AccessKind access_kind,
                            std::string detail = {}) const {
    return {.category = category,
            .first = actor(site(strand, access_kind)),
            .detail = std::move(detail),
            .instruction = instruction};
  }
  /// The path on which a barrier of all threads lies between two accesses.
  [[nodiscard]] Path barrier_between(Time earlier, Time later) const;
  /// `value`, but marked where `condition` holds.
  [[nodiscard]] Value marked(term::TermId condition, Fault cause, const Value& value, unsigned width) const;

  /// The fault happens on `path`.
  void note(Path path, Fault fault);
  /// The same, and throws `Halt` if that is every input.
  void fail(Path path, Fault fault);
  /// Ends the CTA with `unknown`, since `what` is not modelled.
  [[noreturn]] void give_up(Strand strand, std::string what);
  /// Gives up under a branch on data, since the state of `what` is kept for each thread, not for each of its paths.
  StrandState& sole_state(Strand strand, std::string_view what = "an asynchronous operation");
  /// A strand steers by `value`, so no mark may reach it. Returns it without its marks.
  [[nodiscard]] Value relied_on(Strand strand, AccessKind use, const Value& value, unsigned width);
  /// The same, for an operand that has to be concrete. `what` names it if it is not.
  [[nodiscard]] std::uint64_t concrete(Strand strand, const Value& value, unsigned width, std::string_view what);
};

}  // namespace kerneq::exec
