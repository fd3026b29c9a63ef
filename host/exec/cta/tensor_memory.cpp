#include "exec/cta/tensor_memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/devices.h"

namespace kerneq::exec {
namespace {

constexpr unsigned kLeastColumns = 32;
constexpr unsigned kLaneGroups = kTensorLanes / kLaneGroup;

}  // namespace

TensorCores::TensorCores(Cta& cta) : order(cta), memories(cta.cluster.size, TensorMemory(cta, order)) {
  cta.memory.expect_other_agents();
}

TensorCores& TensorCores::of(Cta& cta) {
  if (!cta.tensor_cores) cta.tensor_cores = std::make_shared<TensorCores>(cta);
  return *cta.tensor_cores;
}

Fault TensorMemory::fault(FaultCategory category, std::string detail) const {
  return {.category = category, .first = cta_.actor(order_.current().site), .detail = std::move(detail)};
}

bool TensorMemory::is_granted(unsigned column) const {
  return std::ranges::any_of(grants_, [&](const Grant& grant) { return column - grant.column < grant.columns; });
}

bool TensorMemory::has_sm_to_itself() const {
  std::uint64_t shared_bytes = 0;
  for (const PackedArray& array : cta_.plan.layout.packed_arrays()) shared_bytes += array.bytes;
  return 2 * shared_bytes > kMostSharedBytes;
}

void TensorMemory::grant(const Grant& grant, const TensorOperation& first_write) {
  values_.resize(std::size_t{kTensorLanes} * kTensorColumns);
  widths_.resize(values_.size());
  histories_.resize(std::size_t{kLaneGroups} * kTensorColumns);
  grants_.push_back(grant);
  std::fill_n(&widths_[std::size_t{grant.column} * kTensorLanes], grant.columns * kTensorLanes, 0);
  std::fill_n(&histories_[std::size_t{grant.column} * kLaneGroups], grant.columns * kLaneGroups, History{first_write});
}

/// Another CTA may hold the first columns. Giving out the last ones shows a kernel that ignores the address it got.
unsigned TensorMemory::allocate(std::uint64_t columns, TensorMemory* peer) {
  const auto refuse = [&](std::string what) {
    cta_.fail(Path::always, fault(FaultCategory::unmodelled, std::move(what)));
  };
  if (!std::has_single_bit(columns) || columns < kLeastColumns || columns > kTensorColumns)
    refuse("a tcgen05.alloc of other than 32, 64, 128, 256 or 512 columns, which PTX leaves undefined");
  if (!may_allocate_) refuse("a tcgen05.alloc after tcgen05.relinquish_alloc_permit, which PTX leaves undefined");
  if (columns > std::exchange(most_columns_, columns))
    refuse("a tcgen05.alloc of more columns than an earlier one, which PTX leaves undefined");
  if (const auto waiting = std::ranges::find(grants_, false, &Grant::is_claimed); waiting != grants_.end()) {
    if (waiting->columns != columns) refuse("a pair of CTAs that allocate different numbers of columns");
    waiting->is_claimed = true;
    return waiting->column;
  }
  const auto size = static_cast<unsigned>(columns);
  for (unsigned skipped = 0; skipped < kTensorColumns; skipped += size) {
    const unsigned first = has_sm_to_itself() ? skipped : kTensorColumns - size - skipped;
    if (is_granted(first) || (peer != nullptr && peer->is_granted(first))) continue;
    grant({first, size, order_.current().site}, peer == nullptr ? order_.current() : TensorOperation{});
    if (peer != nullptr) peer->grant({first, size, order_.current().site, false}, {});
    return first;
  }
  refuse("a tcgen05.alloc that waits for columns which its own CTA holds");
  return 0;
}

void TensorMemory::free(std::uint64_t address, std::uint64_t columns) {
  const auto found = std::ranges::find(grants_, address, &Grant::column);
  if (found == grants_.end() && (address >= kTensorColumns || !is_granted(address)))
    cta_.fail(Path::always, fault(FaultCategory::out_of_bounds, "a tcgen05.dealloc of columns that are not allocated"));
  if (found == grants_.end() || found->columns != columns || !found->is_claimed) {
    cta_.fail(Path::always,
              fault(FaultCategory::unmodelled, "a tcgen05.dealloc of other columns than one tcgen05.alloc gave"));
  }
  will_write({0, found->column, kTensorLanes, found->columns});
  grants_.erase(found);
}

void TensorMemory::finish() {
  if (grants_.empty()) return;
  cta_.note(Path::always, {.category = FaultCategory::deadlock,
                           .first = cta_.actor(grants_.front().site),
                           .detail = fmt::format("the CTA exits without a tcgen05.dealloc of {} columns of tensor "
                                                 "memory, which later CTAs may wait for",
                                                 grants_.front().columns)});
}

template <class Visit>
void TensorMemory::for_each_history(const TensorWindow& window, Visit visit) {
  for (unsigned column = window.column; column < window.column + window.columns; ++column) {
    if (window.lane + window.lanes > kTensorLanes || !is_granted(column)) {
      cta_.fail(Path::always, fault(FaultCategory::out_of_bounds,
                                    fmt::format("lane {}, column {} of tensor memory is used while it is not allocated",
                                                window.lane + window.lanes - 1, column)));
    }
    for (unsigned lane = window.lane; lane < window.lane + window.lanes; lane += kLaneGroup)
      visit(histories_[std::size_t{column} * kLaneGroups + lane / kLaneGroup], lane, column);
  }
}

void TensorMemory::will_read(const TensorWindow& window) {
  const TensorOperation& reader = order_.current();
  for_each_history(window, [&](History& history, unsigned lane, unsigned column) {
    // A product may follow another on its accumulator, but not take that as a factor.
    TensorOperation writer = history.write;
    writer.accumulator = 0;
    order_.follow(writer, true, lane, column);
    auto* const own = std::ranges::find(history.reads, reader.agent, &TensorOperation::agent);
    (own != history.reads.end() ? *own : history.reads.emplace_back()) = reader;
  });
}

void TensorMemory::will_write(const TensorWindow& window) {
  for_each_history(window, [&](History& history, unsigned lane, unsigned column) {
    // Each read was ordered after the write.
    if (history.reads.empty()) order_.follow(history.write, true, lane, column);
    for (const TensorOperation& reader : history.reads) order_.follow(reader, false, lane, column);
    history.write = order_.current();
    history.reads.clear();
  });
}

Value TensorMemory::get_slowly(unsigned lane, unsigned column, unsigned width) {
  Values& values = cta_.values;
  const std::size_t cell = std::size_t{column} * kTensorLanes + lane;
  if (widths_[cell] > width) return values.extract(values_[cell], 32, 0, width);
  if (last_unwritten_.first != order_.current().number) {
    const std::string what = fmt::format("{}lane {}, column {} of tensor memory, which nothing wrote",
                                         widths_[cell] == 0 ? "" : "the upper half of ", lane, column);
    last_unwritten_ = {order_.current().number, cta_.faults.add(fault(FaultCategory::uninitialized, what))};
  }
  const Value unwritten = values.mark(width - widths_[cell], last_unwritten_.second);
  return widths_[cell] == 0 ? unwritten : values.concat(unwritten, 16, values_[cell], 16);
}

}  // namespace kerneq::exec
