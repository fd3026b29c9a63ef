#include "check/faults.h"

#include <fmt/core.h>

#include "base/elements.h"
#include "base/strides.h"
#include "base/words.h"
#include "check/assertion.h"
#include "check/divergence.h"
#include "check/in_flight.h"
#include "check/sites.h"
#include "check/unset_register.h"

namespace kerneq {
namespace {

using exec::AccessKind;
using exec::FaultCategory;

std::string_view name_of(AccessKind access_kind) {
  constexpr std::array kNames{"read", "write",      "atomic", "wait",      "branch", "address",
                              "read", "async copy", "atomic", "bulk copy", "wgmma",  "tcgen05 operation"};
  return kNames.at(static_cast<std::size_t>(access_kind == AccessKind::cached_read ? AccessKind::read : access_kind));
}

/// "a read", "an atomic"
std::string one(AccessKind access_kind) {
  return fmt::format("{} {}", name_of(access_kind).starts_with('a') ? "an" : "a", name_of(access_kind));
}

Access access_of(const exec::Program& program, const exec::Actor& actor) {
  const exec::Plan& plan = program.plan(actor.launch);
  return {std::string(name_of(actor.site.access_kind)),
          exec::position_in(plan.launch.block, plan.cluster().within_cta(actor.site.thread)),
          plan.cluster().cta_of(actor.cta, actor.site.thread),
          plan.kernel->name,
          program.location(actor.launch, actor.site),
          callers_of(plan, actor.site.location)};
}

std::string memory_of(const exec::Program& program, const exec::Fault& fault) {
  if (fault.place.bytes == 0) return {};
  if (fault.place.allocation == exec::AllocationId{}) {
    return fmt::format("the address {:#x}, which is in no allocation", static_cast<std::uint64_t>(fault.place.offset));
  }
  const exec::Allocation& allocation = program.plan(fault.first.launch).layout[fault.place.allocation];
  const std::int64_t offset = fault.place.offset;
  if (allocation.space != exec::Space::global || allocation.tensor >= program.inputs().size()) {
    constexpr std::array kSpaces{"global variable", "constant array", "shared array", "local array", "parameter"};
    return fmt::format("byte {} of the {} {}, which has {}", offset,
                       kSpaces.at(static_cast<std::size_t>(allocation.space)), allocation.name, allocation.bytes);
  }
  const Tensor& tensor = program.inputs()[allocation.tensor];
  const std::int64_t element = offset >> std::countr_zero(byte_size(tensor.type));
  if (element < 0 || element >= storage_size(tensor)) {
    return fmt::format("element {} of {}, which {} {}", element, tensor.name, tensor.strides.empty() ? "has" : "spans",
                       storage_size(tensor));
  }
  const Storage storage(tensor);
  const std::int64_t last = (offset + fault.place.bytes - 1) / byte_size(tensor.type);
  for (std::int64_t at = element; at <= last && at < storage_size(tensor); ++at) {
    if (storage.is_gap(at))
      return fmt::format("{} + {}, in the gap after {}", tensor.name, at, element_name(tensor, at));
  }
  return element_name(tensor, element);
}

/// Only an allocation of host code is ever laid out with no bytes.
bool is_absent(const exec::Program& program, const exec::Allocation& allocation) {
  return allocation.space == exec::Space::global && allocation.bytes == 0 && !allocation.name.empty() &&
         program.tensors()[allocation.tensor].role == Role::scratch;
}

std::string consequence(const exec::Program& program, const reduce::Suspect& suspect) {
  if (suspect.cell) return element_name(program.inputs()[suspect.cell->tensor], suspect.cell->element);
  return suspect.use ? one(suspect.use->access_kind) : "the result";
}

/// The branch, the access or the store that the suspect is about.
std::optional<exec::Actor> user_of(const exec::Program& program, const reduce::Suspect& suspect) {
  if (suspect.use) return exec::Actor{suspect.source->launch, suspect.source->cta, *suspect.use};
  if (!suspect.cell) return std::nullopt;
  const exec::Span span = program.contents(suspect.cell->tensor).at(suspect.cell->element);
  if (span.source == nullptr) return std::nullopt;
  const exec::Cell& cell = span.cell(suspect.cell->element);
  return exec::Actor{cell.launch, span.cta(), cell.site};
}

/// None unless an asynchronous operation is one of the two accesses.
std::optional<std::string> asynchronous_race(const exec::Program& program, const exec::Fault& fault,
                                             const reduce::Suspect& suspect) {
  const exec::Actor other = fault.second.value_or(fault.first);
  const auto first = in_flight_at(program.plan(fault.first.launch), fault.first.site);
  const auto second = fault.second ? in_flight_at(program.plan(other.launch), other.site) : std::nullopt;
  if ((!first && !second) || other.launch != fault.first.launch) return std::nullopt;
  const auto completion = [](const InFlight& operation) {
    return fmt::format("; the {} is complete only after {}", operation.name, operation.completion);
  };
  const auto name = [&](const std::optional<InFlight>& operation, const exec::Actor& actor) {
    return operation ? fmt::format("the {} at {}", operation->name, brief(program.location(actor.launch, actor.site)))
                     : one(actor.site.access_kind);
  };
  // A detail says which fence or wait is missing.
  if (!fault.detail.empty())
    return fault.detail + "; that is " +
           (second ? name(second, other) + completion(*second) : name(first, fault.first));
  std::string message = fmt::format(
      "nothing orders {} and {}{}, and {} depends on their order", name(first, fault.first), name(second, other),
      other.cta == fault.first.cta ? "" : " by another CTA", consequence(program, suspect));
  if (other.cta != fault.first.cta) return message;
  if (first) message += completion(*first);
  if (second && (!first || first->completion != second->completion)) message += completion(*second);
  if (fault.first.site.thread != other.site.thread)
    message += "; an access by another thread must be ordered after that, or before the operation starts";
  return message;
}

std::string message_of(const exec::Program& program, const exec::Fault& fault, const reduce::Suspect& suspect) {
  const AccessKind access_kind = fault.first.site.access_kind;
  if (fault.category == FaultCategory::race) {
    if (auto message = asynchronous_race(program, fault, suspect)) return *std::move(message);
  }
  if (!fault.detail.empty() && fault.category != FaultCategory::uninitialized) return fault.detail;
  switch (fault.category) {
    case FaultCategory::race: {
      const exec::Actor other = fault.second.value_or(fault.first);
      if (other.launch != fault.first.launch) {
        return fmt::format(
            "nothing orders {} by the launch at {} and {} by that at {}, {}, and {} depends on their order",
            one(access_kind), program.plan(fault.first.launch).launch.where.str(), one(other.site.access_kind),
            program.plan(other.launch).launch.where.str(),
            program.plan(std::max(other.launch, fault.first.launch)).launch.programmatic
                ? "since a programmatic dependent is ordered only by griddepcontrol.wait"
                : "in another stream",
            consequence(program, suspect));
      }
      if (access_kind == AccessKind::cached_read) {
        return fmt::format(
            "a read through the read-only cache (ld.global.nc, from __ldg or __restrict__) may miss {} of the same "
            "launch, and {} depends on it",
            one(other.site.access_kind), consequence(program, suspect));
      }
      const exec::ClusterShape& cluster = program.plan(other.launch).cluster();
      const bool share_cta =
          cluster.cta_of(other.cta, other.site.thread) == cluster.cta_of(fault.first.cta, fault.first.site.thread);
      return fmt::format("nothing orders {} and {} by another {}, and {} depends on their order", one(access_kind),
                         one(other.site.access_kind), share_cta ? "thread" : "CTA", consequence(program, suspect));
    }
    case FaultCategory::out_of_bounds:
      if (const exec::Plan& plan = program.plan(fault.first.launch);
          is_absent(program, plan.layout[fault.place.allocation])) {
        return fmt::format("{} by the launch at {} is not ordered after its memory is allocated and before it is freed",
                           one(access_kind), plan.launch.where.str());
      }
      return fmt::format("{} of {} bytes is not inside the memory that its pointer came from", one(access_kind),
                         fault.place.bytes);
    case FaultCategory::misaligned: {
      const std::uint64_t skew = program.plan(fault.first.launch).layout[fault.place.allocation].skew;
      return fmt::format("{} of {} bytes is {} bytes past a multiple of its size", one(access_kind), fault.place.bytes,
                         (fault.place.offset + skew) % fault.place.bytes);
    }
    case FaultCategory::uninitialized:
      return fmt::format("{} depends on {}", consequence(program, suspect),
                         fault.detail.empty() ? "memory that nothing wrote" : fault.detail);
    default:
      return fault.second ? "threads wait for each other at different places"
                          : "threads wait for arrivals that never come";
  }
}

void add_register(Unsafe& unsafe, const exec::Plan& plan, const exec::Fault& fault, std::optional<exec::Actor> user) {
  const bool is_used_here = user && user->launch == fault.first.launch;
  const auto unset =
      describe_register(plan, *fault.unset_slot, is_used_here ? std::optional(user->site.location) : std::nullopt);
  if (!unset) return;
  unsafe.memory = unset->name;
  unsafe.message += ": " + unset->origin;
}

/// Puts a divergent barrier before the fault that it is, or that it leads to.
void add_divergence(Unsafe& unsafe, const exec::Program& program, const exec::Fault& fault) {
  const exec::Plan& plan = program.plan(fault.first.launch);
  if (const auto own = divergence_in(plan, fault)) {
    unsafe.message = fmt::format("{}; {}", describe(plan, *own), unsafe.message);
  } else if (const auto earlier = divergence_before(program, fault)) {
    unsafe.message = fmt::format("{}; then {}", describe(plan, *earlier), unsafe.message);
    unsafe.accesses.emplace_back(access_of(program, earlier->waiter)).action = "barrier";
    if (earlier->skip == Divergence::Skip::waits_elsewhere)
      unsafe.accesses.push_back(access_of(program, earlier->skipper));
  }
}

std::string failed_assertion(const exec::Plan& plan, const exec::Fault& fault, std::string_view text, bool is_reached) {
  std::string message = fmt::format("an assert that {} in {}", is_reached ? "fails" : "was not shown to hold",
                                    thread_name(plan, fault.first.site));
  if (exec::volume(plan.launch.grid) > 1) {
    const auto [x, y, z] = plan.cluster().cta_of(fault.first.cta, fault.first.site.thread);
    message += y + z == 0 ? fmt::format(" of CTA {}", x) : fmt::format(" of CTA ({}, {}, {})", x, y, z);
  }
  if (!text.empty()) message += fmt::format(": `{}`", text);
  for (const Location& call : callers_of(plan, fault.first.site.location)) message += ", called from " + brief(call);
  return message;
}

}  // namespace

Unsafe describe_fault(const exec::Program& program, Side side, const exec::Fault& fault,
                      const reduce::Suspect& suspect) {
  Unsafe unsafe{static_cast<FaultKind>(fault.category), side, message_of(program, fault, suspect),
                memory_of(program, fault)};
  if (!fault.unset_slot) unsafe.accesses.push_back(access_of(program, fault.first));
  if (fault.second) unsafe.accesses.push_back(access_of(program, *fault.second));
  if (const auto& other = fault.second; other && fault.category == FaultCategory::race) {
    const auto warp = [](const exec::Actor& actor) {
      return std::tuple(actor.launch, actor.cta, actor.site.thread / exec::kWarpSize);
    };
    unsafe.within_warp = warp(fault.first) == warp(*other) && fault.first.site.thread != other->site.thread;
  }
  if (fault.category == FaultCategory::uninitialized) {
    // A value that no load gave is known only by its use.
    const auto user = suspect.use || fault.place.bytes == 0 ? user_of(program, suspect) : std::nullopt;
    if (user) unsafe.accesses.push_back(access_of(program, *user));
    if (fault.unset_slot) add_register(unsafe, program.plan(fault.first.launch), fault, user);
  }
  add_divergence(unsafe, program, fault);
  return unsafe;
}

std::string describe_doubt(const exec::Program& program, Side side, const exec::Fault& fault, bool is_reached) {
  const exec::Plan& plan = program.plan(fault.first.launch);
  const std::string where = program.location(fault.first.launch, fault.first.site).str();
  const auto has = [&](const std::string& what) {
    return fmt::format("{}: the {} has {}", where, words::name_of(side), what);
  };
  if (const auto text =
          fault.instruction ? asserted_by(*plan.kernel, plan.kernel->code[*fault.instruction]) : std::nullopt)
    return has(failed_assertion(plan, fault, *text, is_reached));
  if (const auto divergence = divergence_in(plan, fault))
    return has(fmt::format("a {}; these are {}", describe(plan, *divergence), fault.detail));
  if (const auto divergence = divergence_before(program, fault))
    return has(
        fmt::format("a {}; then it has what kerneq does not model: {}", describe(plan, *divergence), fault.detail));
  if (is_at_barrier(plan, fault.first.site))
    return has("a barrier that may be divergent, and so what kerneq does not model: " + fault.detail);
  if (fault.category != FaultCategory::order) return has("what kerneq does not model: " + fault.detail);
  return fmt::format(
      "{}: the {} uses a value that depends on the order of the atomics on {}, and that order was not shown not to "
      "matter",
      where, words::name_of(side), fault.place.bytes > 0 ? memory_of(program, fault) : "its cell");
}

std::optional<Location> writer_of(const exec::Program& program, const exec::Span& span) {
  if (span.source == nullptr) return std::nullopt;
  const exec::Cell& cell = span.cell(span.begin);
  return program.location(cell.launch, cell.site);
}

Unsafe describe_unwritten(const exec::Program& program, Side side, const reduce::CellName& cell,
                          const exec::Program* other) {
  const auto writer_in = [&](const exec::Program& one) {
    return writer_of(one, one.contents(cell.tensor).at(cell.element));
  };
  const std::string name = element_name(program.inputs()[cell.tensor], cell.element);
  const std::string_view advice = "a tensor that keeps some of its cells needs the role inout, or a fill";
  std::string message = fmt::format("nothing writes {}; {}", name, advice);
  if (const auto own = writer_in(program)) {
    message = fmt::format("it leaves {} unwritten on some inputs, and writes it at {} on others; {}", name, own->str(),
                          advice);
  } else if (const auto writer = other != nullptr ? writer_in(*other) : std::nullopt) {
    message = fmt::format("it leaves {} unwritten, and the {} writes it at {}", name,
                          words::name_of(side == Side::reference ? Side::candidate : Side::reference), writer->str());
  }
  return {FaultKind::uninitialized, side, std::move(message), name};
}

}  // namespace kerneq
