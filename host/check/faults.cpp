#include "check/faults.h"

#include <fmt/core.h>

#include "base/elements.h"
#include "base/strides.h"
#include "base/words.h"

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
          plan.cluster().cta_of(actor.cta, actor.site.thread), plan.kernel->name,
          program.location(actor.launch, actor.site)};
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

std::string message_of(const exec::Program& program, const exec::Fault& fault, const reduce::Suspect& suspect) {
  const AccessKind access_kind = fault.first.site.access_kind;
  if (!fault.detail.empty() && fault.category != FaultCategory::uninitialized) return fault.detail;
  switch (fault.category) {
    case FaultCategory::race: {
      const exec::Actor other = fault.second.value_or(fault.first);
      if (other.launch != fault.first.launch) {
        return fmt::format(
            "nothing orders {} by the launch at {} and {} by that at {}, in another stream, and {} depends on their "
            "order",
            one(access_kind), program.plan(fault.first.launch).launch.where.str(), one(other.site.access_kind),
            program.plan(other.launch).launch.where.str(), consequence(program, suspect));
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

}  // namespace

Unsafe describe_fault(const exec::Program& program, Side side, const exec::Fault& fault,
                      const reduce::Suspect& suspect) {
  Unsafe unsafe{static_cast<FaultKind>(fault.category), side, message_of(program, fault, suspect),
                memory_of(program, fault)};
  const bool is_register = fault.first.site.access_kind == AccessKind::execute && fault.first.site.location == 0;
  if (!is_register) unsafe.accesses.push_back(access_of(program, fault.first));
  if (fault.second) unsafe.accesses.push_back(access_of(program, *fault.second));
  if (const auto& other = fault.second; other && fault.category == FaultCategory::race) {
    const auto warp = [](const exec::Actor& actor) {
      return std::tuple(actor.launch, actor.cta, actor.site.thread / exec::kWarpSize);
    };
    unsafe.within_warp = warp(fault.first) == warp(*other) && fault.first.site.thread != other->site.thread;
  }
  if (suspect.use && fault.category == FaultCategory::uninitialized) {
    unsafe.accesses.push_back(access_of(program, {suspect.source->launch, suspect.source->cta, *suspect.use}));
  }
  return unsafe;
}

std::string describe_doubt(const exec::Program& program, Side side, const exec::Fault& fault) {
  const std::string where = program.location(fault.first.launch, fault.first.site).str();
  if (fault.category != FaultCategory::order)
    return fmt::format("{}: the {} has what kerneq does not model: {}", where, words::name_of(side), fault.detail);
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
