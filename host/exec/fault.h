// What can go wrong in a program, and where.
//
// The executor never rules on a fault that depends on the input. It makes a mark whose cause is the fault, and whoever
// finds that the mark can reach a branch, an address or a compared cell has found the fault.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "term/store.h"

namespace kerneq::exec {

enum class AccessKind : std::uint8_t {
  read,
  write,
  atomic,
  wait,
  branch,
  address,
  execute,
  copy,
  lock,
  bulk_copy,
  multiply,
  tcgen05,
  cached_read
};

/// One thread at one source line.
struct Site {
  std::uint32_t location = 0;  ///< in its kernel
  std::uint16_t thread = 0;
  AccessKind access_kind = AccessKind::execute;
};

struct Actor {
  std::uint32_t launch = 0;
  std::uint64_t cta = 0;
  Site site;
};

/// 0 is no allocation.
enum class AllocationId : std::uint16_t {};

/// Some bytes of an allocation of the first actor's launch.
struct Place {
  AllocationId allocation{};
  std::int64_t offset = 0;
  unsigned bytes = 0;
};

/// In the order in which they are reported when one term has several. The last three give `unknown`.
enum class FaultCategory : std::uint8_t {
  race,
  out_of_bounds,
  misaligned,
  uninitialized,
  deadlock,
  order,     ///< a value that depends on the order of atomic operations, which may or may not matter
  schedule,  ///< other schedules may differ, but the one that was run is possible, and so are its faults
  unmodelled,
};

struct Fault {
  FaultCategory category = FaultCategory::unmodelled;
  Actor first;
  std::optional<Actor> second;
  Place place;
  std::string detail;
  /// For an address from data: the offset of `place`, as a signed word of the template whose obligation this is.
  std::optional<term::TermId> offset;
  std::optional<std::uint32_t> instruction;  ///< the one that was being run, where that is known
  std::optional<std::uint32_t> unset_slot;   ///< for a register that nothing set
};

/// A barrier of the whole CTA that completes without some of its threads. It may explain a fault, and decides nothing.
struct SkippedBarrier {
  Actor waiter;
  std::optional<Actor> elsewhere;     ///< a thread that waits at another barrier, or that a branch on data may divert
  std::vector<std::uint16_t> exited;  ///< or else the threads that have exited, in order
};

/// The causes of one program's marks. Thread-safe.
class Faults {
 public:
  [[nodiscard]] std::uint64_t add(Fault fault) {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t cause = static_cast<std::uint64_t>(fault.category) << kCategoryShift | faults_.size();
    faults_.push_back(std::move(fault));
    return cause;
  }
  [[nodiscard]] const Fault& operator[](std::uint64_t cause) const {
    const std::scoped_lock lock(mutex_);
    return faults_[cause & low_mask(kCategoryShift)];
  }
  [[nodiscard]] static FaultCategory category(std::uint64_t cause) {
    return static_cast<FaultCategory>(cause >> kCategoryShift);
  }

  /// Keeps the first few of each CTA that differ.
  void add_skipped(SkippedBarrier barrier) {
    const std::scoped_lock lock(mutex_);
    std::vector<SkippedBarrier>& known = skipped_[{barrier.waiter.launch, barrier.waiter.cta}];
    const auto is_same = [&](const SkippedBarrier& other) {
      return other.waiter.site.location == barrier.waiter.site.location && other.exited.size() == barrier.exited.size();
    };
    if (known.size() < kMostSkipped && std::ranges::none_of(known, is_same)) known.push_back(std::move(barrier));
  }
  /// In the order in which they completed.
  [[nodiscard]] std::vector<SkippedBarrier> skipped_in(std::uint32_t launch, std::uint64_t cta) const {
    const std::scoped_lock lock(mutex_);
    const auto found = skipped_.find({launch, cta});
    return found != skipped_.end() ? found->second : std::vector<SkippedBarrier>();
  }

  /// A cause with no fault, for a mark that stands for a value which is not known yet: see memory/indexed.h.
  [[nodiscard]] static std::uint64_t placeholder(std::uint32_t number) {
    return static_cast<std::uint64_t>(FaultCategory::unmodelled) << kCategoryShift | kPlaceholder | number;
  }
  /// 0 for the cause of a fault.
  [[nodiscard]] static std::uint32_t placeholder_number(std::uint64_t cause) {
    return (cause & kPlaceholder) != 0 ? static_cast<std::uint32_t>(cause) : 0;
  }

 private:
  static constexpr unsigned kCategoryShift = 56;
  static constexpr std::uint64_t kPlaceholder = std::uint64_t{1} << (kCategoryShift - 1);
  static constexpr std::size_t kMostSkipped = 16;

  mutable std::mutex mutex_;
  std::deque<Fault> faults_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<SkippedBarrier>> skipped_;  ///< by launch and CTA
};

/// A term that no mark may reach.
struct Obligation {
  term::TermId term;
  std::optional<Site> use;  ///< the branch or the access that depends on it
};

}  // namespace kerneq::exec
