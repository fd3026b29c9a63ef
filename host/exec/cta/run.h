// Runs one CTA, as many times as it takes, and makes a template of what it did.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "base/budget.h"
#include "exec/cta/scheduler.h"
#include "exec/grid/fit.h"
#include "exec/grid/repeats.h"
#include "exec/grid/slices.h"
#include "exec/grid/writes.h"
#include "exec/plan.h"

namespace kerneq::exec {

struct LegPlan;
struct Journal;
class Rivals;

/// Something that another CTA writes, of the same launch or of a rival.
struct ForeignWrite {
  std::uint32_t tensor = 0;
  Span span;
};

/// What is the same for every CTA of a launch.
struct Setting {
  const Plan& plan;
  std::uint32_t launch;
  std::span<const Tensor> inputs;   ///< the tensors that terms can name
  std::span<const Tensor> tensors;  ///< those, and then the global variables
  std::span<const Contents> contents;
  Faults& faults;
  const Budget& budget;
  std::uint64_t max_steps;
  const LegPlan* leg_plan = nullptr;    ///< if the launch is run in rounds
  std::span<const std::uint64_t> ctas;  ///< in rising order; none for the whole grid
  WritesByTensor rival_writes;          ///< of launches that nothing orders with this one
  const Rivals* rivals = nullptr;
  std::function<void()> when_slow;  ///< called between CTAs, once many large ones have been run; it may throw
  enum class Loops : std::uint8_t { unrolled, summarised, summarised_eagerly } loops = Loops::unrolled;
  std::optional<std::size_t> few_places;  ///< see `Memory::Surroundings`
};

struct Request {
  std::uint64_t cta = 0;
  bool drifts = true;  ///< whether other CTAs may be instances of it
  std::span<const ForeignWrite> foreign;
  bool by_thread = false;  ///< see slices.h
};

struct CtaRun {
  std::unique_ptr<Template> made;
  Fit fit;
  Ending ending = Ending::finished;
  std::vector<Repeat> repeats;
  std::unique_ptr<Slices> slices;  ///< which then have the cells of `made`
  Drifts::Division division{};
  std::uint64_t thread_instructions = 0;  ///< that were run
  std::uint64_t summarised_instructions = 0;
  /// The thread-instructions that an instance has more for each 1 in a column.
  std::vector<std::pair<Column, std::uint64_t>> instructions_per_turn;
  MemoryUsage usage;
  /// The arrays, other than shared ones, that were accessed more widely than they are declared to be aligned.
  std::vector<AllocationId> underaligned;
  std::set<Packing> other_packings;  ///< that it was run with too, and whose obligations `made` has
  /// Why `made` may hold only for the way in which the plan's layout packs the shared arrays.
  std::optional<std::string> placement_doubt;
  std::shared_ptr<Journal> journal;  ///< if there is a plan of legs
};

[[nodiscard]] CtaRun run_cta(const Setting& setting, const Request& request, MemoryUsage usage);

}  // namespace kerneq::exec
