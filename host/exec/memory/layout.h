// The allocations that one launch can reach, and their addresses.
//
// Arrays lie far apart, so that an overrun shows. But the low bits of a shared array's address are those of one way in
// which the assembler may pack it (`packing.h`), and a CTA that relies on them is run with the other ways too.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/addresses.h"
#include "base/strides.h"
#include "base/types.h"
#include "exec/cta/cluster.h"
#include "exec/cta/value.h"
#include "exec/memory/packing.h"
#include "ptx/kernel.h"

namespace kerneq::exec {

using ptx::Space;

struct Allocation {
  std::string name;
  Space space = Space::global;
  std::uint64_t base = 0;  ///< within its space
  std::uint64_t bytes = 0;
  std::uint64_t skew = 0;             ///< of `base`, past an address that is aligned for any access
  unsigned alignment = 256;           ///< that it has wherever the assembler puts it
  std::size_t tensor = 0;             ///< for global memory
  std::vector<std::uint8_t> initial;  ///< for constant memory: its first bytes; the rest are zero
  std::size_t argument = 0;           ///< for a parameter
  std::vector<Storage::Period> gaps;  ///< for a tensor with strides
  unsigned rank = 0;                  ///< for shared memory: of its CTA in the cluster
  std::size_t array = 0;              ///< and its place in `Layout::shared_arrays`
};

/// Where a space lies among the generic addresses.
[[nodiscard]] constexpr std::uint64_t window(Space space) {
  return space == Space::global ? 0 : (0x7f00 + static_cast<std::uint64_t>(space)) << 48U;
}
[[nodiscard]] Space space_of(std::uint64_t generic_address);

/// New skews for some shared arrays.
using Packing = std::map<AllocationId, unsigned>;

/// Whether an allocation of host code may not exist when a launch runs. It is then laid out with no bytes.
using IsAbsent = std::function<bool(std::size_t tensor)>;

/// The allocations of the tensors, which all the launches of a program share.
struct TensorTable {
  explicit TensorTable(std::span<const Tensor> tensors);

  std::span<const Tensor> tensors;
  std::vector<Allocation> present;  ///< by `AllocationId`
  std::vector<Allocation> absent;
};

class Layout {
 public:
  /// `globals` has, for each global variable of the kernel, its position in `tensors`. Throws `InputError`.
  Layout(const ptx::Kernel& kernel, const Launch& launch, std::shared_ptr<const TensorTable> table, IsAbsent is_absent,
         std::span<const std::size_t> globals);

  [[nodiscard]] std::size_t size() const { return first_own_ + own_.size(); }
  /// The first allocation that is not a tensor.
  [[nodiscard]] std::size_t first_own() const { return first_own_; }
  [[nodiscard]] const Allocation& operator[](AllocationId id) const {
    const auto index = static_cast<std::size_t>(id);
    if (index >= first_own_) return own_[index - first_own_];
    return is_absent_ && index > 0 && is_absent_(index - 1) ? table_->absent[index] : table_->present[index];
  }
  [[nodiscard]] static AllocationId of_tensor(std::size_t tensor) { return AllocationId(tensor + 1); }
  [[nodiscard]] AllocationId of_variable(ptx::VariableId id) const { return variables_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] const ClusterShape& cluster() const { return cluster_; }
  /// The same shared array in the CTA with this rank. A pointer is tagged with that of rank 0, wherever it points.
  [[nodiscard]] AllocationId in_rank(AllocationId id, unsigned rank) const {
    const std::size_t array = (*this)[id].array;
    return rank == 0 ? shared_arrays_[array]
                     : AllocationId(size() - (cluster_.size - rank) * shared_arrays_.size() + array);
  }
  /// Of rank 0, in the order of their declarations, with the dynamic one last.
  [[nodiscard]] std::span<const AllocationId> shared_arrays() const { return shared_arrays_; }
  /// The same, as they were declared.
  [[nodiscard]] std::span<const PackedArray> packed_arrays() const { return packed_arrays_; }
  void repack(const Packing& packing);
  /// The address within its space, tagged with the allocation.
  [[nodiscard]] Value pointer(AllocationId id, std::int64_t offset) const {
    return {(*this)[id].base + static_cast<std::uint64_t>(offset), {.allocation = id}};
  }
  /// The allocation that an address is in or nearest to, for a pointer that has lost its own. May be none.
  [[nodiscard]] AllocationId nearest(Space space, std::uint64_t address) const;

 private:
  Allocation& own(AllocationId id) { return own_[static_cast<std::size_t>(id) - first_own_]; }
  AllocationId place(Allocation allocation);
  void pack_shared_arrays(const ptx::Kernel& kernel, std::optional<AllocationId> dynamic);
  void copy_to_other_ranks();
  void fill_in_pointers(const ptx::Kernel& kernel);

  ClusterShape cluster_;
  std::shared_ptr<const TensorTable> table_;
  IsAbsent is_absent_;
  std::size_t first_own_;
  std::vector<Allocation> own_;
  std::vector<AllocationId> variables_;
  std::vector<AllocationId> shared_arrays_;
  std::vector<PackedArray> packed_arrays_;
  std::array<std::uint64_t, 5> ends_{};  ///< by space
};

}  // namespace kerneq::exec
