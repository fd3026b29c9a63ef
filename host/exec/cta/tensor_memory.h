// The 128 lanes by 512 columns of 32 bits that `tcgen05` works on (PTX ISA, "Tensor Memory").
//
// Every instruction touches whole groups of 16 lanes, so races are tracked for each column of such a group, and a
// product of 128 by 256 checks 2,048 records. A race here is a fault at once, whatever becomes of the values.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "exec/cta/tensor_order.h"

namespace kerneq::exec {

inline constexpr unsigned kTensorLanes = 128;
inline constexpr unsigned kTensorColumns = 512;
inline constexpr unsigned kLaneGroup = 16;

/// A rectangle of cells. Its lanes are whole groups.
struct TensorWindow {
  unsigned lane = 0;
  unsigned column = 0;
  unsigned lanes = 0;
  unsigned columns = 0;

  /// An address has the lane in its upper half.
  [[nodiscard]] static TensorWindow at(std::uint32_t address, unsigned lanes, unsigned columns) {
    return {address >> 16U, address & 0xffffU, lanes, columns};
  }
  [[nodiscard]] TensorWindow lower_by(unsigned more) const { return {lane + more, column, lanes, columns}; }
};

/// The tensor memory of one CTA. Accesses are made for the order's current operation.
class TensorMemory {
 public:
  TensorMemory(Cta& cta, TensorOrder& order) : cta_(cta), order_(order) {}

  /// Returns the first column. The CTAs of a pair allocate together, so the first to come does it for its `peer` too.
  [[nodiscard]] unsigned allocate(std::uint64_t columns, TensorMemory* peer);
  void free(std::uint64_t address, std::uint64_t columns);
  void stop_allocating() { may_allocate_ = false; }
  /// Call it when every thread has exited.
  void finish();

  /// Each checks the bounds and the order, and comes before the cells are used. A writer may read them too.
  void will_read(const TensorWindow& window);
  void will_write(const TensorWindow& window);

  /// A width is 32, or 16 for the lower half.
  [[nodiscard]] Value get(unsigned lane, unsigned column, unsigned width) {
    const std::size_t cell = std::size_t{column} * kTensorLanes + lane;
    return widths_[cell] == width ? values_[cell] : get_slowly(lane, column, width);
  }
  void set(unsigned lane, unsigned column, unsigned width, const Value& value) {
    const std::size_t cell = std::size_t{column} * kTensorLanes + lane;
    values_[cell] = value;
    widths_[cell] = static_cast<std::uint8_t>(width);
  }

 private:
  struct Grant {
    unsigned column = 0;
    unsigned columns = 0;
    Site site;
    bool is_claimed = true;  ///< false while only the peer has asked for it
  };
  struct History {
    TensorOperation write;
    absl::InlinedVector<TensorOperation, 1> reads;  ///< since then: the latest of each agent
  };

  void grant(const Grant& grant, const TensorOperation& first_write);
  [[nodiscard]] Value get_slowly(unsigned lane, unsigned column, unsigned width);
  [[nodiscard]] bool is_granted(unsigned column) const;
  [[nodiscard]] bool has_sm_to_itself() const;
  [[nodiscard]] Fault fault(FaultCategory category, std::string detail) const;
  template <class Visit>
  void for_each_history(const TensorWindow& window, Visit visit);

  Cta& cta_;
  TensorOrder& order_;
  bool may_allocate_ = true;
  std::uint64_t most_columns_ = kTensorColumns;  ///< that the next allocation may ask for
  std::vector<Grant> grants_;
  std::vector<Value> values_;
  std::vector<std::uint8_t> widths_;  ///< 0 where nothing was written
  std::vector<History> histories_;
  std::pair<std::uint32_t, std::uint64_t> last_unwritten_;  ///< an operation that read such a cell, and the cause
};

/// All that a kernel with `tcgen05` adds to a `Cta`.
struct TensorCores {
  explicit TensorCores(Cta& cta);
  /// Makes it on its first use.
  [[nodiscard]] static TensorCores& of(Cta& cta);

  /// That of the strand's CTA.
  [[nodiscard]] static TensorMemory& memory_of(Cta& cta, Strand strand) {
    return of(cta).memories[cta.rank_of(strand)];
  }
  void finish() {
    for (TensorMemory& memory : memories) memory.finish();
  }

  TensorOrder order;
  std::vector<TensorMemory> memories;  ///< by rank
};

}  // namespace kerneq::exec
