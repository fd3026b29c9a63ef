// The memory of one CTA on the machine: plain bytes, in place of the shadows that `Memory` keeps.
//
// Nothing here looks for races. A read sees the latest write in the scheduler's order, which is what any order would
// show in a program that has none. An undefined value is a mark in a register.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "exec/machine/bytes.h"
#include "exec/machine/format.h"
#include "exec/machine/losses.h"
#include "exec/memory/memory.h"

namespace kerneq::exec {

class MachineMemory {
 public:
  /// What the CTA shares with the rest of the run.
  class Device {
   public:
    virtual ~Device() = default;
    /// The tensor as the CTAs of this launch see it.
    [[nodiscard]] virtual ByteStore& tensor(std::uint32_t launch, std::size_t tensor) = 0;
    /// Throws `Undecided` once the run has done too much.
    virtual void poll() = 0;

    Losses losses;
    absl::flat_hash_map<std::uint32_t, std::uint32_t> grid_barriers;  ///< the word of each cooperative launch
    std::uint64_t changes = 0;                                        ///< of global memory
    bool stores_undefined = false;  ///< whether an undefined value went to global memory
  };

  MachineMemory(const Layout& layout, Device& device) : layout_(layout), device_(device) {}

  [[nodiscard]] Device& device() const { return device_; }

  // As in `Memory`.
  [[nodiscard]] bool load_quickly(Context& context, const Targets& targets, std::int64_t skip, Registers& registers,
                                  Slot out, Strands strands);
  void load(Context& context, const Targets& targets, std::int64_t skip, unsigned bytes, std::span<Value> out);
  void store(Context& context, AllocationId id, Strand strand, std::int64_t offset, unsigned bytes, const Value& value,
             const Update& update);

  [[nodiscard]] Value undefined(Context& context, unsigned width);
  /// Notes what an operation of the running instruction may have lost.
  void note_result(const Context& context, const FloatFormat& format, double result,
                   std::initializer_list<double> operands) {
    if (!std::isfinite(result)) return note_non_finite(context, result, operands);
    device_.losses.coarsest_ulp = std::max(device_.losses.coarsest_ulp, format.ulp(std::fabs(result)));
  }
  void note_non_finite(const Context& context, double result, std::initializer_list<double> operands);

 private:
  [[nodiscard]] ByteStore& store_of(const Context& context, AllocationId id);
  /// From the bytes of one thread to those of the next, which is 0 for memory that they share.
  [[nodiscard]] std::uint64_t thread_stride(AllocationId id) const {
    return layout_[id].space == Space::local ? (layout_[id].bytes + 7) / 8 * 8 : 0;
  }
  [[nodiscard]] Value as_value(Context& context, const Bytes& bytes, unsigned count);
  [[nodiscard]] std::uint64_t combined(const Context& context, const Update& update, Space space, std::uint64_t old,
                                       std::uint64_t operand);

  const Layout& layout_;
  Device& device_;
  absl::flat_hash_map<AllocationId, ByteStore*> stores_;  ///< of those that were touched
  std::vector<std::unique_ptr<ByteStore>> own_;
  /// The pointers that were stored, by their places, so that they come back with their allocations.
  absl::flat_hash_map<std::pair<AllocationId, std::uint64_t>, Value> pointers_;
  std::optional<std::uint64_t> undefined_cause_;
  std::optional<FloatFormat> atomic_format_;
};

}  // namespace kerneq::exec
