#include "check/environment.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/words.h"
#include "check/safety.h"

namespace kerneq {
namespace {

std::optional<Unknown> residency_doubt(const Schedule& schedule, const exec::Program& program, const Options& options,
                                       const Budget& budget, std::vector<std::string>& assumptions) {
  for (const auto& [launch, own] : program.residencies()) {
    if (own.in_any_order == 1) continue;
    const Resources& resources = schedule.resources[launch].value();
    const std::string where = schedule.launches[launch].where.str();
    for (const auto& [other, theirs] : program.residencies()) {
      if (other >= launch || theirs.in_any_order == 1 ||
          !schedule.kernels[launch].queueing.races(schedule.kernels[other].queueing, launch - other))
        continue;
      return Unknown{
          fmt::format("{}: the CTAs of {} wait for each other, and so do those of a launch in another "
                      "stream, which may take their places on the device",
                      where, resources.name())};
    }
    const std::uint64_t resident = resources.resident_ctas(own.in_any_order, options, budget);
    if (resident >= own.in_any_order) continue;
    if (resident >= own.in_order) {
      assumptions.push_back(fmt::format(
          "the CTAs of {} start in the order of their numbers, as they do on NVIDIA's GPUs", resources.name()));
      continue;
    }
    const DeviceProfile* device = resources.device();
    return Unknown{fmt::format(
        "{}: {} needs {} CTAs on the device at once, since they wait for each other, and {}", where, resources.name(),
        own.in_order,
        device == nullptr
            ? "there is no profile of a device for its architecture"
            : fmt::format("an NVIDIA {} is known to hold only {}; it may never end", device->name, resident))};
  }
  return std::nullopt;
}

/// The elements of a program's variables that a later call may find with other values than the first call did.
class Leftovers {
 public:
  Leftovers(const exec::Program& program, const std::set<exec::Residency::Element>& flags, const Budget& budget) {
    for (const auto& [tensor, has_initialiser] : program.variables()) {
      const Tensor& variable = program.tensors()[tensor];
      if (variable.symbolic()) continue;
      std::int64_t next = 0;
      for (const auto& [end, band] : program.contents(tensor).bands()) {
        // What has no initialiser and is never written is for the host to fill.
        if (!has_initialiser) add(tensor, next, band.begin);
        for (std::int64_t element = band.begin; element < band.end; ++element) {
          budget.poll();
          const exec::Cell& cell = band.span_at(element).cell(element);
          const bool is_restored = cell.written == term::kTrue &&
                                   band.source->store.word_value(cell.value) == exec::initial_bits(variable, element);
          if (is_restored) continue;
          if (flags.contains({tensor, element})) {
            set_flags.insert(variable.name);
          } else {
            add(tensor, element, element + 1);
          }
        }
        next = band.end;
      }
      if (!has_initialiser) add(tensor, next, variable.elements());
    }
  }

  [[nodiscard]] bool is_within(const Leftovers& other) const {
    return std::ranges::all_of(ranges, [&](const exec::Range& own) {
      return std::ranges::any_of(other.ranges, [&](const exec::Range& wide) {
        return wide.tensor == own.tensor && wide.begin <= own.begin &&
               own.begin + own.length <= wide.begin + wide.length;
      });
    });
  }

  std::vector<exec::Range> ranges;
  std::set<std::string> set_flags;  ///< the variables with flags that stay set, which `ranges` leaves out

 private:
  void add(std::uint32_t tensor, std::int64_t begin, std::int64_t end) {
    if (begin >= end) return;
    if (ranges.empty() || ranges.back().tensor != tensor || ranges.back().begin + ranges.back().length != begin)
      ranges.push_back({tensor, exec::Column::fixed, begin, 0});
    ranges.back().length += end - begin;
  }
};

/// Runs the program again with the leftovers uninitialised. If nothing depends on them, and it leaves no others, then
/// by induction every call does what the first one does.
std::optional<Unknown> leftover_doubt(const Kernels& kernels, Side side, const exec::Program& first,
                                      const Options& options, const Budget& budget,
                                      std::vector<std::string>& assumptions) {
  std::set<exec::Residency::Element> flags;
  for (const auto& [launch, residency] : first.residencies())
    flags.insert(residency.flags.begin(), residency.flags.end());
  const Leftovers leftovers(first, flags, budget);
  for (const std::string& name : leftovers.set_flags) {
    assumptions.push_back(
        fmt::format("the flag {}, which CTAs wait for and leave set, is cleared before each call", name));
  }
  if (leftovers.ranges.empty()) return std::nullopt;

  const Schedule& schedule = kernels.of(side);
  exec::Program later(kernels.tensors, schedule.launches, schedule.kernels);
  later.start_unwritten(leftovers.ranges);
  std::string culprit;
  try {
    later.run(options, std::numeric_limits<std::size_t>::max(), budget);
    decide::Notes notes;
    const auto found = Safety(options, budget, notes).of_program(reduce::ProgramShapes(later, budget), side);
    if (!found && !later.doubt() && later.state() == exec::Program::State::finished &&
        Leftovers(later, flags, budget).is_within(leftovers)) {
      return std::nullopt;
    }
    if (const auto* unsafe = found ? std::get_if<Unsafe>(&*found) : nullptr) culprit = unsafe->memory;
  } catch (const Undecided&) {
    budget.poll();
  }
  if (culprit.empty()) {
    std::set<std::string> names;
    for (const exec::Range& range : leftovers.ranges) names.insert(first.tensors()[range.tensor].name);
    culprit = absl::StrJoin(names, " or ");
  }
  return Unknown{fmt::format(
      "{}: the {} depends on how a variable starts ({}), which the check file does not fix: it is left changed for the "
      "next call, or nothing gives it a value. Set it at the start, or reset it at the end",
      schedule.launches.front().where.str(), words::name_of(side), culprit)};
}

}  // namespace

std::optional<Unknown> environment_doubt(const Kernels& kernels, Side side, const exec::Program& program,
                                         const Options& options, const Budget& budget,
                                         std::vector<std::string>& assumptions) {
  if (kernels.doubt) return Unknown{*kernels.doubt};
  const Schedule& schedule = kernels.of(side);
  if (auto doubt = residency_doubt(schedule, program, options, budget, assumptions)) return doubt;
  if (kernels.tracks_variables) return std::nullopt;
  return leftover_doubt(kernels, side, program, options, budget, assumptions);
}

}  // namespace kerneq
