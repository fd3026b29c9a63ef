#include "exec/memory/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/budget.h"
#include "base/devices.h"

namespace kerneq::exec {
namespace {

constexpr std::uint64_t kFirstAddress = 1024;
/// That any access needs.
constexpr unsigned kWidestAlignment = 128;
constexpr std::uint64_t kSharedGap = std::uint64_t{1} << 18U;
constexpr std::uint64_t kMaxLocalBytes = std::uint64_t{1} << 30U;

Allocation describe(const ptx::Variable& variable) {
  return {.name = variable.name,
          .space = variable.space,
          .bytes = variable.bytes,
          .skew = variable.offset_in_frame % kWidestAlignment,
          .alignment = variable.alignment,
          .initial = variable.initial};
}

void set_skew(Allocation& array, unsigned skew) {
  array.base += skew - array.skew;
  array.skew = skew;
}

}  // namespace

Space space_of(std::uint64_t generic_address) {
  // Rounding lets an address just before a window count as an overrun of that window.
  const std::uint64_t nearest = (generic_address + (std::uint64_t{1} << 47U)) >> 48U << 48U;
  for (const Space space : {Space::constant, Space::shared, Space::local, Space::parameter}) {
    if (nearest == window(space)) return space;
  }
  return Space::global;
}

TensorTable::TensorTable(std::span<const Tensor> tensors) : tensors(tensors), present(1) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto bytes = static_cast<std::uint64_t>(storage_size(tensors[i])) * byte_size(tensors[i].type);
    present.push_back({.name = tensors[i].name,
                       .base = element_address(tensors, {i}),
                       .bytes = tensors[i].by_value ? 0 : bytes,
                       .skew = skew_of(tensors[i]),
                       .tensor = i,
                       .gaps = Storage(tensors[i]).periods});
  }
  absent = present;
  for (Allocation& each : absent) each.bytes = 0;
}

Layout::Layout(const ptx::Kernel& kernel, const Launch& launch, std::shared_ptr<const TensorTable> table,
               IsAbsent is_absent, std::span<const std::size_t> globals)
    : cluster_(launch, kernel),
      table_(std::move(table)),
      is_absent_(std::move(is_absent)),
      first_own_(table_->present.size()),
      variables_(kernel.variables.size()) {
  if (first_own_ + cluster_.size * kernel.variables.size() >= static_cast<std::size_t>(kAnyAllocation)) {
    throw Undecided(fmt::format("{} can reach more than 65,000 allocations", kernel.name));
  }
  ends_.fill(kFirstAddress);
  std::uint64_t shared_bytes = launch.shared;
  std::vector<std::size_t> dynamic;
  for (std::size_t i = 0; i < kernel.variables.size(); ++i) {
    const ptx::Variable& variable = kernel.variables[i];
    if (variable.space == Space::global) {
      variables_[i] = of_tensor(globals[i]);
    } else if (variable.space == Space::shared && variable.is_extern) {
      dynamic.push_back(i);
    } else {
      variables_[i] = place(describe(variable));
      shared_bytes += variable.space == Space::shared ? variable.bytes : 0;
    }
  }
  if (!dynamic.empty()) {
    Allocation array = describe(kernel.variables[dynamic.front()]);
    array.bytes = launch.shared;
    for (const std::size_t i : dynamic)
      array.alignment = std::max({array.alignment, kernel.variables[i].alignment, 16U});
    const AllocationId id = place(std::move(array));
    for (const std::size_t i : dynamic) variables_[i] = id;
  }
  pack_shared_arrays(kernel, dynamic.empty() ? std::nullopt : std::optional(variables_[dynamic.front()]));
  if (shared_bytes > kMostSharedBytes) {
    throw InputError(launch.where_is("shared"),
                     fmt::format("{} needs {} bytes of shared memory, and no GPU has more than {}", kernel.name,
                                 shared_bytes, kMostSharedBytes));
  }
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    own(of_variable(kernel.parameters[i])).argument = i;
  }
  fill_in_pointers(kernel);
  if (cluster_.size > 1) copy_to_other_ranks();
}

AllocationId Layout::place(Allocation allocation) {
  const bool is_shared = allocation.space == Space::shared;
  const std::uint64_t alignment = std::max(allocation.alignment, is_shared ? kSharedPeriod : kWidestAlignment);
  std::uint64_t& end = ends_.at(static_cast<std::size_t>(allocation.space));
  allocation.base = (end + alignment - 1) / alignment * alignment + allocation.skew;
  // The gap lets an overrun show even through a pointer that has lost its allocation. A matrix descriptor
  // has only the bits below it, so there must be room for a skew as well.
  end = allocation.base + allocation.bytes + (is_shared ? kSharedGap + kSharedPeriod : 1);
  if (allocation.bytes > kMaxLocalBytes || end > kMaxLocalBytes) {
    throw Undecided(fmt::format("the array {} takes its state space past 1 GiB", allocation.name));
  }
  own_.push_back(std::move(allocation));
  return AllocationId(size() - 1);
}

void Layout::pack_shared_arrays(const ptx::Kernel& kernel, std::optional<AllocationId> dynamic) {
  std::map<std::pair<std::uint32_t, std::size_t>, AllocationId> declared;
  for (std::size_t i = 0; i < kernel.variables.size(); ++i) {
    const ptx::Variable& variable = kernel.variables[i];
    if (variable.space == Space::shared && !variable.is_extern) declared[{variable.rank, i}] = variables_[i];
  }
  for (const auto& [rank, id] : declared) shared_arrays_.push_back(id);
  if (dynamic) shared_arrays_.push_back(*dynamic);
  for (const AllocationId id : shared_arrays_)
    packed_arrays_.push_back({(*this)[id].bytes, (*this)[id].alignment, id == dynamic});
  const Skews skews = pack_in_order(packed_arrays_);
  for (std::size_t i = 0; i < skews.size(); ++i) {
    Allocation& array = own(shared_arrays_[i]);
    array.array = i;
    array.alignment = sure_alignment(packed_arrays_, i);
    set_skew(array, skews[i]);
  }
}

void Layout::copy_to_other_ranks() {
  if (ends_.at(static_cast<std::size_t>(Space::shared)) >> kRankShift != 0)
    throw Undecided("a kernel that runs in clusters has more than 60 shared arrays");
  for (unsigned rank = 1; rank < cluster_.size; ++rank) {
    for (const AllocationId id : shared_arrays_) {
      Allocation copy = own(id);
      copy.name += fmt::format(" of rank {}", rank);
      copy.rank = rank;
      copy.base += std::uint64_t{rank} << kRankShift;
      own_.push_back(std::move(copy));
    }
  }
  for (const AllocationId id : shared_arrays_) own(id).name += " of rank 0";
}

void Layout::repack(const Packing& packing) {
  for (const auto& [id, skew] : packing) {
    for (unsigned rank = 0; rank < cluster_.size; ++rank) set_skew(own(in_rank(id, rank)), skew);
  }
}

void Layout::fill_in_pointers(const ptx::Kernel& kernel) {
  for (std::size_t i = 0; i < kernel.variables.size(); ++i) {
    for (const ptx::Variable::Pointer& entry : kernel.variables[i].pointers) {
      if (kernel.variables[i].space != Space::constant || !entry.target) {
        throw Undecided(
            fmt::format("the addresses in the initialiser of {} are not modelled", kernel.variables[i].name));
      }
      Allocation& holder = own(variables_[i]);
      const AllocationId target = of_variable(*entry.target);
      const std::uint64_t address =
          pointer(target, entry.offset).bits + (entry.generic ? window((*this)[target].space) : 0);
      holder.initial.resize(std::max<std::size_t>(holder.initial.size(), entry.at + sizeof address));
      for (unsigned byte = 0; byte < sizeof address; ++byte) holder.initial[entry.at + byte] = address >> (8 * byte);
    }
  }
}

AllocationId Layout::nearest(Space space, std::uint64_t address) const {
  if (space == Space::global) {
    const std::uint64_t slot = address >> 44U;
    return slot < first_own_ ? AllocationId(slot) : AllocationId{};
  }
  if (space == Space::shared && cluster_.size > 1) address &= low_mask(kRankShift);
  AllocationId best{};
  for (std::size_t i = 0; i < own_.size(); ++i) {
    if (own_[i].space == space && own_[i].rank == 0 && own_[i].base <= address) best = AllocationId(first_own_ + i);
  }
  return best;
}

}  // namespace kerneq::exec
