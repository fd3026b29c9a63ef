#include "check/in_flight.h"

#include <array>

namespace kerneq {
namespace {

using exec::AccessKind;

struct AsynchronousOperation {
  AccessKind access_kind;
  std::string_view name;        ///< which is how the spelling of its instruction starts
  std::string_view completion;  ///< unless it is in a bulk group
};

constexpr std::string_view kByPhase = "a wait for the phase of the mbarrier that counts its bytes";
constexpr std::string_view kByBulkGroup =
    "a cp.async.bulk.commit_group and then a cp.async.bulk.wait_group that covers it, in its own thread";

/// A name comes before those that it starts with.
constexpr std::array kAsynchronousOperations{
    AsynchronousOperation{AccessKind::bulk_copy, "cp.async.bulk.tensor", kByPhase},
    AsynchronousOperation{AccessKind::bulk_copy, "cp.async.bulk", kByPhase},
    AsynchronousOperation{AccessKind::bulk_copy, "cp.reduce.async.bulk.tensor", kByPhase},
    AsynchronousOperation{AccessKind::bulk_copy, "cp.reduce.async.bulk", kByPhase},
    AsynchronousOperation{AccessKind::copy, "cp.async",
                          "a cp.async.wait_all, or a cp.async.wait_group that covers its group, in its own thread, or "
                          "a wait at an mbarrier that it arrives on"},
    AsynchronousOperation{AccessKind::multiply, "wgmma.mma_async",
                          "a wgmma.commit_group and then a wgmma.wait_group that covers it"},
    AsynchronousOperation{AccessKind::tcgen05, "tcgen05.mma", "a tcgen05.commit and then a wait at its mbarrier"},
    AsynchronousOperation{AccessKind::tcgen05, "tcgen05.cp", "a tcgen05.commit and then a wait at its mbarrier"},
};

}  // namespace

std::optional<InFlight> in_flight_at(const exec::Plan& plan, const exec::Site& site) {
  for (const auto& [access_kind, name, completion] : kAsynchronousOperations) {
    if (access_kind != site.access_kind) continue;
    for (const ptx::Instruction& instruction : plan.kernel->code) {
      // The commits and waits of a family have at most one operand.
      if (instruction.location != site.location || !instruction.spelling.starts_with(name) ||
          instruction.operands.size() < 2 || instruction.has(ptx::Modifier::prefetch))
        continue;
      return InFlight{name, instruction.has(ptx::Modifier::bulk_group) ? kByBulkGroup : completion};
    }
  }
  return std::nullopt;
}

}  // namespace kerneq
